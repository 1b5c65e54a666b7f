//! What a statement gives back.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::utils::memory::RecordBatchMemoryCounter;

use crate::error::catch_panics;
use crate::memory::Memory;
use crate::tables::Batches;
use crate::{Error, Result};

/// The key in a schema's metadata that marks the result of HELP.
const HELP_PAGE: &str = "tidegraph.help";

/// The outcome of one statement.
pub enum Output {
    /// The statement returns rows.
    Rows(Rows),
    /// The statement is finished and, outside a transaction, durable. The text says what it did.
    Done(String),
}

/// Rows that are computed as they are read. An error ends them.
pub struct Rows {
    schema: SchemaRef,
    batches: Batches,
    memory: Option<Arc<Memory>>,
}

impl Rows {
    #[doc(hidden)]
    pub fn new(schema: SchemaRef, mut batches: Batches) -> Self {
        let mut failed = false;
        let next = move || {
            let batch = (!failed).then(|| catch_panics(|| batches.next().transpose()))?;
            failed = batch.is_err();
            batch.transpose()
        };
        let batches = Box::new(std::iter::from_fn(next).fuse());
        Self {
            schema,
            batches,
            memory: None,
        }
    }

    /// The same rows, under a schema that differs only in its metadata.
    pub(crate) fn with_schema(self, schema: SchemaRef) -> Self {
        Self { schema, ..self }
    }

    /// The rows of a query of the session that has `memory`.
    pub(crate) fn within(self, memory: &Arc<Memory>) -> Self {
        let memory = Some(memory.clone());
        Self { memory, ..self }
    }

    /// Fails if the process has no room for `copies` of the `bytes` that have been gathered from
    /// these rows. A program asks this as it gathers them, as a failed allocation would end it.
    pub fn check_memory(&self, bytes: usize, copies: usize) -> Result<()> {
        let check = |memory: &Arc<Memory>| memory.check_result_fits(bytes, copies * bytes);
        self.memory.as_ref().map_or(Ok(()), check)
    }

    /// All the batches, or an error if they do not fit in memory.
    pub fn into_batches(mut self) -> Result<Vec<RecordBatch>> {
        let (mut batches, mut counter) = (Vec::new(), RecordBatchMemoryCounter::new());
        while let Some(batch) = self.next().transpose()? {
            counter.count_batch(batches.push_mut(batch));
            self.check_memory(counter.memory_usage(), 1)?;
        }
        Ok(batches)
    }

    /// The rows of any Arrow reader, to register or to add to a graph.
    pub fn from_reader(reader: impl RecordBatchReader + Send + 'static) -> Self {
        Self::new(reader.schema(), Box::new(reader.map(|batch| Ok(batch?))))
    }

    /// The columns, which are known before any row is.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(crate) fn help_page(topic: String, markdown: String) -> Result<Self> {
        let fields = ["topic", "text"].map(|name| Field::new(name, DataType::Utf8, false));
        let mark = HashMap::from([(HELP_PAGE.to_owned(), "markdown".to_owned())]);
        let schema = Arc::new(Schema::new_with_metadata(fields.to_vec(), mark));
        let columns = [topic, markdown].map(|text| Arc::new(StringArray::from(vec![text])) as _);
        Ok(RecordBatch::try_new(schema, columns.to_vec())?.into())
    }

    /// Whether these are the rows of HELP, whose column `text` is Markdown to be shown as prose.
    pub fn is_page(&self) -> bool {
        self.schema.metadata().contains_key(HELP_PAGE)
    }

    /// The rows in the form that graphs are made from.
    pub(crate) fn into_input(self) -> tidegraph_io::Input {
        tidegraph_io::Input::Rows {
            schema: self.schema(),
            batches: self.into_sink_input(),
        }
    }

    /// The rows in the form that files are written from.
    pub(crate) fn into_sink_input(self) -> tidegraph_io::Batches {
        let wrap = |error: Error| tidegraph_io::Error::External(Box::new(error));
        Box::new(self.map(move |batch| batch.map_err(wrap)))
    }
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        Self::new(batch.schema(), Box::new(std::iter::once(Ok(batch))))
    }
}

impl From<RecordBatch> for Output {
    fn from(batch: RecordBatch) -> Self {
        Self::Rows(batch.into())
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next()
    }
}
