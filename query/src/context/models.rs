//! Loads stored models, and keeps them for later statements.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tidegraph_learning::Model;
use tidegraph_learning::architecture::StateCache;
use tidegraph_learning::inputs::NodeTableNames;
use tidegraph_storage::{GraphSchema, Snapshot, StoredModel};

use super::relation_state::RelationState;
use super::{SessionData, StatementContext, find_by_name};
use crate::{Error, Result};

/// Loaded models by name, so that weights are read once and what a model has computed is kept.
#[derive(Default)]
pub struct ModelCache(Mutex<HashMap<String, LoadedModel>>);

#[derive(Clone)]
pub struct LoadedModel {
    pub stored: Arc<StoredModel>,
    pub model: Arc<Model>,
    bound: Arc<Mutex<Option<Arc<BoundModel>>>>,
}

/// A model that is bound to the database, and all that the binding depends on.
struct BoundModel {
    model: Arc<Model>,
    schema: GraphSchema,
    tables: NodeTableNames,
    states: Vec<RelationState>,
}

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
            bound: Arc::default(),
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
        if !loaded.model.needs_binding() {
            return Ok(loaded.model.clone());
        }
        let id = loaded.stored.id();
        if let Some(pinned) = self.bound_models.lock().get(&id) {
            return Ok(pinned.clone());
        }
        let reads = self.reads.lock().clone();
        let bound = self.bind_unless_unchanged(loaded, graph);
        *self.reads.lock() = reads;
        let (bound, mut pinned) = (bound?, self.bound_models.lock());
        Ok(pinned.entry(id).or_insert(bound).clone())
    }

    /// The binding of an earlier statement is kept while the tables of nodes stay the same.
    fn bind_unless_unchanged(&self, loaded: &LoadedModel, graph: &Snapshot) -> Result<Arc<Model>> {
        let (earlier, tables) = (loaded.bound.lock().clone(), loaded.table_names());
        if let Some(earlier) = earlier
            && (&earlier.schema, &earlier.tables) == (graph.schema(), &tables)
            && earlier.states.iter().all(|state| self.is_unchanged(state))
        {
            return Ok(earlier.model.clone());
        }
        let catalog = self.catalog(&loaded.stored.graph);
        let model = Arc::new(loaded.model.bind(graph, &catalog, tables.clone())?);
        model.set_state_cache(StoredStateCache(
            Arc::downgrade(&self.session),
            loaded.stored.clone(),
        ));
        *loaded.bound.lock() = catalog.states.take().map(|states| {
            Arc::new(BoundModel {
                model: model.clone(),
                schema: graph.schema().clone(),
                tables,
                states,
            })
        });
        Ok(model)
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
