//! An open database: the entry point of the library.

use std::path::Path;

use arrow::array::{RecordBatch, RecordBatchReader};
use tidegraph_core::{Monitor, Options};
use tidegraph_query::{Output, Params, Result, Script, Session};
use tidegraph_storage::{Access, ObjectKind, Snapshot, Store, TableSnapshot};

use super::appender::Appender;
use super::arrow_input;
use super::cross_validation::Study;
use super::transaction::Transaction;
use crate::help;

/// An open database. Threads may share it.
///
/// Its methods block, so async code calls them from a blocking task.
pub struct Database {
    pub(crate) session: Session,
}

impl Database {
    /// Opens the database in the directory `path` as its one writer, and creates it if the
    /// directory is new or empty.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::with_access(path.as_ref(), Access::ReadWrite)
    }

    /// Opens a database for reading, which works beside a writer. Each statement sees the latest
    /// commit.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self> {
        Self::with_access(path.as_ref(), Access::ReadOnly)
    }

    fn with_access(path: &Path, access: Access) -> Result<Self> {
        let session = Session::new(Store::open(path, access)?, help::look_up);
        Ok(Self { session })
    }

    /// Runs the statements of `sql` up to the first error, and gives the rows of the last.
    ///
    /// A statement that returns rows gives at least one batch, so that its columns are known.
    pub fn execute(&self, sql: &str) -> Result<Vec<RecordBatch>> {
        self.execute_with(sql, &Params::default())
    }

    /// As [`execute`](Self::execute), with values for `?`, `$1` or `$name`.
    pub fn execute_with(&self, sql: &str, params: &Params) -> Result<Vec<RecordBatch>> {
        let Output::Rows(rows) = self.run_with(sql, params, &Monitor::default()).finish()? else {
            return Ok(Vec::new());
        };
        let schema = rows.schema();
        let mut batches = rows.into_batches()?;
        batches.retain(|batch| batch.num_rows() > 0);
        if batches.is_empty() {
            batches.push(RecordBatch::new_empty(schema));
        }
        Ok(batches)
    }

    /// The statements of `sql`, each run when it is asked for, with rows that stream. Notices and
    /// progress go to `monitor`, which can also cancel the work.
    pub fn run(&self, sql: &str, monitor: &Monitor) -> Script<'_> {
        self.session.run(sql, monitor)
    }

    /// As [`run`](Self::run), with values for `?`, `$1` or `$name`.
    pub fn run_with(&self, sql: &str, params: &Params, monitor: &Monitor) -> Script<'_> {
        self.session.run_with(sql, params, monitor)
    }

    /// Starts a transaction, once no other is writing.
    pub fn transaction(&self) -> Result<Transaction> {
        self.transaction_with(false, &Monitor::default())
    }

    /// As [`transaction`](Self::transaction), and `monitor` can cancel the wait. A `read_only`
    /// transaction reads one commit throughout, and neither waits nor makes a writer wait.
    pub fn transaction_with(&self, read_only: bool, monitor: &Monitor) -> Result<Transaction> {
        let session = self.session.begin(read_only, monitor)?;
        Ok(Transaction(Self { session }))
    }

    /// Whether the next statement of this thread would be part of a transaction.
    pub fn in_transaction(&self) -> bool {
        self.session.in_transaction()
    }

    /// Rolls back every open transaction, with a notice, for a program that is closing the database.
    #[doc(hidden)]
    pub fn abandon_transactions(&self, monitor: &Monitor) {
        self.session.abandon_transactions(monitor)
    }

    /// The graph `name` as it is now, for look-ups and samplers that need no SQL.
    pub fn snapshot(&self, name: &str) -> Result<Snapshot> {
        self.session.snapshot(name)
    }

    /// The stored table `name` as it is now, for look-ups by its first column that need no SQL.
    pub fn table(&self, name: &str) -> Result<TableSnapshot> {
        self.session.table(name)
    }

    /// Makes `rows` the temporary table `name`, in place of any other, without copying them.
    pub fn register(
        &self,
        name: &str,
        rows: impl RecordBatchReader + Send + 'static,
        monitor: &Monitor,
    ) -> Result<()> {
        self.session
            .register(name, arrow_input::for_temporary(rows), monitor)
    }

    /// Forgets the temporary table or view `name`.
    pub fn unregister(&self, name: &str) -> Result<()> {
        self.session.unregister(name)
    }

    /// Creates the graph `name` from a stream of rows, with the options of `CREATE GRAPH`, and gives
    /// the number of its edges.
    pub fn create_graph(
        &self,
        name: &str,
        rows: impl RecordBatchReader + Send + 'static,
        options: Options,
        monitor: &Monitor,
    ) -> Result<u64> {
        let rows = arrow_input::for_ingest(rows);
        (self.session).create(ObjectKind::Graph, name, rows, options, monitor)
    }

    /// Likewise the stored table `name`, with the options of `CREATE TABLE`.
    pub fn create_table(
        &self,
        name: &str,
        rows: impl RecordBatchReader + Send + 'static,
        options: Options,
        monitor: &Monitor,
    ) -> Result<u64> {
        let rows = arrow_input::for_ingest(rows);
        (self.session).create(ObjectKind::Table, name, rows, options, monitor)
    }

    /// Adds a stream of rows to a graph or a stored table in one statement, with the options of
    /// `COPY`, and gives their number. Columns are matched by name.
    pub fn append(
        &self,
        name: &str,
        rows: impl RecordBatchReader + Send + 'static,
        options: Options,
        monitor: &Monitor,
    ) -> Result<u64> {
        let rows = arrow_input::for_ingest(rows);
        self.session.append(name, rows, options, monitor)
    }

    /// A way to add edges to a graph one by one.
    pub fn appender(&self, graph: &str) -> Result<Appender<'_>> {
        Appender::new(&self.session, graph)
    }

    /// A `CROSS VALIDATE` statement as separate runs, to spread over processes.
    pub fn study(&self, statement: &str, params: &Params, monitor: &Monitor) -> Result<Study> {
        self.session
            .cross_validation(statement, params, monitor)
            .map(Study)
    }
}
