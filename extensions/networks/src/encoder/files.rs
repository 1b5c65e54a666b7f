//! An encoder's files: in a folder, or on Hugging Face and then in its usual cache.

use std::path::{Component, Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};
use serde::de::DeserializeOwned;
use tidegraph_core::Monitor;
use tidegraph_learning::{Error, Result};

use super::parameters::WeightFile;

/// How long a cancelled download may be waited for.
const CANCEL_POLL: Duration = Duration::from_millis(50);

pub struct EncoderFiles {
    name: String,
    location: Location,
    monitor: Monitor,
}

enum Location {
    Folder(PathBuf),
    Hub(HFRepositorySync<RepoTypeModel>),
}

impl EncoderFiles {
    /// A name with no owner is one of sentence-transformers' own models, as in that package.
    pub fn locate(name: &str, monitor: &Monitor) -> Result<Self> {
        let (owner, model) = name
            .split_once('/')
            .unwrap_or(("sentence-transformers", name));
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && (part.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let location = if Path::new(name).is_dir() {
            Location::Folder(name.into())
        } else if is_name(owner) && is_name(model) {
            let client = HFClientSync::new().map_err(|error| unreachable_hub(name, &error))?;
            Location::Hub(client.model(owner, model))
        } else {
            let why = format!("'{name}' is neither a folder nor a name such as 'owner/model'");
            return Err(Error::option("encoder", why));
        };
        Ok(Self {
            name: name.to_owned(),
            location,
            monitor: monitor.clone(),
        })
    }

    /// An error that says what is wrong with this encoder.
    pub fn unusable(&self, why: impl std::fmt::Display) -> Error {
        Error::option("encoder", format!("'{}' {why}", self.name))
    }

    /// The contents of a JSON file, or `None` if the model has no such file.
    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>> {
        let read =
            |path: PathBuf| serde_json::from_slice(&std::fs::read(path)?).map_err(Into::into);
        let contents: std::io::Result<_> = self.find(file)?.map(read).transpose();
        contents.map_err(|error| self.unusable(format!("has an unreadable {file}: {error}")))
    }

    pub fn required_json<T: DeserializeOwned>(&self, file: &str) -> Result<T> {
        self.json(file)?.ok_or_else(|| self.missing(file))
    }

    pub fn required(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.ok_or_else(|| self.missing(file))
    }

    pub fn weights(&self, file: &str) -> Result<WeightFile> {
        WeightFile::open(self.required(file)?)
    }

    fn missing(&self, file: &str) -> Error {
        self.unusable(format!(
            "has no {file}; load it with the sentence-transformers package, save() it, and give that folder"
        ))
    }

    /// A copy in the cache is used as it is, so a growing graph keeps one version of its encoder.
    fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(file).components().all(is_inside) {
            return Err(self.unusable(format!("names {file}, which is outside its folder")));
        }
        let repository = match &self.location {
            Location::Folder(folder) => return Ok(Some(folder.join(file)).filter(|it| it.exists())),
            Location::Hub(repository) => repository,
        };
        let cached = repository.download_file().filename(file);
        let found = match cached.local_files_only(true).send() {
            Err(HFError::LocalEntryNotFound { .. }) => self.download(repository.clone(), file)?,
            known => known,
        };
        match found {
            Ok(path) => Ok(Some(path)),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => {
                Err(self.unusable(
                    "is neither a folder nor a public model on Hugging Face; check the name, or set HF_TOKEN",
                ))
            }
            Err(error) => Err(unreachable_hub(&self.name, &error)),
        }
    }

    /// A download cannot be stopped, so it has its own thread, which cancelling leaves behind.
    fn download(
        &self,
        repository: HFRepositorySync<RepoTypeModel>,
        file: &str,
    ) -> Result<std::result::Result<PathBuf, HFError>> {
        let (sender, receiver) = mpsc::channel();
        let (task, file) = (format!("downloading {file}"), file.to_owned());
        std::thread::spawn(move || {
            let request = repository.download_file().filename(file);
            let outcome = request.progress(ProgressSender(sender.clone())).send();
            let _ = sender.send(DownloadMessage::Finished(outcome));
        });
        loop {
            self.monitor.check()?;
            match receiver.recv_timeout(CANCEL_POLL) {
                Ok(DownloadMessage::Bytes(done, total)) => {
                    self.monitor.progress(&task, done, Some(total))
                }
                Ok(DownloadMessage::Finished(outcome)) => return Ok(outcome),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Ok(Err(HFError::Other("the download stopped".into())));
                }
            }
        }
    }
}

fn unreachable_hub(name: &str, error: &HFError) -> Error {
    let why = format!(
        "'{name}' is not on this machine and could not be downloaded ({error}); connect and try \
         again, or copy the model's files here and give their folder as the encoder"
    );
    Error::option("encoder", why)
}

enum DownloadMessage {
    /// How many have arrived, and of how many.
    Bytes(u64, u64),
    Finished(std::result::Result<PathBuf, HFError>),
}

struct ProgressSender(mpsc::Sender<DownloadMessage>);

impl ProgressHandler for ProgressSender {
    fn on_progress(&self, event: &ProgressEvent) {
        let report = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => files
                .first()
                .map(|file| DownloadMessage::Bytes(file.bytes_completed, file.total_bytes)),
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => Some(DownloadMessage::Bytes(*bytes_completed, *total_bytes)),
            _ => None,
        };
        // Nobody listens after a cancel.
        let _ = report.map(|report| self.0.send(report));
    }
}
