//! What names mean to one statement.

mod models;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::LogicalPlan;
use parking_lot::{Mutex, RwLock};
use tidegraph_core::{Monitor, TimeRange};
use tidegraph_io::RowReplacement;
use tidegraph_storage::{Commit, Snapshot, Store};

use crate::engine::Engine;
use crate::parse::Query;
use crate::time::{TimeSpan, covering};
use crate::{Error, ErrorKind, Result, Rows};
pub use models::LoadedModel;
use models::ModelCache;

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

/// Plans a query. The planner calls our functions, and some of those run a query themselves.
type Planner = fn(&Arc<StatementContext>, Query) -> Result<LogicalPlan>;

/// Answers HELP: from a topic as it was typed to its usual spelling and its text in Markdown.
pub type HelpProvider = fn(&str) -> Result<(String, String)>;

/// What all statements of a session share.
pub struct SessionData {
    pub store: Store,
    pub engine: Engine,
    planner: Planner,
    pub help: HelpProvider,
    pub temporaries: RwLock<BTreeMap<String, Temporary>>,
    pub models: ModelCache,
}

impl SessionData {
    pub fn new(store: Store, planner: Planner, help: HelpProvider) -> Self {
        Self {
            store,
            planner,
            help,
            engine: Engine::default(),
            temporaries: RwLock::default(),
            models: ModelCache::default(),
        }
    }
}

/// One statement's view of the session. It reads the whole database at one commit.
pub struct StatementContext {
    pub session: Arc<SessionData>,
    pub monitor: Monitor,
    pub state: SessionState,
    /// The latest commit at the statement's first read. A DELETE holds the write lock by then.
    commit: OnceLock<Commit>,
    /// Whether a graph or model of that commit was dropped before the statement could open it.
    is_outdated: AtomicBool,
    /// The graphs and the temporary tables that the statement has read.
    snapshots: Mutex<HashMap<String, Snapshot>>,
    temporaries: Mutex<HashMap<String, Option<Temporary>>>,
    /// The models that it has read. Its rows may be fetched after a model has been replaced.
    pub models: ModelCache,
    /// The graph that the statement inserts into, and the stored rows that its new ones replace.
    pub target: OnceLock<String>,
    pub replacements: Mutex<Vec<RowReplacement>>,
}

impl StatementContext {
    pub fn new(session: Arc<SessionData>, monitor: Monitor) -> Arc<Self> {
        let state = session.engine.planning_state();
        Arc::new(Self {
            session,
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
        &self.session.store
    }

    pub fn rows(self: &Arc<Self>, query: Query) -> Result<Rows> {
        self.execute(&(self.session.planner)(self, query)?)
    }

    pub fn execute(&self, plan: &LogicalPlan) -> Result<Rows> {
        self.session
            .engine
            .execute(plan, &self.state, &self.monitor)
    }

    pub fn temporary(&self, name: &str) -> Option<Temporary> {
        self.session.temporaries.read().get(name).cloned()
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
    pub fn or_outdated<T>(&self, read: Option<T>, name: &str) -> Result<T> {
        self.is_outdated.fetch_or(read.is_none(), Ordering::Relaxed);
        read.ok_or_else(|| Error::invalid(format!("{name} was dropped meanwhile")))
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated.load(Ordering::Relaxed)
    }

    pub fn graph(&self, name: &str) -> Result<Snapshot> {
        let snapshot = self.store().snapshot_at(self.commit()?, name)?;
        let snapshot = self.or_outdated(snapshot, name)?;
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

    pub fn graph_argument(&self, name: &str) -> Result<Snapshot> {
        find_by_name(name, |name| self.graph(name))
    }
}

/// Looks up a name given in a string, which may be spelt as it was stored or as it was typed.
pub fn find_by_name<T>(name: &str, find: impl Fn(&str) -> Result<T>) -> Result<T> {
    match find(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => find(&name.to_ascii_lowercase()),
        outcome => outcome,
    }
}

impl std::fmt::Debug for StatementContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StatementContext").finish_non_exhaustive()
    }
}
