//! A source that is no more than a way to start its rows.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::{Batches, Part, Source};
use crate::Result;

pub struct Stream {
    description: String,
    schema: SchemaRef,
    start: Box<dyn Fn() -> Batches + Send + Sync>,
    rows: Option<usize>,
}

impl Stream {
    pub fn new(
        description: impl ToString,
        schema: SchemaRef,
        start: impl Fn() -> Batches + Send + Sync + 'static,
    ) -> Self {
        Self {
            description: description.to_string(),
            schema,
            start: Box::new(start),
            rows: None,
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

    /// Rows that are at hand.
    pub fn ready(description: impl ToString, schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self {
            rows: Some(batches.iter().map(RecordBatch::num_rows).sum()),
            ..Self::deferred(description, schema, move || Ok(batches.clone()))
        }
    }

    /// Rows from the sources crate.
    pub fn from_files(
        description: impl ToString,
        schema: SchemaRef,
        start: impl Fn() -> tidegraph_sources::Batches + Send + Sync + 'static,
    ) -> Self {
        Self::new(description, schema, move || {
            Box::new(start().map(|batch| Ok(batch?)))
        })
    }
}

impl Source for Stream {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, _whole: Part) -> Batches {
        Box::new((self.start)().map(move |batch| Ok(batch?.project(&columns)?)))
    }

    fn rows(&self) -> Option<usize> {
        self.rows
    }
}
