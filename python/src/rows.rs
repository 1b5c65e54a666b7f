//! A statement's result, as Python sees it.

use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions, array_value_to_string};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use tidegraph::Output;

use crate::errors::InvalidError;
use crate::fork_guard::ForkGuard;
use crate::interruptible::{InterruptibleTask, lock};
use crate::result_buffer::{Failure, ResultBuffer};
use crate::{cells, streams};

#[pyclass(frozen, module = "tidegraph._native")]
pub struct Rows {
    schema: SchemaRef,
    #[pyo3(get)]
    message: Option<String>,
    is_page: bool,
    /// The number of rows, if all were there from the start.
    known_rows: Option<usize>,
    /// The rows that a display may show.
    head: Vec<RecordBatch>,
    buffer: ForkGuard<Arc<Mutex<ResultBuffer>>>,
    task: InterruptibleTask,
}

impl Rows {
    pub fn new(mut buffer: ResultBuffer, task: InterruptibleTask) -> Self {
        Self {
            schema: buffer.schema.clone(),
            message: buffer.message.take(),
            is_page: buffer.is_page,
            known_rows: buffer.all_rows(),
            head: buffer.held.iter().cloned().collect(),
            buffer: ForkGuard::new(Arc::new(Mutex::new(buffer))),
            task,
        }
    }

    /// A result that is one batch.
    pub fn of(batch: tidegraph::Result<RecordBatch>, task: InterruptibleTask) -> PyResult<Self> {
        Ok(Self::new(
            ResultBuffer::start(batch.map(Output::from))?,
            task,
        ))
    }

    /// Runs `work` on the buffer. If the result is complete, that needs no other thread.
    fn read<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut ResultBuffer) -> Result<T, Failure> + Send + 'static,
    ) -> PyResult<T> {
        let buffer = Arc::clone(&self.buffer);
        Ok(match self.known_rows {
            Some(_) => work(&mut lock(&buffer))?,
            None => self.task.run(py, move |_| work(&mut lock(&buffer)))??,
        })
    }
}

#[pymethods]
impl Rows {
    #[getter]
    fn columns(&self) -> Vec<String> {
        Vec::from_iter(self.schema.fields().iter().map(|it| it.name().clone()))
    }

    /// The text of a HELP statement.
    #[getter]
    fn page(&self) -> Option<String> {
        let page = self.head.first().filter(|_| self.is_page)?;
        array_value_to_string(page.column_by_name("text")?, 0).ok()
    }

    fn finish(&self, py: Python<'_>, copies: usize) -> PyResult<usize> {
        self.read(py, move |buffer| buffer.finish(copies))
    }

    fn batch(&self, py: Python<'_>, number: usize) -> PyResult<Option<PyRecordBatch>> {
        let at_hand = self
            .buffer
            .try_lock()
            .ok()
            .and_then(|buffer| buffer.held(number));
        match at_hand {
            Some(batch) => Ok(Some(PyRecordBatch(batch))),
            None => Ok(self
                .read(py, move |buffer| buffer.get_with_prefetch(number))?
                .map(PyRecordBatch)),
        }
    }

    /// The first rows as text, and the number of all rows where that is known.
    fn preview(&self, limit: usize) -> PyResult<(Vec<Vec<String>>, Option<usize>)> {
        let options =
            (FormatOptions::new().with_null("NULL")).with_timestamp_format(Some("%F %T%.f"));
        let rows =
            (self.head.iter()).flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        let cells = rows.take(limit).map(|(batch, row)| {
            let cell = |column| {
                ArrayFormatter::try_new(column, &options)?
                    .value(row)
                    .try_to_string()
            };
            batch
                .columns()
                .iter()
                .map(|column| cell(column.as_ref()))
                .collect()
        });
        let cells: Result<_, ArrowError> = cells.collect();
        let cells = cells.map_err(|error| InvalidError::new_err(error.to_string()))?;
        Ok((cells, self.known_rows))
    }

    /// Its reader may be on any thread, with the GIL or without, so it reads the buffer directly.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let buffer = Arc::clone(&self.buffer);
        let batches = (0..).map_while(move |number| {
            // The C interface cannot carry a NUL in a message.
            let message = |failure: Failure| failure.to_string().replace('\0', "\\0");
            let batch = lock(&buffer).get(number);
            (batch.map_err(|failure| ArrowError::ExternalError(message(failure).into())))
                .transpose()
        });
        streams::export(py, RecordBatchIterator::new(batches, self.schema.clone()))
    }
}

/// One batch of rows.
#[pyclass(frozen, module = "tidegraph._native")]
pub struct PyRecordBatch(pub RecordBatch);

#[pymethods]
impl PyRecordBatch {
    /// The values of each column in the first `limit` rows, or `None` for a column of a rare type.
    fn lists<'py>(
        &self,
        py: Python<'py>,
        limit: Option<usize>,
    ) -> PyResult<Vec<Option<Bound<'py, PyList>>>> {
        let head = self
            .0
            .slice(0, self.0.num_rows().min(limit.unwrap_or(usize::MAX)));
        head.columns()
            .iter()
            .map(|column| cells::list(py, column))
            .collect()
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let batch = self.0.clone();
        streams::export(py, RecordBatchIterator::new([Ok(batch)], self.0.schema()))
    }
}
