//! Lets a join be stopped while it compares or multiplies rows that it has read already.
//!
//! DataFusion's plans yield only where they read their sources.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, LogicalPlan, Volatility, create_udf};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::unnest::UnnestExec;
use tidegraph_core::Monitor;

use crate::Error;

/// Makes the filter of each join fail once `stop` is cancelled. A join whose filter rejects every
/// pair gives no batch at which it could yield.
pub fn interruptible_joins(plan: LogicalPlan, stop: &Monitor) -> Result<LogicalPlan> {
    let stop = stop.clone();
    let check = move |passed: &[ColumnarValue]| {
        stop.check().map_err(Error::from)?;
        Ok(passed[0].clone())
    };
    let (from, to) = (vec![DataType::Boolean], DataType::Boolean);
    let check = create_udf(
        "interruptible",
        from,
        to,
        Volatility::Stable,
        Arc::new(check),
    );
    let guard = |node| match node {
        LogicalPlan::Join(mut join) if join.filter.is_some() && !join.null_aware => {
            join.filter = join.filter.map(|filter| check.call(vec![filter]));
            Ok(Transformed::yes(LogicalPlan::Join(join)))
        }
        other => Ok(Transformed::no(other)),
    };
    plan.transform_up_with_subqueries(guard).data()
}

/// Makes an operator yield between batches if it can give many for each one that it reads.
pub fn cooperative(node: Arc<dyn ExecutionPlan>) -> Transformed<Arc<dyn ExecutionPlan>> {
    let multiplies = node.is::<HashJoinExec>()
        || node.is::<NestedLoopJoinExec>()
        || node.is::<CrossJoinExec>()
        || node.is::<UnnestExec>();
    match multiplies {
        true => Transformed::yes(Arc::new(CooperativeExec::new(node))),
        false => Transformed::no(node),
    }
}
