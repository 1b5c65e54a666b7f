//! Our own physical operators, and the one plan node that presents any of them to DataFusion.

mod node;
pub mod range_join;
pub mod window;

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use futures::stream::BoxStream;

use crate::time::lengths::strict_cast;
pub use node::{OperatorNode, OperatorPlanner};

/// The most rows in a batch that an operator makes.
const BATCH_ROWS: usize = 8192;

/// An operator with as many partitions as its first input.
pub trait Operator: Debug + Send + Sync {
    /// What EXPLAIN shows.
    fn describe(&self) -> String;

    /// A copy that shares no state with an earlier execution.
    fn reset(self: Arc<Self>) -> Arc<dyn Operator>;

    fn execute(
        self: Arc<Self>,
        inputs: &[Arc<dyn ExecutionPlan>],
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>>;
}

/// Whether values of this type order as the 64-bit integers that [`integers`] gives.
pub fn orders_as_integer(data_type: &DataType) -> bool {
    use DataType::{Date32, Duration, Timestamp, UInt64};
    matches!(data_type, Timestamp(..) | Duration(_) | Date32)
        || data_type.is_integer() && *data_type != UInt64
}

fn integers(values: &ArrayRef) -> Result<Int64Array> {
    let integers = strict_cast(values, &DataType::Int64)?;
    Ok(integers.as_primitive().clone())
}

fn evaluate(expr: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<ArrayRef> {
    expr.evaluate(batch)?.into_array(batch.num_rows())
}

/// The rows for which `filter` is true.
fn passing(filter: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let passes = evaluate(filter, batch)?;
    let passes: &BooleanArray = passes.as_boolean();
    Ok(match passes.nulls() {
        Some(nulls) => passes.values() & nulls.inner(),
        None => passes.values().clone(),
    })
}
