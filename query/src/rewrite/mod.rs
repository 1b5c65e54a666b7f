//! What we know about large plans and DataFusion does not.

mod codes;
mod count;
mod extremes;
mod groups;
mod interrupt;
mod keys;
mod membership;
mod order;
mod window_memory;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

pub use count::CountInSource;
pub use interrupt::interruptible_joins;

/// Improves a plan that DataFusion has optimized.
pub fn large_plan(plan: LogicalPlan) -> Result<LogicalPlan> {
    let improve = |node: LogicalPlan| {
        let better = extremes::narrowed(&node).or_else(|| order::mark_ordered_scan(&node));
        let better = better.or(membership::without_repeats(&node)?);
        Ok(better.map_or(Transformed::no(node), Transformed::yes))
    };
    codes::named_late(plan.transform_up_with_subqueries(improve).data()?)
}

/// What is changed in a physical plan, after all of DataFusion's own rules.
#[derive(Debug)]
pub struct LastTouches;

impl PhysicalOptimizerRule for LastTouches {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = groups::without_hashing(order::keep_order(plan)?)?;
        let guard = |node| interrupt::cooperative(node).transform_data(window_memory::counted);
        plan.transform_up(guard).data()
    }

    fn name(&self) -> &str {
        "last_touches"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The place in `input`'s schema of the column that `expr` is, under any alias.
fn bare_column(expr: &Expr, input: &LogicalPlan) -> Option<usize> {
    match expr {
        Expr::Alias(alias) => bare_column(&alias.expr, input),
        Expr::Column(column) => input.schema().maybe_index_of_column(column),
        _ => None,
    }
}
