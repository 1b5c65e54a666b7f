//! What a query can read. A [`Source`] knows nothing of DataFusion; a [`SourceTable`] presents one to it.

mod filters;
mod graph;
mod grouped;
mod provider;
mod sample;
mod slices;
mod source_exec;
mod stream;
mod table;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;
use tidegraph_core::Monitor;

use crate::Result;
use crate::time::TimeSpan;
pub use provider::{NodeDictionary, SourceTable, with_row_id_column};
pub use sample::SampleSource;
pub use source_exec::SourceExec;
pub use stream::StreamSource;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Rows that can be read any number of times. Nothing is computed until they are.
pub trait Source: Send + Sync {
    fn schema(&self) -> SchemaRef;

    /// What EXPLAIN shows.
    fn describe(&self) -> String;

    /// The `columns` of one partition. Unless the source [`splits`](Self::splits), that is the whole.
    fn read(self: Arc<Self>, columns: Vec<usize>, partition: Partition) -> Batches;

    /// The files, if these are the rows of files.
    fn as_file(&self) -> Option<&tidegraph_io::FileTable> {
        None
    }

    fn splits(&self) -> bool {
        false
    }

    /// The exact number of rows, where that is cheap to know.
    fn rows(&self) -> Option<usize> {
        None
    }

    /// The first and the last of its times, where those are cheap to know.
    fn time_span(&self) -> Option<TimeSpan> {
        None
    }

    /// The columns of its senders and its receivers, if those are two kinds of node.
    fn bipartite_columns(&self) -> Option<[usize; 2]> {
        self.as_file()?.bipartite_columns()
    }

    /// The column by which every partition ascends.
    fn sorted_by(&self) -> Option<usize> {
        None
    }

    /// The upper bound of the internal ids in `column`, if it has enough rows to be worth an
    /// array indexed by id.
    fn node_bound(&self, _column: usize) -> Option<usize> {
        None
    }

    /// Each value of `column` with its number of rows, if it can count without decoding each row.
    fn counted_by(self: Arc<Self>, _column: usize) -> Option<StreamSource> {
        None
    }
}

/// One of `count` consecutive shares of a source's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Partition {
    pub index: usize,
    pub count: usize,
}

impl Partition {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn share(self, total: usize) -> Range<usize> {
        total * self.index / self.count..total * (self.index + 1) / self.count
    }

    /// Reads this partition of `source`, starting at the first request and stopping when cancelled.
    pub fn read(self, source: Arc<dyn Source>, columns: Vec<usize>, monitor: Monitor) -> Batches {
        let batches = std::iter::once_with(move || source.read(columns, self)).flatten();
        Box::new(batches.map(move |batch| {
            monitor.check()?;
            slices::with_exact_sizes(batch?)
        }))
    }
}

/// A batch of `rows` rows, for which only the `columns` of `schema` are made.
pub fn batch_of(
    schema: &Schema,
    columns: &[usize],
    rows: usize,
    make: impl FnMut(usize) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    let arrays = columns.iter().copied().map(make).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let schema = Arc::new(schema.project(columns)?);
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
}

/// What `make` gives for each of `items`, in order, computed a window at a time on every thread.
/// Windows start with one item, so that the first rows come at once.
pub fn par_map_ordered<T: Send + 'static, Scratch: Default>(
    mut items: impl Iterator<Item = T> + Send + 'static,
    make: impl Fn(&mut Scratch, T) -> Result<RecordBatch> + Send + Sync + 'static,
) -> Batches {
    const ITEMS_PER_THREAD: usize = 8;
    let mut done = 0;
    let windows = std::iter::from_fn(move || {
        let length = done.clamp(1, ITEMS_PER_THREAD * rayon::current_num_threads());
        let window = Vec::from_iter(items.by_ref().take(length));
        done += window.len();
        let batches = window.into_par_iter().map_init(Scratch::default, &make);
        Some(batches.collect::<Vec<_>>()).filter(|batches| !batches.is_empty())
    });
    Box::new(windows.flatten())
}

/// The result of [`Source::counted_by`], where the values of `column` have small numbers as codes.
fn counted(
    source: &dyn Source,
    column: usize,
    count: impl Fn() -> Result<Vec<i64>> + Send + Sync + 'static,
    name: impl Fn(&[u32]) -> ArrayRef + Send + Sync + 'static,
) -> StreamSource {
    let key = source.schema().field(column).clone();
    let description = format!("{}, counted by {}", source.describe(), key.name());
    let schema = Arc::new(Schema::new(vec![
        key,
        Field::new("count", DataType::Int64, false),
    ]));
    StreamSource::deferred(description, schema.clone(), move || {
        let present = (0..).zip(count()?).filter(|(_, count)| *count > 0);
        let (codes, counts): (Vec<u32>, Vec<i64>) = present.unzip();
        let columns = vec![name(&codes), Arc::new(Int64Array::from(counts))];
        Ok(vec![RecordBatch::try_new(schema.clone(), columns)?])
    })
}
