//! What names mean to one statement.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::SessionState;
use parking_lot::{Mutex, RwLock};
use tidegraph_sources::Amendment;
use tidegraph_storage::{Monitor, Snapshot, Store};

use crate::engine::Engine;
use crate::models::ModelCache;
use crate::parse::Query;
use crate::plan::Binder;
use crate::{ErrorKind, Result, Rows};

/// A table or view that lasts as long as its session.
#[derive(Clone)]
pub enum Temporary {
    Table(SchemaRef, Arc<Vec<RecordBatch>>),
    /// Planned anew at each use, so that it sees the latest edges.
    View(Arc<Query>),
}

/// What all statements of a session share.
pub struct Shared {
    pub store: Store,
    pub engine: Engine,
    pub temporaries: RwLock<BTreeMap<String, Temporary>>,
    #[cfg_attr(not(feature = "models"), allow(dead_code))]
    pub models: ModelCache,
}

impl Shared {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            engine: Engine::default(),
            temporaries: RwLock::default(),
            models: ModelCache::default(),
        }
    }
}

/// One statement's view of the session.
pub struct Scope {
    pub shared: Arc<Shared>,
    pub monitor: Monitor,
    pub state: SessionState,
    /// Each graph is read at one commit, however often the statement names it.
    snapshots: Mutex<HashMap<String, Snapshot>>,
    /// Likewise each model, since rows may be read after their model has been replaced.
    #[cfg_attr(not(feature = "models"), allow(dead_code))]
    pub models: ModelCache,
    /// The graph that the statement inserts into, and the stored rows that its new ones replace.
    pub target: OnceLock<String>,
    pub amendments: Mutex<Vec<Amendment>>,
}

impl Scope {
    pub fn new(shared: Arc<Shared>, monitor: Monitor) -> Arc<Self> {
        let state = shared.engine.planning_state();
        let snapshots = Mutex::default();
        Arc::new(Self {
            shared,
            monitor,
            state,
            snapshots,
            models: ModelCache::default(),
            target: OnceLock::new(),
            amendments: Mutex::default(),
        })
    }

    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    pub fn rows(self: &Arc<Self>, query: Query) -> Result<Rows> {
        self.shared
            .engine
            .execute(&Binder::plan(self, query)?, self)
    }

    pub fn temporary(&self, name: &str) -> Option<Temporary> {
        self.shared.temporaries.read().get(name).cloned()
    }

    pub fn graph(&self, name: &str) -> Result<Snapshot> {
        if let Some(snapshot) = self.snapshots.lock().get(name) {
            return Ok(snapshot.clone());
        }
        let snapshot = self.store().snapshot(name)?;
        let mut snapshots = self.snapshots.lock();
        Ok(snapshots.entry(name.to_owned()).or_insert(snapshot).clone())
    }

    pub fn graph_in_string(&self, name: &str) -> Result<Snapshot> {
        name_in_string(name, |name| self.graph(name))
    }
}

/// Looks up a name given in a string, which may be spelt as it was stored or as it was typed.
pub fn name_in_string<T>(name: &str, find: impl Fn(&str) -> Result<T>) -> Result<T> {
    match find(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => find(&name.to_ascii_lowercase()),
        outcome => outcome,
    }
}

impl std::fmt::Debug for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
