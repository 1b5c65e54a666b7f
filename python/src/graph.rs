//! A snapshot of a graph, and its batches.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tidegraph::batches::Batch;
use tidegraph::{NodeId, Options, Snapshot, TimeRange};

use crate::arrays::{self, Fields};
use crate::errors::{InternalError, exception};
use crate::interruptible::{InterruptibleTask, lock};
use crate::rows::{PyRecordBatch, Rows};
use crate::{fork_guard, values};

#[pyclass(frozen, module = "tidegraph._native")]
pub struct Graph {
    snapshot: Snapshot,
    reporter: Py<PyAny>,
}

impl Graph {
    pub fn new(snapshot: Snapshot, reporter: Py<PyAny>) -> Self {
        Self { snapshot, reporter }
    }

    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Snapshot) -> T + Send + 'static,
    ) -> PyResult<T> {
        let snapshot = self.snapshot.clone();
        InterruptibleTask::new(self.reporter.bind(py)).run(py, move |_| work(&snapshot))
    }

    fn batches(
        &self,
        make: fn(&Snapshot, Options) -> tidegraph::Result<tidegraph::Batches>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Batches> {
        let (py, options) = (options.py(), values::options(options)?);
        let batches = self.run(py, move |graph| make(graph, options))?;
        Ok(Batches {
            batches: batches.map_err(exception)?,
            reporter: self.reporter.clone_ref(py),
        })
    }
}

#[pymethods]
impl Graph {
    #[getter]
    fn num_nodes(&self) -> u32 {
        self.snapshot.node_bound()
    }

    #[getter]
    fn num_edges(&self) -> u64 {
        self.snapshot.len()
    }

    #[getter]
    fn is_bipartite(&self) -> bool {
        self.snapshot.schema().bipartite
    }

    /// Each property's name and type.
    #[getter]
    fn properties(&self) -> Vec<(String, String)> {
        let properties = self.snapshot.schema().properties.iter();
        Vec::from_iter(properties.map(|it| (it.name.clone(), it.kind.to_string())))
    }

    /// The time just after the first `edges` edges and any that are tied with the last of them.
    fn end_of(&self, edges: usize) -> i64 {
        let head = self.snapshot.batches(TimeRange::ALL, edges.max(1)).next();
        head.map_or(self.snapshot.now(), |head| head.range.end).0
    }

    fn nodes(&self, py: Python<'_>) -> PyResult<PyRecordBatch> {
        let table = self.run(py, |graph| {
            let nodes = Vec::from_iter((0..graph.node_bound()).map(NodeId));
            let side = |node: &NodeId| graph.side(*node).name();
            let sides =
                || Arc::new(StringArray::from_iter_values(nodes.iter().map(side))) as ArrayRef;
            let sides = graph.schema().bipartite.then(|| ("side", sides()));
            RecordBatch::try_from_iter([("node", graph.names(&nodes))].into_iter().chain(sides))
        })?;
        (table.map(PyRecordBatch)).map_err(|error| InternalError::new_err(error.to_string()))
    }

    fn edges(&self, options: Bound<'_, PyDict>) -> PyResult<Fields> {
        let (py, options) = (options.py(), values::options(&options)?);
        let edges = self.run(py, |graph| tidegraph::Batches::edges(graph, options))?;
        let (edges, width) = edges.map_err(exception)?;
        Ok(arrays::edges(edges, width))
    }

    fn rows(&self, options: Bound<'_, PyDict>) -> PyResult<Rows> {
        let (py, options) = (options.py(), values::options(&options)?);
        let rows = self.run(py, |graph| tidegraph::Batches::edge_rows(graph, options))?;
        Rows::of(rows, InterruptibleTask::new(self.reporter.bind(py)))
    }

    fn training_batches(&self, options: Bound<'_, PyDict>) -> PyResult<Batches> {
        self.batches(tidegraph::Batches::training, &options)
    }

    fn evaluation_batches(&self, options: Bound<'_, PyDict>) -> PyResult<Batches> {
        self.batches(tidegraph::Batches::evaluation, &options)
    }

    fn label_batches(&self, options: Bound<'_, PyDict>) -> PyResult<Batches> {
        self.batches(tidegraph::Batches::labels, &options)
    }
}

#[pyclass(frozen, module = "tidegraph._native")]
pub struct Batches {
    batches: tidegraph::Batches,
    reporter: Py<PyAny>,
}

#[pymethods]
impl Batches {
    #[getter]
    fn kinds(&self) -> Vec<String> {
        self.batches.kinds()
    }

    #[getter]
    fn activity(&self) -> Vec<&'static str> {
        self.batches.activity()
    }

    fn __len__(&self) -> usize {
        self.batches.len()
    }

    /// This needs no other thread, so it works in the forked workers of a DataLoader.
    fn get(&self, py: Python<'_>, number: usize) -> PyResult<[Fields; 4]> {
        let batch = py.detach(|| self.batches.get(number)).map_err(exception)?;
        Ok(arrays::batch(batch, self.batches.shape()))
    }

    fn __iter__(&self) -> BatchIterator {
        let batches = self.batches.clone();
        let rest: Unread = match fork_guard::is_forked() {
            true => Box::new((0..batches.len()).map(move |number| batches.get(number))),
            false => Box::new(batches.iter()),
        };
        BatchIterator {
            rest: Mutex::new(rest),
            shape: self.batches.shape(),
            process: std::process::id(),
        }
    }

    /// `scores` are the bytes of 64-bit floats.
    fn evaluate(&self, py: Python<'_>, scores: &[u8]) -> PyResult<Rows> {
        let scores = scores.as_chunks().0.iter();
        let scores = Vec::from_iter(scores.map(|bytes| f64::from_ne_bytes(*bytes)));
        let (batches, task) = (
            self.batches.clone(),
            InterruptibleTask::new(self.reporter.bind(py)),
        );
        let table = task.run(py, move |monitor| batches.evaluate(&scores, monitor))?;
        Rows::of(table, task)
    }
}

type Unread = Box<dyn Iterator<Item = tidegraph::Result<Batch>> + Send>;

#[pyclass(frozen, module = "tidegraph._native")]
pub struct BatchIterator {
    rest: Mutex<Unread>,
    shape: (usize, usize),
    /// The process that started it, and that owns any threads that it waits for.
    process: u32,
}

#[pymethods]
impl BatchIterator {
    fn __iter__(iterator: PyRef<'_, Self>) -> PyRef<'_, Self> {
        iterator
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<[Fields; 4]>> {
        if self.process != std::process::id() {
            fork_guard::claim()?;
        }
        let batch = py.detach(|| lock(&self.rest).next()).transpose();
        Ok((batch.map_err(exception)?).map(|batch| arrays::batch(batch, self.shape)))
    }
}
