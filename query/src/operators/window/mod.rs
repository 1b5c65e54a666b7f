//! Window functions over an input whose rows already come grouped by node.
//!
//! Whole groups are gathered into a chunk, and each function is computed for all of a chunk's
//! partitions at once. Only the largest group has to fit in memory.

mod aggregates;
mod chunk;
mod frames;
mod functions;

use std::sync::Arc;

use arrow::array::{RecordBatch, make_comparator};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{TaskContext, async_try_stream};
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::{BATCH_ROWS, Operator};
use chunk::Chunk;
pub use frames::counts_months;
pub use functions::WindowCall;

/// The bytes for each row of a chunk beside its columns: frames, partial aggregates and results.
const SCRATCH_BYTES: usize = 64;
/// A chunk is held as batches, concatenated, and sorted.
const COPIES: usize = 3;

/// The memory that a chunk needs, given its rows and the bytes of its columns.
pub fn chunk_bytes(rows: usize, bytes: usize) -> usize {
    COPIES * bytes + SCRATCH_BYTES * rows
}

#[derive(Debug)]
pub struct GroupedWindow {
    /// The column of PARTITION BY by which the input is grouped. With none, it is all one chunk.
    pub grouped_by: Option<usize>,
    /// The rest of PARTITION BY.
    pub other_keys: Vec<Arc<dyn PhysicalExpr>>,
    pub order_by: Vec<PhysicalSortExpr>,
    pub calls: Vec<WindowCall>,
    /// The input's columns, and then one for each call.
    pub schema: SchemaRef,
}

impl GroupedWindow {
    /// The results for `batches`, which hold whole groups.
    fn compute(&self, batches: &[RecordBatch]) -> Result<RecordBatch> {
        let rows = concat_batches(batches[0].schema_ref(), batches)?;
        let chunk = Chunk::sorted(&rows, self.grouped_by, &self.other_keys, &self.order_by)?;
        let mut columns = rows.columns().to_vec();
        for call in &self.calls {
            columns.push(chunk.in_input_order(call.evaluate(&chunk)?)?);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }

    /// The first row of the last group that starts in `batch`, other than the first of all.
    fn last_group_start(
        &self,
        previous: Option<&RecordBatch>,
        batch: &RecordBatch,
    ) -> Result<Option<usize>> {
        let Some(key) = self.grouped_by else {
            return Ok(None);
        };
        let (keys, last) = (batch.column(key), batch.num_rows() - 1);
        let compare = make_comparator(keys, keys, Default::default())?;
        if let Some(other) = (0..last).rev().find(|row| compare(*row, last).is_ne()) {
            return Ok(Some(other + 1));
        }
        let Some(previous) = previous else {
            return Ok(None);
        };
        let compare = make_comparator(previous.column(key), keys, Default::default())?;
        Ok(compare(previous.num_rows() - 1, 0).is_ne().then_some(0))
    }
}

impl Operator for GroupedWindow {
    fn describe(&self) -> String {
        let name = self.grouped_by.map(|key| self.schema.field(key).name());
        format!(
            "GroupedWindow: by {}",
            name.map_or("nothing", String::as_str)
        )
    }

    fn reset(self: Arc<Self>) -> Arc<dyn Operator> {
        self
    }

    fn execute(
        self: Arc<Self>,
        inputs: &[Arc<dyn ExecutionPlan>],
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let reservation = MemoryConsumer::new("window").register(context.memory_pool());
        let mut input = inputs[0].execute(partition, context)?;
        let size = |batch: &RecordBatch| -> Result<usize> {
            let columns = batch.columns().iter();
            let bytes = columns.map(|column| column.to_data().get_slice_memory_size());
            Ok(chunk_bytes(batch.num_rows(), bytes.sum::<Result<_, _>>()?))
        };
        let stream = async_try_stream(move |mut output| async move {
            let (mut pending, mut is_finished) = (Vec::new(), false);
            while !is_finished {
                let mut unfinished_group = None;
                match input.try_next().await? {
                    None => is_finished = true,
                    Some(batch) if batch.num_rows() == 0 => continue,
                    Some(batch) => {
                        reservation.try_grow(size(&batch)?)?;
                        let Some(start) = self.last_group_start(pending.last(), &batch)? else {
                            pending.push(batch);
                            continue;
                        };
                        pending.push(batch.slice(0, start));
                        unfinished_group = Some(batch.slice(start, batch.num_rows() - start));
                    }
                }
                if pending.is_empty() {
                    break;
                }
                let results = self.compute(&pending)?;
                for start in (0..results.num_rows()).step_by(2 * BATCH_ROWS) {
                    let rows = (results.num_rows() - start).min(2 * BATCH_ROWS);
                    output.emit(results.slice(start, rows)).await;
                }
                reservation.try_resize(unfinished_group.as_ref().map_or(Ok(0), size)?)?;
                pending = Vec::from_iter(unfinished_group);
            }
            Ok(())
        });
        Ok(stream.boxed())
    }
}
