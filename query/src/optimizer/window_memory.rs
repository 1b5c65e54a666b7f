//! Counts the rows that a window function holds towards the memory limit, as DataFusion does not.
//!
//! One operator beneath the window counts the rows that go in, and one above it those that come out.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
use futures::StreamExt;

/// A window holds its input, a concatenated copy of it, and its results.
const COPIES: usize = 3;
/// Each result of a window function is a `ScalarValue` before it is part of an array.
const BYTES_PER_RESULT: usize = size_of::<datafusion::common::ScalarValue>();

pub fn counted(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    if !node.is::<WindowAggExec>() && !node.is::<BoundedWindowAggExec>() {
        return Ok(Transformed::no(node));
    }
    let partitions = 0..node.output_partitioning().partition_count();
    let held: Arc<[AtomicUsize]> = partitions.map(|_| AtomicUsize::new(0)).collect();
    let count = |input, is_below| {
        let held = held.clone();
        Transformed::yes(Arc::new(HeldRowsExec {
            input,
            is_below,
            held,
        }) as _)
    };
    let window = node.map_children(|input| Ok(count(input, true)))?.data;
    Ok(count(window, false))
}

#[derive(Debug, Clone)]
struct HeldRowsExec {
    input: Arc<dyn ExecutionPlan>,
    is_below: bool,
    /// For each partition, the rows that have gone into the window and not come out.
    held: Arc<[AtomicUsize]>,
}

impl ExecutionPlan for HeldRowsExec {
    fn name(&self) -> &str {
        "HeldRowsExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let input = inputs.remove(0);
        Ok(Arc::new(Self {
            input,
            ..Self::clone(&self)
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let reservation = MemoryConsumer::new("window").register(context.memory_pool());
        let (held, is_below) = (self.held.clone(), self.is_below);
        held[partition].store(0, Ordering::Relaxed);
        let (mut all_rows, mut all_bytes) = (0, 0);
        let count = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            let rows = batch.num_rows();
            if !is_below {
                held[partition].fetch_sub(rows, Ordering::Relaxed);
                return Ok(batch);
            }
            for column in batch.columns() {
                all_bytes += column.to_data().get_slice_memory_size()?;
            }
            all_rows += rows;
            let row_bytes = COPIES * all_bytes / all_rows.max(1) + BYTES_PER_RESULT;
            let held = held[partition].fetch_add(rows, Ordering::Relaxed) + rows;
            reservation.try_resize(held * row_bytes)?;
            Ok(batch)
        };
        let batches = self.input.execute(partition, context)?.map(count);
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}

impl DisplayAs for HeldRowsExec {
    fn fmt_as(&self, _format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
