//! Keeps sorted rows in their order on the way out.
//!
//! DataFusion deals the batches of a sort among threads when an expression is computed from them,
//! and then gathers them as they come.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};

pub fn keep_order(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let undeal = |node: Arc<dyn ExecutionPlan>| {
        let dealer = node.downcast_ref::<RepartitionExec>();
        let dealer =
            dealer.filter(|it| matches!(it.partitioning(), Partitioning::RoundRobinBatch(_)));
        let sorted = dealer
            .map(|it| it.input().clone())
            .filter(is_one_sorted_stream);
        Ok(sorted.map_or(Transformed::no(node), Transformed::yes))
    };
    plan.transform_up(undeal).data()
}

fn is_one_sorted_stream(plan: &Arc<dyn ExecutionPlan>) -> bool {
    let passes_on = |input| plan.maintains_input_order() == [true] && is_one_sorted_stream(input);
    plan.output_partitioning().partition_count() == 1
        && (plan.is::<SortExec>()
            || plan.is::<SortPreservingMergeExec>()
            || plan.children().into_iter().any(passes_on))
}
