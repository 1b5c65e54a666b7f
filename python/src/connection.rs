//! An open database, or a transaction on one.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::ffi_stream::RecordBatchStreamReader;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tidegraph::{Database, Monitor, Options};

use crate::errors::{InvalidError, UsageError, exception};
use crate::fork_guard::{self, ForkGuard};
use crate::graph::Graph;
use crate::interruptible::{InterruptibleTask, lock};
use crate::result_buffer::ResultBuffer;
use crate::rows::{PyRecordBatch, Rows};
use crate::{streams, values};

/// A way to turn rows into the edges of a graph or the rows of a table.
type Store =
    fn(&Database, &str, RecordBatchStreamReader, Options, &Monitor) -> tidegraph::Result<u64>;

thread_local! {
    /// The id of the database for which this thread is reading input rows. Python code may be
    /// producing them.
    static WRITING_DATABASE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs `write`, which holds the write lock while it reads its input.
fn while_writing<T>(database_id: usize, write: impl FnOnce() -> T) -> T {
    WRITING_DATABASE.set(Some(database_id));
    let outcome = write();
    WRITING_DATABASE.set(None);
    outcome
}

#[pyclass(frozen, module = "tidegraph._native")]
pub struct Connection {
    /// `None` once it is closed. A statement that is running holds the database until it ends.
    database: ForkGuard<Mutex<Option<Arc<Database>>>>,
    /// The same for a connection and its transactions.
    database_id: usize,
    is_transaction: bool,
    reporter: Py<PyAny>,
}

impl Connection {
    fn database(&self) -> PyResult<Arc<Database>> {
        fork_guard::claim()?;
        let database = lock(&self.database).clone();
        let database = database.ok_or_else(|| match self.is_transaction {
            true => UsageError::new_err("the transaction has ended"),
            false => UsageError::new_err("the connection is closed"),
        })?;
        match WRITING_DATABASE.get() == Some(self.database_id) {
            false => Ok(database),
            true => Err(UsageError::new_err(
                "a stream cannot use the connection that is storing it; \
                 read through another with read_only=True, and write afterwards",
            )),
        }
    }

    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Database, &Monitor) -> tidegraph::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (database, task) = (
            self.database()?,
            InterruptibleTask::new(self.reporter.bind(py)),
        );
        let outcome = task.run(py, move |monitor| work(&database, monitor))?;
        outcome.map_err(exception)
    }

    /// Passes the rows of a frame to `store`, and gives the number of rows that it stored.
    fn feed(
        &self,
        store: Store,
        name: String,
        rows: Bound<'_, PyAny>,
        options: Bound<'_, PyDict>,
    ) -> PyResult<u64> {
        let (py, rows) = (rows.py(), streams::import(&rows)?);
        let (options, database_id) = (values::options(&options)?, self.database_id);
        self.run(py, move |db, monitor| {
            while_writing(database_id, || store(db, &name, rows, options, monitor))
        })
    }
}

#[pymethods]
impl Connection {
    #[new]
    fn new(path: PathBuf, read_only: bool, reporter: Bound<'_, PyAny>) -> PyResult<Self> {
        let database =
            InterruptibleTask::new(&reporter).run(reporter.py(), move |_| match read_only {
                true => Database::open_read_only(path),
                false => Database::open(path),
            })?;
        let database = Arc::new(database.map_err(exception)?);
        Ok(Self {
            database_id: Arc::as_ptr(&database).addr(),
            database: ForkGuard::new(Mutex::new(Some(database))),
            is_transaction: false,
            reporter: reporter.unbind(),
        })
    }

    fn transaction(&self, py: Python<'_>, read_only: bool) -> PyResult<Self> {
        let begun = self.run(py, move |db, monitor| {
            db.transaction_with(read_only, monitor)
        })?;
        Ok(Self {
            database: ForkGuard::new(Mutex::new(Some(Arc::new(begun.into())))),
            database_id: self.database_id,
            is_transaction: true,
            reporter: self.reporter.clone_ref(py),
        })
    }

    /// Whether this is a transaction that has not ended.
    fn is_open_transaction(&self) -> bool {
        (lock(&self.database).as_ref()).is_some_and(|db| self.is_transaction && db.in_transaction())
    }

    /// Rolls back the open transactions of a connection, with a notice.
    fn abandon_transactions(&self, py: Python<'_>) -> PyResult<()> {
        let is_own = !fork_guard::is_forked() && !self.is_transaction;
        let Some(database) = is_own.then(|| lock(&self.database).clone()).flatten() else {
            return Ok(());
        };
        let task = InterruptibleTask::new(self.reporter.bind(py));
        task.run_here(py, move |monitor| database.abandon_transactions(monitor))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let abandoned = self.abandon_transactions(py);
        if !fork_guard::is_forked() {
            let database = lock(&self.database).take();
            drop(ForkGuard::new(database));
        }
        abandoned
    }

    fn sql(&self, py: Python<'_>, text: String, params: Bound<'_, PyAny>) -> PyResult<Rows> {
        let (database, params) = (self.database()?, values::params(&params)?);
        let task = InterruptibleTask::new(self.reporter.bind(py));
        let buffer = task.run(py, move |monitor| {
            ResultBuffer::start(database.run_with(&text, &params, monitor).finish())
        })??;
        Ok(Rows::new(buffer, task))
    }

    fn register(&self, name: String, rows: Bound<'_, PyAny>) -> PyResult<()> {
        let (py, rows) = (rows.py(), streams::import(&rows)?);
        self.run(py, move |db, monitor| db.register(&name, rows, monitor))
    }

    fn unregister(&self, py: Python<'_>, name: String) -> PyResult<()> {
        self.run(py, move |db, _| db.unregister(&name))
    }

    fn create_graph(
        &self,
        name: String,
        rows: Bound<'_, PyAny>,
        options: Bound<'_, PyDict>,
    ) -> PyResult<u64> {
        self.feed(Database::create_graph, name, rows, options)
    }

    fn create_table(
        &self,
        name: String,
        rows: Bound<'_, PyAny>,
        options: Bound<'_, PyDict>,
    ) -> PyResult<u64> {
        self.feed(Database::create_table, name, rows, options)
    }

    fn append(
        &self,
        name: String,
        rows: Bound<'_, PyAny>,
        options: Bound<'_, PyDict>,
    ) -> PyResult<u64> {
        self.feed(Database::append, name, rows, options)
    }

    fn graph(&self, py: Python<'_>, name: String) -> PyResult<Graph> {
        let snapshot = self.run(py, move |db, _| db.snapshot(&name))?;
        Ok(Graph::new(snapshot, self.reporter.clone_ref(py)))
    }

    fn study(&self, py: Python<'_>, text: String, params: Bound<'_, PyAny>) -> PyResult<Study> {
        let params = values::params(&params)?;
        let study = self.run(py, move |db, monitor| db.study(&text, &params, monitor))?;
        Ok(Study {
            study: Arc::new(study),
            reporter: self.reporter.clone_ref(py),
        })
    }
}

#[pyclass(frozen, module = "tidegraph._native")]
pub struct Study {
    study: Arc<tidegraph::Study>,
    reporter: Py<PyAny>,
}

#[pymethods]
impl Study {
    #[getter]
    fn runs(&self) -> usize {
        self.study.runs()
    }

    fn run(&self, py: Python<'_>, run: usize) -> PyResult<PyRecordBatch> {
        let (study, task) = (
            self.study.clone(),
            InterruptibleTask::new(self.reporter.bind(py)),
        );
        let rows = task.run(py, move |monitor| study.run(run, monitor))?;
        rows.map(PyRecordBatch).map_err(exception)
    }

    fn merge(&self, runs: Bound<'_, PyAny>) -> PyResult<Rows> {
        let batches: Result<Vec<RecordBatch>, _> = streams::import(&runs)?.collect();
        let batches = batches.map_err(|error| InvalidError::new_err(error.to_string()))?;
        let task = InterruptibleTask::new(self.reporter.bind(runs.py()));
        Rows::of(self.study.merge(&batches), task)
    }
}
