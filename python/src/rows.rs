//! A statement's result, which can be read again for as long as it is small or has been kept.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, RecordBatch, RecordBatchIterator};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions, array_value_to_string};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use tidegraph::Output;

use crate::errors::{InvalidError, UsageError, exception};
use crate::process::{self, Resource};
use crate::watch::{Watch, lock};
use crate::{cells, streams};

/// `sql` reads this many rows before it returns, so most errors are raised by it.
const ROWS_AHEAD: usize = 10_000;
/// A stream that has passed this many bytes lets go of what it has handed out.
const MOST_KEPT_BYTES: usize = 64 << 20;

/// Why a batch is not to be had.
#[derive(Clone)]
pub enum Failure {
    Statement(tidegraph::Error),
    Streamed,
    Forked,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Statement(error) => error.fmt(f),
            Self::Streamed => f.write_str(
                "this result is large and has been streamed; run the query again, or keep it with to_arrow()",
            ),
            Self::Forked => f.write_str("an unfinished result cannot be read in a forked process"),
        }
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Statement(error) => exception(error),
            other => UsageError::new_err(other.to_string()),
        }
    }
}

/// The batches that have been read, and the way to the rest.
pub struct Tape {
    schema: SchemaRef,
    message: Option<String>,
    is_page: bool,
    held: VecDeque<RecordBatch>,
    /// The number of the first of `held`.
    first: usize,
    /// Rows and bytes read so far.
    rows: usize,
    bytes: usize,
    rest: Result<Option<tidegraph::Rows>, Failure>,
}

impl Tape {
    /// Reads the first rows of `output`.
    pub fn start(output: tidegraph::Result<Output>) -> Result<Self, Failure> {
        let (schema, message, rest) = match output.map_err(Failure::Statement)? {
            Output::Rows(rows) => (rows.schema(), None, Some(rows)),
            Output::Done(message) => (Arc::new(Schema::empty()), Some(message), None),
        };
        let mut tape = Self {
            schema,
            message,
            is_page: rest.as_ref().is_some_and(tidegraph::Rows::is_page),
            held: VecDeque::new(),
            first: 0,
            rows: 0,
            bytes: 0,
            rest: Ok(rest),
        };
        while tape.rows < ROWS_AHEAD && tape.advance()? {}
        Ok(tape)
    }

    /// Reads one more batch, and says whether there was one.
    fn advance(&mut self) -> Result<bool, Failure> {
        let Some(rest) = self.rest.as_mut().map_err(|failure| failure.clone())? else {
            return Ok(false);
        };
        if process::is_forked() {
            return Err(Failure::Forked);
        }
        match rest.find(|batch| !batch.as_ref().is_ok_and(|it| it.num_rows() == 0)) {
            Some(Ok(batch)) => {
                self.rows += batch.num_rows();
                self.bytes += batch.columns().iter().map(|it| bytes_of(it)).sum::<usize>();
                self.held.push_back(batch);
                return Ok(true);
            }
            Some(Err(error)) => self.rest = Err(Failure::Statement(error)),
            None => self.rest = Ok(None),
        }
        self.advance()
    }

    /// Reads and keeps every batch, and counts their rows.
    fn finish(&mut self) -> Result<usize, Failure> {
        self.get(0)?;
        while self.advance()? {}
        Ok(self.rows)
    }

    /// The batch with this number, for a reader that has had those before it.
    fn get(&mut self, number: usize) -> Result<Option<RecordBatch>, Failure> {
        let place = number.checked_sub(self.first).ok_or(Failure::Streamed)?;
        if place == self.held.len() && self.advance()? && self.bytes > MOST_KEPT_BYTES {
            self.held.drain(..place);
            self.first = number;
        }
        Ok(self.held.get(number - self.first).cloned())
    }
}

/// What the column takes up, not counting the rest of the buffers that it is a slice of.
fn bytes_of(column: &dyn Array) -> usize {
    column.to_data().get_slice_memory_size().unwrap_or_default()
}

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
    tape: Resource<Arc<Mutex<Tape>>>,
    watch: Watch,
}

impl Rows {
    pub fn new(mut tape: Tape, watch: Watch) -> Self {
        Self {
            schema: tape.schema.clone(),
            message: tape.message.take(),
            is_page: tape.is_page,
            known_rows: matches!(tape.rest, Ok(None)).then_some(tape.rows),
            head: tape.held.iter().cloned().collect(),
            tape: Resource::new(Arc::new(Mutex::new(tape))),
            watch,
        }
    }

    /// A result that is one batch.
    pub fn of(batch: tidegraph::Result<RecordBatch>, watch: Watch) -> PyResult<Self> {
        Ok(Self::new(Tape::start(batch.map(Output::from))?, watch))
    }

    /// Does `work` on the tape. A finished one needs no other thread.
    fn read<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Tape) -> Result<T, Failure> + Send + 'static,
    ) -> PyResult<T> {
        let tape = Arc::clone(&self.tape);
        Ok(match self.known_rows {
            Some(_) => work(&mut lock(&tape))?,
            None => self.watch.run(py, move |_| work(&mut lock(&tape)))??,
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

    fn finish(&self, py: Python<'_>) -> PyResult<usize> {
        self.read(py, Tape::finish)
    }

    fn batch(&self, py: Python<'_>, number: usize) -> PyResult<Option<Piece>> {
        Ok(self.read(py, move |tape| tape.get(number))?.map(Piece))
    }

    /// The first rows as text, and the number of all rows where that is known.
    fn preview(&self, most: usize) -> PyResult<(Vec<Vec<String>>, Option<usize>)> {
        let options =
            (FormatOptions::new().with_null("NULL")).with_timestamp_format(Some("%F %T%.f"));
        let rows =
            (self.head.iter()).flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        let cells = rows.take(most).map(|(batch, row)| {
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

    /// Its reader may be on any thread, with the GIL or without, so it reads the tape directly.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let tape = Arc::clone(&self.tape);
        let batches = (0..).map_while(move |number| {
            // The C interface cannot carry a NUL in a message.
            let message = |failure: Failure| failure.to_string().replace('\0', "\\0");
            let batch = lock(&tape).get(number);
            (batch.map_err(|failure| ArrowError::ExternalError(message(failure).into())))
                .transpose()
        });
        streams::export(py, RecordBatchIterator::new(batches, self.schema.clone()))
    }
}

/// One batch of rows.
#[pyclass(frozen, module = "tidegraph._native")]
pub struct Piece(pub RecordBatch);

#[pymethods]
impl Piece {
    /// The values of each column in the first `most` rows, or `None` for a column of a rare type.
    fn lists<'py>(
        &self,
        py: Python<'py>,
        most: Option<usize>,
    ) -> PyResult<Vec<Option<Bound<'py, PyList>>>> {
        let head = self
            .0
            .slice(0, self.0.num_rows().min(most.unwrap_or(usize::MAX)));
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
