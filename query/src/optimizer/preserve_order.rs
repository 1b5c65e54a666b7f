//! Keeps rows in their order wherever the result depends on it.
//!
//! DataFusion splits a scan into partitions and inserts round-robin repartitions, even above a
//! sort or beneath an OFFSET, and then gathers the batches as they come.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, MaterializedCtePlan, TableScan};
use datafusion::physical_plan::materialized_cte::MaterializedCteScanExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};

use crate::tables::{SourceExec, SourceTable};

/// If `plan` takes the rows of a table by their position, marks the table so.
pub fn mark_ordered_scan(plan: &LogicalPlan) -> Option<LogicalPlan> {
    let is_unsorted = |call: &Expr| {
        let call = call.clone().unalias_nested().data;
        matches!(call, Expr::WindowFunction(call) if call.params.order_by.is_empty() && call.params.partition_by.is_empty())
    };
    match plan {
        LogicalPlan::Limit(_) => {}
        LogicalPlan::Window(window) if window.window_expr.iter().any(is_unsorted) => {}
        // Any of its readers may take its rows by position.
        LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(_)) => {}
        LogicalPlan::TableScan(scan) if scan.fetch.is_some() => return in_order(plan),
        _ => return None,
    }
    with_first_input_in_order(plan)
}

/// `plan` with its scan marked, if it has that scan's order.
pub fn in_order(plan: &LogicalPlan) -> Option<LogicalPlan> {
    use LogicalPlan::{Filter, Projection, SubqueryAlias, Unnest};
    match plan {
        Filter(_) | Projection(_) | SubqueryAlias(_) | Unnest(_) => with_first_input_in_order(plan),
        LogicalPlan::TableScan(scan) => {
            let mut table = SourceTable::of(scan)?.clone();
            table.is_order_needed = true;
            let source = table.into_table_source();
            Some(LogicalPlan::TableScan(TableScan {
                source,
                ..scan.clone()
            }))
        }
        _ => None,
    }
}

fn with_first_input_in_order(plan: &LogicalPlan) -> Option<LogicalPlan> {
    let mut marked = Some(in_order(plan.inputs().first()?)?);
    let replace = |input| Ok(Transformed::yes(marked.take().unwrap_or(input)));
    Some(plan.clone().map_children(replace).ok()?.data)
}

/// Removes each round-robin repartition of rows whose order is needed.
pub fn remove_round_robin(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let remove = |node: Arc<dyn ExecutionPlan>| {
        let repartition = node.downcast_ref::<RepartitionExec>();
        let repartition =
            repartition.filter(|it| matches!(it.partitioning(), Partitioning::RoundRobinBatch(_)));
        let sorted = repartition
            .map(|it| it.input().clone())
            .filter(is_single_sorted_stream);
        Ok(sorted.map_or(Transformed::no(node), Transformed::yes))
    };
    plan.transform_up(remove).data()
}

fn is_single_sorted_stream(plan: &Arc<dyn ExecutionPlan>) -> bool {
    let passes_on =
        |input| plan.maintains_input_order() == [true] && is_single_sorted_stream(input);
    plan.output_partitioning().partition_count() == 1
        && (plan.is::<SortExec>()
            || plan.is::<MaterializedCteScanExec>()
            || plan
                .downcast_ref::<SourceExec>()
                .is_some_and(|it| it.is_order_needed)
            || plan.is::<SortPreservingMergeExec>()
            || plan.children().into_iter().any(passes_on))
}
