//! Our own optimizer rules, which run after DataFusion's.

mod count_pushdown;
mod direct_aggregate;
mod group_keys;
mod interrupt;
mod late_materialization;
mod preserve_order;
mod semi_join_distinct;
mod topk_pushdown;
mod window_memory;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

pub use count_pushdown::CountPushdown;
pub use interrupt::interruptible_joins;

/// Improves a plan that DataFusion has optimized.
pub fn large_plan(plan: LogicalPlan) -> Result<LogicalPlan> {
    let improve = |node: LogicalPlan| {
        let better = topk_pushdown::push_down_top_k(&node)
            .or_else(|| preserve_order::mark_ordered_scan(&node));
        let better = better.or(semi_join_distinct::dedup_semi_join_input(&node)?);
        Ok(better.map_or(Transformed::no(node), Transformed::yes))
    };
    late_materialization::late_materialize(plan.transform_up_with_subqueries(improve).data()?)
}

/// What is changed in a physical plan, after all of DataFusion's own rules.
#[derive(Debug)]
pub struct PhysicalRewrites;

impl PhysicalOptimizerRule for PhysicalRewrites {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan =
            direct_aggregate::use_direct_aggregate(preserve_order::remove_round_robin(plan)?)?;
        let guard = |node| interrupt::cooperative(node).transform_data(window_memory::counted);
        plan.transform_up(guard).data()
    }

    fn name(&self) -> &str {
        "physical_rewrites"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The index in `input`'s schema of the column that `expr` is, under any alias.
fn bare_column(expr: &Expr, input: &LogicalPlan) -> Option<usize> {
    match expr {
        Expr::Alias(alias) => bare_column(&alias.expr, input),
        Expr::Column(column) => input.schema().maybe_index_of_column(column),
        _ => None,
    }
}
