//! What names mean to one statement.

mod catalog;
mod fixed_negatives;
mod lineage;
mod models;
mod relation_argument;
mod relation_state;
mod temporary;
mod transaction;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use arrow::array::StringViewArray;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use parking_lot::{Mutex, RwLock};
use tidegraph_core::{Monitor, TimeRange, suggestion};
use tidegraph_io::RowReplacement;
use tidegraph_learning::Model;
use tidegraph_learning::label::Expression;
use tidegraph_storage::{Commit, ObjectKind, Snapshot, Store, TableSnapshot};

use crate::engine::Engine;
use crate::parse::{Query, parse_query};
use crate::time::{TimeSpan, covering};
use crate::{Error, ErrorKind, Result, Rows};
use models::ModelCache;
pub use relation_argument::{Nesting, rows_of};
pub use temporary::{MemoryTable, Temporaries, Temporary};
use transaction::Transactions;
pub use transaction::{Scope, Transaction};

/// The kinds of stored object that can stand after FROM.
pub const READABLE: &[ObjectKind] = &[ObjectKind::Graph, ObjectKind::Table, ObjectKind::View];

/// What a name after FROM stands for.
pub enum Relation {
    Graph(Snapshot),
    Table(TableSnapshot),
    Temporary(Arc<MemoryTable>),
    View(Query),
}

/// Plans a query. The planner calls our functions, and some of those run a query themselves.
type Planner = fn(&Arc<StatementContext>, Query) -> Result<LogicalPlan>;

/// Compiles a model's target over a graph or table, which is given with the name that the target uses.
type Compiler = fn(&Arc<StatementContext>, &str, [&str; 2]) -> Result<Arc<dyn Expression>>;

/// Answers HELP: from a topic as it was typed to its usual spelling and its text in Markdown.
pub type HelpProvider = fn(&str) -> Result<(String, String)>;

/// What all statements of a session share.
pub struct SessionData {
    /// What statements see outside a transaction.
    pub committed: Scope,
    pub transactions: Transactions,
    pub engine: Engine,
    planner: Planner,
    compiler: Compiler,
    pub help: HelpProvider,
    pub models: ModelCache,
}

impl SessionData {
    pub fn new(store: Store, planner: Planner, compiler: Compiler, help: HelpProvider) -> Self {
        let temporaries = Arc::default();
        Self {
            committed: Scope { store, temporaries },
            transactions: Transactions::default(),
            planner,
            compiler,
            help,
            engine: Engine::default(),
            models: ModelCache::default(),
        }
    }

    pub fn scope(&self, transaction: Option<&Transaction>) -> Result<Scope> {
        transaction.map_or_else(|| Ok(self.committed.clone()), Transaction::scope)
    }
}

/// One statement's view of the session. It reads the whole database at one commit.
pub struct StatementContext {
    this: Weak<Self>,
    pub session: Arc<SessionData>,
    pub monitor: Monitor,
    pub state: SessionState,
    pub scope: Scope,
    /// The transaction that it is part of, if any. Its unread rows do not keep that open.
    pub transaction: Weak<Transaction>,
    /// The latest commit at the statement's first read. A DELETE or an UPDATE holds the write lock
    /// by then.
    commit: OnceLock<Commit>,
    /// Whether something of that commit was dropped or replaced before the statement could open it.
    is_outdated: AtomicBool,
    /// The graphs and the temporary tables that the statement has read.
    snapshots: Mutex<HashMap<String, Snapshot>>,
    temporaries: Mutex<HashMap<String, Option<Temporary>>>,
    /// The names of the objects that it has read, other than through a view.
    pub reads: Mutex<BTreeSet<String>>,
    /// The names that it has resolved to relations, also inside views, in order.
    resolved: Mutex<Vec<String>>,
    /// The models that it has read. Its rows may be fetched after a model has been replaced.
    pub models: ModelCache,
    /// Those of them that are bound to its graphs and tables.
    bound_models: Mutex<HashMap<u64, Arc<Model>>>,
    /// The lists of ids that it has read, by the name of their table or view.
    id_lists: Mutex<HashMap<String, StringViewArray>>,
    /// The graph that the statement inserts into, and the stored rows that its new ones replace.
    pub target: OnceLock<String>,
    pub replacements: Mutex<Vec<RowReplacement>>,
}

impl StatementContext {
    pub fn new(
        session: Arc<SessionData>,
        transaction: Option<Arc<Transaction>>,
        monitor: Monitor,
    ) -> Result<Arc<Self>> {
        let scope = session.scope(transaction.as_deref())?;
        Ok(Arc::new_cyclic(|this| Self {
            this: this.clone(),
            scope,
            transaction: transaction.as_ref().map(Arc::downgrade).unwrap_or_default(),
            state: session.engine.planning_state(),
            session,
            monitor,
            reads: Mutex::default(),
            resolved: Mutex::default(),
            commit: OnceLock::new(),
            is_outdated: AtomicBool::new(false),
            snapshots: Mutex::default(),
            temporaries: Mutex::default(),
            models: ModelCache::default(),
            bound_models: Mutex::default(),
            id_lists: Mutex::default(),
            target: OnceLock::new(),
            replacements: Mutex::default(),
        }))
    }

    pub fn store(&self) -> &Store {
        &self.scope.store
    }

    pub fn temporaries(&self) -> &RwLock<Temporaries> {
        &self.scope.temporaries
    }

    pub fn rows(self: &Arc<Self>, query: Query) -> Result<Rows> {
        self.execute(&self.plan(query)?)
    }

    pub fn plan(self: &Arc<Self>, query: Query) -> Result<LogicalPlan> {
        (self.session.planner)(self, query)
    }

    pub fn execute(&self, plan: &LogicalPlan) -> Result<Rows> {
        self.session
            .engine
            .execute(plan, &self.state, &self.monitor)
    }

    pub fn temporary(&self, name: &str) -> Option<Temporary> {
        self.temporaries().read().get(name).cloned()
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
        read.ok_or_else(|| Error::invalid(format!("{name} was changed meanwhile")))
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated.load(Ordering::Relaxed)
    }

    /// The graph, table or view `name`, stored or temporary.
    pub fn relation(&self, name: &str) -> Result<Relation> {
        let relation = match self.pinned_temporary(name) {
            Some(Temporary::Table(table)) => Relation::Temporary(table),
            Some(Temporary::View(query, _)) => Relation::View(Query::clone(&query)),
            None if let Some(view) = self.commit()?.view(name) => {
                Relation::View(parse_query(&view.sql).map_err(|error| error.in_view(name))?)
            }
            None => match self.commit()?.kind(name) {
                Some(ObjectKind::Graph) => Relation::Graph(self.graph(name)?),
                Some(ObjectKind::Table) => Relation::Table(self.table(name)?),
                _ => return Err(self.not_found(name, READABLE)),
            },
        };
        self.reads.lock().insert(name.to_owned());
        self.resolved.lock().push(name.to_owned());
        Ok(relation)
    }

    /// The error for a `name` that is of none of `kinds`.
    pub fn not_found(&self, name: &str, kinds: &[ObjectKind]) -> Error {
        let commit = match self.store().latest() {
            Ok(commit) => commit,
            Err(error) => return error.into(),
        };
        let mut known = Vec::from_iter(kinds.iter().flat_map(|kind| commit.names(*kind)));
        if kinds.contains(&ObjectKind::Table) || kinds.contains(&ObjectKind::View) {
            known.extend(self.temporaries().read().keys().cloned());
        }
        let actual = self.temporary(name).map(|it| it.kind());
        let hint = match actual.or(commit.kind(name).map(ObjectKind::name)) {
            Some(kind) => format!("; {name} is a {kind}"),
            None => suggestion(name, known),
        };
        let what = match kinds {
            [kind] => kind.name(),
            _ => "graph or table",
        };
        let message = format!("there is no {what} named {name}{hint}");
        Error::new(ErrorKind::NotFound, message).about(name)
    }

    /// The stored table `name`.
    pub fn table(&self, name: &str) -> Result<TableSnapshot> {
        self.reads.lock().insert(name.to_owned());
        self.or_outdated(self.store().table_at(self.commit()?, name)?, name)
    }

    pub fn graph(&self, name: &str) -> Result<Snapshot> {
        self.reads.lock().insert(name.to_owned());
        self.open_graph(name)
    }

    /// As [`graph`](Self::graph), for one that the statement does not name itself.
    fn open_graph(&self, name: &str) -> Result<Snapshot> {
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
