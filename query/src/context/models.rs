//! Loads stored models, and keeps them for later statements.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tidegraph_learning::Model;
use tidegraph_learning::architecture::StateCache;
use tidegraph_storage::{Snapshot, StoredModel};

use super::{SessionData, StatementContext, find_by_name};
use crate::{Error, Result};

/// Loaded models by name, so that weights are read once and what a model has computed is kept.
#[derive(Default)]
pub struct ModelCache(Mutex<HashMap<String, LoadedModel>>);

#[derive(Clone)]
pub struct LoadedModel {
    pub stored: Arc<StoredModel>,
    pub model: Arc<Model>,
}

/// The file that a store keeps beside a model. The store holds the model, so this reference is weak.
struct StoredStateCache(Weak<SessionData>, Arc<StoredModel>);

impl StateCache for StoredStateCache {
    fn fetch(&self) -> Option<Vec<u8>> {
        self.0.upgrade()?.committed.store.model_cache(&self.1)
    }

    fn put(&self, bytes: &[u8]) {
        if let Some(session) = self.0.upgrade() {
            session.committed.store.put_model_cache(&self.1, bytes);
        }
    }
}

impl StatementContext {
    pub fn model(&self, name: &str) -> Result<LoadedModel> {
        self.reads.lock().insert(name.to_owned());
        if let Some(loaded) = self.models.0.lock().get(name) {
            return Ok(loaded.clone());
        }
        let (loaded, mut pinned) = (self.load_model(name)?, self.models.0.lock());
        Ok(pinned.entry(name.to_owned()).or_insert(loaded).clone())
    }

    fn load_model(&self, name: &str) -> Result<LoadedModel> {
        let (commit, cache) = (self.commit()?, &self.session.models.0);
        let stored = commit.model(name)?;
        if let Some(loaded) = cache
            .lock()
            .get(name)
            .filter(|loaded| loaded.stored.id() == stored.id())
        {
            return Ok(loaded.clone());
        }
        let model = Arc::new(Model::load(
            &stored.description,
            &self.stored_weights(name)?,
        )?);
        model.set_state_cache(StoredStateCache(
            Arc::downgrade(&self.session),
            stored.clone(),
        ));
        let loaded = LoadedModel { stored, model };
        let mut cache = cache.lock();
        cache.retain(|name, _| commit.model(name).is_ok());
        cache.insert(name.to_owned(), loaded.clone());
        Ok(loaded)
    }

    pub fn stored_weights(&self, name: &str) -> Result<Vec<u8>> {
        self.or_outdated(self.store().weights_at(self.commit()?, name)?, name)
    }

    /// The model named in a string, and the graph that it was trained on.
    pub fn model_argument(&self, name: &str) -> Result<(Arc<Model>, Snapshot)> {
        let LoadedModel { stored, model } = find_by_name(name, |name| self.model(name))?;
        Ok((model, self.training_graph(name, &stored)?))
    }

    pub fn training_graph(&self, model: &str, stored: &StoredModel) -> Result<Snapshot> {
        self.open_graph(&stored.graph).map_err(|error| {
            let message = format!(
                "the model {model} was trained on {}, but {}",
                stored.graph,
                error.message()
            );
            Error::new(error.kind(), message).about(model)
        })
    }
}
