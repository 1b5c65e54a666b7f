//! A model of Hugging Face, whose files are read from its usual cache and downloaded if absent.
//!
//! A copy in the cache is used as it is, so a growing graph keeps one version of its encoder. The
//! cache is read directly, since a client cannot be made on a machine that has no certificates.

use std::path::PathBuf;

use hf_hub::HFError;
use tidegraph_core::Monitor;
use tidegraph_learning::{Error, Result};

use super::download::download;

/// The owners of the models that are known by a name alone, with the starts of those names.
#[rustfmt::skip]
const OWNERS: [(&str, &[&str]); 3] = [
    ("google-bert", &[
        "bert-base-cased", "bert-base-uncased", "bert-base-chinese", "bert-base-german-",
        "bert-base-multilingual-", "bert-large-cased", "bert-large-uncased",
    ]),
    ("FacebookAI", &["roberta-base", "roberta-large", "xlm-roberta-base", "xlm-roberta-large"]),
    ("distilbert", &["distilroberta-base", "distilbert-base-cased", "distilbert-base-uncased"]),
];
/// The file that lists a sentence-transformers model's steps. A plain transformer has none.
const MODULES: &str = "modules.json";

pub struct HubModel {
    /// As the user gave it.
    name: String,
    /// `owner/model`
    id: String,
    /// Its folder in the cache.
    folder: PathBuf,
    /// Whether the cache held all of it at the start, so that a file that is not there does not exist.
    is_whole: bool,
    monitor: Monitor,
}

impl HubModel {
    pub fn open(name: &str, monitor: &Monitor) -> Result<Self> {
        let (owner, model) = name.split_once('/').unwrap_or((usual_owner(name), name));
        let is_name = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && (part.chars()).all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
        };
        if !is_name(owner) || !is_name(model) {
            let why = format!("'{name}' is neither a folder nor a name such as 'owner/model'");
            return Err(Error::option("encoder", why));
        }
        let with_id = |id: String| Self {
            name: name.to_owned(),
            folder: hf_hub::resolve_cache_dir().join(format!("models--{}", id.replace('/', "--"))),
            id,
            is_whole: false,
            monitor: monitor.clone(),
        };
        // Python's client keeps a model under the name that it was asked for.
        let mut hub = Some(with_id(name.to_owned()))
            .filter(Self::has_weights)
            .unwrap_or_else(|| with_id(format!("{owner}/{model}")));
        // The pooling is read last, and the transformers package caches the weights without it.
        let has_steps = hub.cached("1_Pooling/config.json").is_some() || hub.is_absent(MODULES);
        hub.is_whole = hub.has_weights() && has_steps;
        if hub.path_in("snapshots", "").is_none() {
            // The first file tells the version, under which absent files are then recorded.
            hub.fetch("config.json")?;
        }
        Ok(hub)
    }

    /// A file that the model may lack. A copy that has its weights is used even if the hub cannot
    /// be asked for the rest.
    pub fn optional(&self, file: &str) -> Result<Option<PathBuf>> {
        if self.is_whole || self.has_weights() && self.cached(MODULES).is_none() && file != MODULES
        {
            return Ok(self.cached(file));
        }
        match self.fetch(file) {
            Err(_) if file == MODULES && self.has_weights() => {
                self.monitor.check()?;
                self.monitor.notice(format!(
                    "the cached copy of '{}' has no {MODULES}, so it is read as a plain transformer with mean pooling",
                    self.name
                ));
                Ok(None)
            }
            found => found,
        }
    }

    /// A file from the cache or else from the hub, unless the model has no such file.
    pub fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        let cached = self.cached(file);
        if cached.is_some() || self.is_absent(file) {
            return Ok(cached);
        }
        if is_offline() {
            let why = format!("its {file} is not in the cache, and HF_HUB_OFFLINE is set");
            return Err(self.unavailable(why));
        }
        match download(&self.id, file, &self.monitor)? {
            Ok(path) => Ok(Some(path)),
            Err(HFError::EntryNotFound { .. }) if self.path_in("snapshots", "").is_some() => {
                self.record_absent(file);
                Ok(None)
            }
            Err(
                HFError::EntryNotFound { .. }
                | HFError::RepoNotFound { .. }
                | HFError::AuthRequired { .. }
                | HFError::Forbidden { .. },
            ) => Err(Error::option(
                "encoder",
                format!(
                    "'{}' is neither a folder nor a public model on Hugging Face; check the name, or set HF_TOKEN",
                    self.name
                ),
            )),
            Err(error) => Err(self.unavailable(error)),
        }
    }

    /// Where `file` of the cached version would be in one of the cache's folders.
    fn path_in(&self, folder: &str, file: &str) -> Option<PathBuf> {
        let commit = std::fs::read_to_string(self.folder.join("refs/main")).ok()?;
        Some(self.folder.join(folder).join(commit.trim()).join(file))
    }

    fn cached(&self, file: &str) -> Option<PathBuf> {
        self.path_in("snapshots", file).filter(|path| path.exists())
    }

    fn has_weights(&self) -> bool {
        self.cached("model.safetensors").is_some()
    }

    fn is_absent(&self, file: &str) -> bool {
        self.path_in(".no_exist", file)
            .is_some_and(|it| it.exists())
    }

    /// The client records this only if the server names a version, which mirrors do not. If the
    /// cache cannot be written, the file is asked for again.
    fn record_absent(&self, file: &str) {
        if let Some(path) = self.path_in(".no_exist", file) {
            let _ = path.parent().map(std::fs::create_dir_all);
            let _ = std::fs::write(path, "");
        }
    }

    fn unavailable(&self, cause: impl std::fmt::Display) -> Error {
        let why = format!(
            "'{}' is not on this machine and could not be downloaded ({cause}); connect and try \
             again, or copy the model's files here and give their folder as the encoder",
            self.name
        );
        Error::option("encoder", why)
    }
}

/// Any other name with no owner is one of sentence-transformers' own models, as in that package.
fn usual_owner(name: &str) -> &'static str {
    // That package has also tuned some of these, under names such as `roberta-base-nli-mean-tokens`.
    let is_tuned = name.contains("-nli-") || name.contains("-paraphrase-");
    let owns = |(_, starts): &&(&str, &[&str])| starts.iter().any(|it| name.starts_with(it));
    let known = OWNERS.iter().find(owns).filter(|_| !is_tuned);
    known.map_or("sentence-transformers", |(owner, _)| owner)
}

fn is_offline() -> bool {
    let value = std::env::var("HF_HUB_OFFLINE").unwrap_or_default();
    ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str())
}
