//! Loads stored models, and keeps them for later statements.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tidegraph_learning::Model;
use tidegraph_learning::architecture::StateCache;
use tidegraph_learning::label::NodeTableNames;
use tidegraph_storage::{GraphSchema, Snapshot, StoredModel};

use super::{SessionData, StatementContext, find_by_name};
use crate::{Error, Result};

/// Loaded models by name, so that weights are read once and what a model has computed is kept.
#[derive(Default)]
pub struct ModelCache(Mutex<HashMap<String, LoadedModel>>);

#[derive(Clone)]
pub struct LoadedModel {
    pub stored: Arc<StoredModel>,
    pub model: Arc<Model>,
    compiled: Arc<Mutex<Option<CompiledModel>>>,
}

/// A model with its target compiled for a graph of this schema.
type CompiledModel = (GraphSchema, Arc<Model>);

impl LoadedModel {
    /// Its tables of nodes, by the names that they have now.
    pub fn table_names(&self) -> NodeTableNames {
        let mut names = self.model.table_names();
        (names.iter_mut().zip(&self.stored.tables)).for_each(|(name, now)| name.clone_from(now));
        names
    }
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
            // Its graph or its tables may have been renamed.
            return Ok(LoadedModel {
                stored,
                ..loaded.clone()
            });
        }
        let model = Arc::new(Model::load(
            &stored.description,
            &self.stored_weights(name)?,
        )?);
        model.set_state_cache(StoredStateCache(
            Arc::downgrade(&self.session),
            stored.clone(),
        ));
        let loaded = LoadedModel {
            stored,
            model,
            compiled: Arc::default(),
        };
        let mut cache = cache.lock();
        cache.retain(|name, _| commit.model(name).is_ok());
        cache.insert(name.to_owned(), loaded.clone());
        Ok(loaded)
    }

    pub fn stored_weights(&self, name: &str) -> Result<Vec<u8>> {
        self.or_outdated(self.store().weights_at(self.commit()?, name)?, name)
    }

    /// The model named in a string, and the graph that it was trained on.
    pub fn model_and_training_graph(&self, name: &str) -> Result<(Arc<Model>, Snapshot)> {
        let loaded = find_by_name(name, |name| self.model(name))?;
        let graph = self.training_graph(name, &loaded.stored)?;
        Ok((self.bound(&loaded, &graph)?, graph))
    }

    /// The model, bound to the graph that it was trained on. Planning a query binds every model in
    /// it, so no table is read while it runs.
    pub fn bound(&self, loaded: &LoadedModel, graph: &Snapshot) -> Result<Arc<Model>> {
        let LoadedModel {
            stored,
            model,
            compiled,
        } = loaded;
        if !model.needs_binding() {
            return Ok(model.clone());
        }
        let pinned = self.bound_models.lock().get(&stored.id()).cloned();
        let compiled_before = || {
            Some(
                compiled
                    .lock()
                    .clone()
                    .filter(|it| it.0 == *graph.schema())?
                    .1,
            )
        };
        if let Some(bound) = pinned.or_else(compiled_before) {
            return Ok(bound);
        }
        let reads = self.reads.lock().clone();
        let bound = model.bind(graph, &self.catalog(&stored.graph), loaded.table_names());
        *self.reads.lock() = reads;
        let bound = Arc::new(bound?);
        bound.set_state_cache(StoredStateCache(
            Arc::downgrade(&self.session),
            stored.clone(),
        ));
        match model.reads_tables() {
            true => drop(self.bound_models.lock().insert(stored.id(), bound.clone())),
            false => *compiled.lock() = Some((graph.schema().clone(), bound.clone())),
        }
        Ok(bound)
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
