//! Tidegraph is an embedded temporal graph database with machine learning built in.
//!
#![doc = include_str!("../docs/rust.md")]

/// The command, which the binary and the Python package both run.
#[doc(hidden)]
pub mod cli;

use std::path::Path;

pub use arrow;
use arrow::array::RecordBatch;
use tidegraph_query::Session;
pub use tidegraph_query::{Error, ErrorKind, Output, Result, Rows, Script};
use tidegraph_storage::{Access, Store};
pub use tidegraph_storage::{
    Direction, Edge, Event, Monitor, NodeId, Progress, Selector, Side, Snapshot, Span, TimeRange,
    Timestamp,
};

/// An open database. Threads may share it.
///
/// Its methods block, so async code calls them from a blocking task.
pub struct Database {
    session: Session,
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
        let session = Session::new(Store::open(path, access)?);
        Ok(Self { session })
    }

    /// Runs the statements of `sql` up to the first error, and gives the rows of the last.
    ///
    /// A statement that returns rows gives at least one batch, so that its columns are known.
    pub fn execute(&self, sql: &str) -> Result<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        for output in self.run(sql, &Monitor::default()) {
            batches.clear();
            if let Output::Rows(rows) = output? {
                let schema = rows.schema();
                batches = rows.collect::<Result<_>>()?;
                batches.retain(|batch| batch.num_rows() > 0);
                if batches.is_empty() {
                    batches.push(RecordBatch::new_empty(schema));
                }
            }
        }
        Ok(batches)
    }

    /// The statements of `sql`, each run when it is asked for, with rows that stream. Notices and
    /// progress go to `monitor`, which can also cancel the work.
    pub fn run(&self, sql: &str, monitor: &Monitor) -> Script<'_> {
        self.session.run(sql, monitor)
    }

    /// The graph `name` as it is now, for look-ups that need no SQL.
    pub fn snapshot(&self, name: &str) -> Result<Snapshot> {
        Ok(self.session.store().snapshot(name)?)
    }
}
