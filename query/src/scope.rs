//! What names mean to one statement.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::MemoryReservation;
use parking_lot::{Mutex, RwLock};
use tidegraph_core::{Monitor, TimeRange};
use tidegraph_io::RowReplacement;
use tidegraph_storage::{Commit, Snapshot, Store};

use crate::engine::Engine;
use crate::models::ModelCache;
use crate::parse::Query;
use crate::plan::Binder;
use crate::time::{TimeSpan, covering};
use crate::{Error, ErrorKind, Result, Rows};

/// A table or view that lasts as long as its session.
#[derive(Clone)]
pub enum Temporary {
    Table(Arc<MemoryTable>),
    /// Planned anew at each use, so that it sees the latest edges.
    View(Arc<Query>),
}

/// The rows of a temporary table.
#[derive(Clone)]
pub struct MemoryTable {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
    /// The table's share of the memory limit, which is given back with its last version.
    pub reservation: Arc<MemoryReservation>,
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

/// One statement's view of the session. It reads the whole database at one commit.
pub struct Scope {
    pub shared: Arc<Shared>,
    pub monitor: Monitor,
    pub state: SessionState,
    /// The latest commit at the statement's first read. A DELETE is the writer by then.
    commit: OnceLock<Commit>,
    /// Whether something of that commit was dropped before the statement could open it.
    is_outdated: AtomicBool,
    /// The graphs and the temporary tables that the statement has read.
    snapshots: Mutex<HashMap<String, Snapshot>>,
    temporaries: Mutex<HashMap<String, Option<Temporary>>>,
    /// Likewise its models, since rows may be read after their model has been replaced.
    #[cfg_attr(not(feature = "models"), allow(dead_code))]
    pub models: ModelCache,
    /// The graph that the statement inserts into, and the stored rows that its new ones replace.
    pub target: OnceLock<String>,
    pub replacements: Mutex<Vec<RowReplacement>>,
}

impl Scope {
    pub fn new(shared: Arc<Shared>, monitor: Monitor) -> Arc<Self> {
        let state = shared.engine.planning_state();
        Arc::new(Self {
            shared,
            monitor,
            state,
            commit: OnceLock::new(),
            is_outdated: AtomicBool::new(false),
            snapshots: Mutex::default(),
            temporaries: Mutex::default(),
            models: ModelCache::default(),
            target: OnceLock::new(),
            replacements: Mutex::default(),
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

    /// As [`temporary`](Self::temporary), but the same at each call.
    pub fn pinned_temporary(&self, name: &str) -> Option<Temporary> {
        let mut pinned = self.temporaries.lock();
        let entry = pinned.entry(name.to_owned());
        entry.or_insert_with(|| self.temporary(name)).clone()
    }

    pub fn commit(&self) -> Result<&Commit> {
        if let Some(commit) = self.commit.get() {
            return Ok(commit);
        }
        let latest = self.store().latest()?;
        Ok(self.commit.get_or_init(|| latest))
    }

    /// What was read at the statement's commit. If it is gone, the statement must start again.
    pub fn still_stored<T>(&self, read: Option<T>, name: &str) -> Result<T> {
        self.is_outdated.fetch_or(read.is_none(), Ordering::Relaxed);
        read.ok_or_else(|| Error::invalid(format!("{name} was dropped meanwhile")))
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated.load(Ordering::Relaxed)
    }

    pub fn graph(&self, name: &str) -> Result<Snapshot> {
        let snapshot = self.store().snapshot_at(self.commit()?, name)?;
        let snapshot = self.still_stored(snapshot, name)?;
        self.snapshots
            .lock()
            .insert(name.to_owned(), snapshot.clone());
        Ok(snapshot)
    }

    /// The first and the last time of the graphs that the statement has read so far.
    pub fn time_span(&self) -> Option<TimeSpan> {
        let snapshots = self.snapshots.lock();
        covering(
            snapshots
                .values()
                .filter_map(|it| it.first_and_last(TimeRange::ALL)),
        )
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
