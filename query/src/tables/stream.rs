//! A source defined by a function that starts a stream of batches.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{max, min};
use arrow::datatypes::{DataType, SchemaRef};
use tidegraph_core::Timestamp;

use super::{Batches, Partition, Source};
use crate::Result;
use crate::time::{TimeSpan, covering};

pub struct StreamSource {
    description: String,
    schema: SchemaRef,
    start: Box<dyn Fn() -> Batches + Send + Sync>,
    /// The rows, if they are in memory.
    ready: Option<Arc<[RecordBatch]>>,
}

impl StreamSource {
    pub fn new(
        description: impl ToString,
        schema: SchemaRef,
        start: impl Fn() -> Batches + Send + Sync + 'static,
    ) -> Self {
        Self {
            description: description.to_string(),
            schema,
            start: Box::new(start),
            ready: None,
        }
    }

    /// Rows that are computed all at once, when they are first read.
    pub fn deferred(
        description: impl ToString,
        schema: SchemaRef,
        compute: impl Fn() -> Result<Vec<RecordBatch>> + Send + Sync + 'static,
    ) -> Self {
        Self::new(description, schema, move || match compute() {
            Ok(batches) => Box::new(batches.into_iter().map(Ok)),
            Err(error) => Box::new(std::iter::once(Err(error))),
        })
    }

    /// Rows that are in memory.
    pub fn ready(description: impl ToString, schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        let batches: Arc<[RecordBatch]> = batches.into();
        Self {
            ready: Some(batches.clone()),
            ..Self::deferred(description, schema, move || Ok(batches.to_vec()))
        }
    }

    /// Rows from a file reader or a connector.
    pub fn from_files(
        description: impl ToString,
        schema: SchemaRef,
        start: impl Fn() -> tidegraph_io::Batches + Send + Sync + 'static,
    ) -> Self {
        Self::new(description, schema, move || {
            Box::new(start().map(|batch| Ok(batch?)))
        })
    }
}

impl Source for StreamSource {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, _whole: Partition) -> Batches {
        Box::new((self.start)().map(move |batch| Ok(batch?.project(&columns)?)))
    }

    fn rows(&self) -> Option<usize> {
        Some(self.ready.as_ref()?.iter().map(RecordBatch::num_rows).sum())
    }

    fn time_span(&self) -> Option<TimeSpan> {
        let columns = self.ready.as_ref()?.iter().flat_map(RecordBatch::columns);
        let times = columns.filter(|it| matches!(it.data_type(), DataType::Timestamp(..)));
        span_of_times(times.cloned())
    }
}

/// The first and the last of the times in `columns`.
pub(super) fn span_of_times(columns: impl Iterator<Item = ArrayRef>) -> Option<TimeSpan> {
    covering(columns.filter_map(|times| {
        let times = tidegraph_io::timestamps(&times).ok()?;
        Some((Timestamp(min(&times)?), Timestamp(max(&times)?)))
    }))
}
