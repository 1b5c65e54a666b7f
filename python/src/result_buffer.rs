//! Buffers the batches of a result. A small or fully fetched result can be read more than once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use pyo3::PyErr;
use tidegraph::Output;

use crate::errors::{UsageError, exception};
use crate::fork_guard;

/// `sql` reads this many rows before it returns, so most errors are raised by it.
const PREFETCH_ROWS: usize = 10_000;
/// Once a stream has passed this many bytes, batches are dropped after they are read.
const MAX_KEPT_BYTES: usize = 64 << 20;

/// Why a batch is unavailable.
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

/// The batches that have been read, and the stream of the rest.
pub struct ResultBuffer {
    pub schema: SchemaRef,
    pub message: Option<String>,
    pub is_page: bool,
    pub held: VecDeque<RecordBatch>,
    /// The index in the result of the first batch in `held`.
    first: usize,
    /// Rows and bytes read so far.
    rows: usize,
    bytes: usize,
    rest: Result<Option<tidegraph::Rows>, Failure>,
}

impl ResultBuffer {
    /// Reads the first rows of `output`.
    pub fn start(output: tidegraph::Result<Output>) -> Result<Self, Failure> {
        let (schema, message, rest) = match output.map_err(Failure::Statement)? {
            Output::Rows(rows) => (rows.schema(), None, Some(rows)),
            Output::Done(message) => (Arc::new(Schema::empty()), Some(message), None),
        };
        let mut buffer = Self {
            schema,
            message,
            is_page: rest.as_ref().is_some_and(tidegraph::Rows::is_page),
            held: VecDeque::new(),
            first: 0,
            rows: 0,
            bytes: 0,
            rest: Ok(rest),
        };
        while buffer.rows < PREFETCH_ROWS && buffer.advance()? {}
        Ok(buffer)
    }

    /// The number of rows, if all have been read.
    pub fn all_rows(&self) -> Option<usize> {
        matches!(self.rest, Ok(None)).then_some(self.rows)
    }

    /// Reads one more batch, and says whether there was one.
    fn advance(&mut self) -> Result<bool, Failure> {
        let Some(rest) = self.rest.as_mut().map_err(|failure| failure.clone())? else {
            return Ok(false);
        };
        if fork_guard::is_forked() {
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

    /// Reads and keeps every batch, and counts their rows. With what the caller makes of them, they
    /// take `copies` times their size.
    pub fn finish(&mut self, copies: usize) -> Result<usize, Failure> {
        self.get(0)?;
        while self.advance()? {
            if let Ok(Some(rows)) = &self.rest
                && let Err(error) = rows.check_memory(self.bytes, copies)
            {
                self.held.clear();
                self.rest = Err(Failure::Statement(error.clone()));
                return Err(Failure::Statement(error));
            }
        }
        Ok(self.rows)
    }

    /// The batch with this number, for a reader that has had those before it.
    pub fn get(&mut self, number: usize) -> Result<Option<RecordBatch>, Failure> {
        let index = number.checked_sub(self.first).ok_or(Failure::Streamed)?;
        if index == self.held.len() && self.advance()? && self.bytes > MAX_KEPT_BYTES {
            self.held.drain(..index);
            self.first = number;
        }
        Ok(self.held(number))
    }

    /// As [`get`](Self::get), but it also reads ahead while large batches arrive quickly, since
    /// switching threads costs more than reading such a batch.
    pub fn get_with_prefetch(&mut self, number: usize) -> Result<Option<RecordBatch>, Failure> {
        const QUICK: Duration = Duration::from_millis(2);
        const LARGE: usize = 4096;
        let (started, batch) = (Instant::now(), self.get(number)?);
        let is_large = |buffer: &Self| buffer.held.back().is_some_and(|it| it.num_rows() >= LARGE);
        let max_bytes = self.bytes + MAX_KEPT_BYTES / 8;
        // An error is buffered, and raised when a reader reaches it.
        while started.elapsed() < QUICK
            && self.bytes < max_bytes
            && is_large(self)
            && self.advance().unwrap_or(false)
        {}
        Ok(batch)
    }

    pub fn held(&self, number: usize) -> Option<RecordBatch> {
        self.held.get(number.checked_sub(self.first)?).cloned()
    }
}

/// What the column takes up, not counting the rest of the buffers that it is a slice of.
fn bytes_of(column: &dyn Array) -> usize {
    column.to_data().get_slice_memory_size().unwrap_or_default()
}
