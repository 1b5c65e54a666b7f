//! Our own physical operators, and the one plan node that presents any of them to DataFusion.

mod node;
pub mod range_join;
pub mod window;

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use futures::stream::BoxStream;
use tidegraph_core::Span;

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

/// The microseconds of a duration, or of an interval without months.
pub fn fixed_length(value: &ScalarValue) -> Option<i64> {
    match value {
        ScalarValue::DurationMicrosecond(micros) => *micros,
        ScalarValue::IntervalMonthDayNano(Some(interval))
            if interval.months == 0 && interval.nanoseconds % 1000 == 0 =>
        {
            let days = i64::from(interval.days).checked_mul(Span::DAY.0)?;
            days.checked_add(interval.nanoseconds / 1000)
        }
        _ => None,
    }
}

/// Whether adding a [`fixed_length`] to a value of this type adds to its integer.
pub fn counts_microseconds(data_type: &DataType) -> bool {
    use TimeUnit::Microsecond;
    matches!(
        data_type,
        DataType::Timestamp(Microsecond, None) | DataType::Duration(Microsecond)
    )
}

fn integers(values: &ArrayRef) -> Result<Int64Array> {
    let integers = strict_cast(values, &DataType::Int64)?;
    Ok(integers.as_primitive().clone())
}

fn evaluate(expr: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<ArrayRef> {
    expr.evaluate(batch)?.into_array(batch.num_rows())
}
