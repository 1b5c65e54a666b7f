//! An encoder's files: in a folder, or on Hugging Face and then in its usual cache.

use std::path::{Component, Path, PathBuf};

use serde::de::DeserializeOwned;
use tidegraph_core::Monitor;
use tidegraph_learning::{Error, Result};

use super::hub::HubModel;
use super::parameters::WeightFile;

pub struct EncoderFiles {
    name: String,
    location: Location,
}

enum Location {
    Folder(PathBuf),
    Hub(HubModel),
}

impl EncoderFiles {
    pub fn locate(name: &str, monitor: &Monitor) -> Result<Self> {
        let location = match Path::new(name).is_dir() {
            true => Location::Folder(name.into()),
            false => Location::Hub(HubModel::open(name, monitor)?),
        };
        Ok(Self {
            name: name.to_owned(),
            location,
        })
    }

    /// An error that says what is wrong with this encoder.
    pub fn unusable(&self, why: impl std::fmt::Display) -> Error {
        Error::option("encoder", format!("'{}' {why}", self.name))
    }

    /// The contents of a JSON file, or `None` if the model has no such file.
    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>> {
        let path = self.find(file, HubModel::optional)?;
        path.map(|path| self.read_json(file, &path)).transpose()
    }

    pub fn required_json<T: DeserializeOwned>(&self, file: &str) -> Result<T> {
        self.read_json(file, &self.required(file)?)
    }

    fn read_json<T: DeserializeOwned>(&self, file: &str, path: &Path) -> Result<T> {
        let read = || std::io::Result::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
        read().map_err(|error| self.unusable(format!("has an unreadable {file}: {error}")))
    }

    pub fn required(&self, file: &str) -> Result<PathBuf> {
        let path = self.find(file, HubModel::fetch)?;
        path.ok_or_else(|| self.missing(file))
    }

    pub fn weights(&self, file: &str) -> Result<WeightFile> {
        WeightFile::open(self.required(file)?)
    }

    fn missing(&self, file: &str) -> Error {
        self.unusable(format!(
            "has no {file}; load it with the sentence-transformers package, save() it, and give that folder"
        ))
    }

    fn find(
        &self,
        file: &str,
        in_hub: fn(&HubModel, &str) -> Result<Option<PathBuf>>,
    ) -> Result<Option<PathBuf>> {
        let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(file).components().all(is_inside) {
            return Err(self.unusable(format!("names {file}, which is outside its folder")));
        }
        match &self.location {
            Location::Folder(folder) => Ok(Some(folder.join(file)).filter(|it| it.exists())),
            Location::Hub(model) => in_hub(model, file),
        }
    }
}
