//! Binds the statements and functions of models to the models crate.

mod aggregates;
mod evaluate;
mod functions;
mod labels;
mod statements;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tidegraph_learning::Model;
use tidegraph_learning::architecture::StateCache;
use tidegraph_storage::{Snapshot, StoredModel};

use crate::scope::{Scope, Shared, name_in_string};
use crate::{Error, Result};
pub use aggregates::aggregates;
pub use evaluate::{embedded, study};
pub use functions::{SCALAR_FUNCTIONS, TABLE_FUNCTIONS};
pub use statements::{describe, show, statement};

/// Loaded models by name, so that weights are read once and what a model has computed is kept.
#[derive(Default)]
pub struct ModelCache(Mutex<HashMap<String, LoadedModel>>);

#[derive(Clone)]
struct LoadedModel {
    stored: Arc<StoredModel>,
    model: Arc<Model>,
}

/// The file that a store keeps beside a model. The store holds the model, so the way back is weak.
struct StoredStateCache(Weak<Shared>, Arc<StoredModel>);

impl StateCache for StoredStateCache {
    fn fetch(&self) -> Option<Vec<u8>> {
        self.0.upgrade()?.store.model_cache(&self.1)
    }

    fn put(&self, bytes: &[u8]) {
        if let Some(shared) = self.0.upgrade() {
            shared.store.put_model_cache(&self.1, bytes);
        }
    }
}

impl Scope {
    fn model(&self, name: &str) -> Result<LoadedModel> {
        if let Some(loaded) = self.models.0.lock().get(name) {
            return Ok(loaded.clone());
        }
        let (loaded, mut pinned) = (self.load_model(name)?, self.models.0.lock());
        Ok(pinned.entry(name.to_owned()).or_insert(loaded).clone())
    }

    fn load_model(&self, name: &str) -> Result<LoadedModel> {
        let (store, cache) = (self.store(), &self.shared.models.0);
        let stored = self.commit()?.model(name)?;
        if let Some(loaded) = cache
            .lock()
            .get(name)
            .filter(|loaded| loaded.stored.id() == stored.id())
        {
            return Ok(loaded.clone());
        }
        let weights = self.still_stored(store.weights_at(self.commit()?, name)?, name)?;
        let model = Arc::new(Model::load(&stored.description, &weights)?);
        model.set_state_cache(StoredStateCache(
            Arc::downgrade(&self.shared),
            stored.clone(),
        ));
        let loaded = LoadedModel { stored, model };
        let mut cache = cache.lock();
        cache.retain(|name, _| store.model(name).is_ok());
        cache.insert(name.to_owned(), loaded.clone());
        Ok(loaded)
    }

    /// The model named in a string, and the graph that it was trained on.
    fn model_in_string(&self, name: &str) -> Result<(Arc<Model>, Snapshot)> {
        let LoadedModel { stored, model } = name_in_string(name, |name| self.model(name))?;
        Ok((model, self.training_graph(name, &stored)?))
    }

    fn training_graph(&self, model: &str, stored: &StoredModel) -> Result<Snapshot> {
        self.graph(&stored.graph).map_err(|error| {
            let message = format!(
                "the model {model} was trained on {}, but {}",
                stored.graph,
                error.message()
            );
            Error::new(error.kind(), message).about(model)
        })
    }
}

impl From<tidegraph_learning::Error> for Error {
    fn from(error: tidegraph_learning::Error) -> Self {
        match error {
            tidegraph_learning::Error::Storage(error) => error.into(),
            tidegraph_learning::Error::Options(error) => error.into(),
            tidegraph_learning::Error::Sampling(error) => error.into(),
            other => Self::invalid(other),
        }
    }
}
