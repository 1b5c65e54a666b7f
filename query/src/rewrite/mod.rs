//! What we know about large plans and DataFusion does not.

mod codes;
mod count;
mod extremes;
mod groups;
mod keys;
mod membership;
mod order;

use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};

pub use count::CountInSource;
pub use groups::without_hashing;
pub use order::keep_order;

/// Improves a plan that DataFusion has optimized.
pub fn large_plan(plan: LogicalPlan) -> Result<LogicalPlan> {
    let improve = |node: LogicalPlan| {
        let better = extremes::narrowed(&node).or(membership::without_repeats(&node)?);
        Ok(better.map_or(Transformed::no(node), Transformed::yes))
    };
    codes::named_late(plan.transform_up_with_subqueries(improve).data()?)
}

/// The place in `input`'s schema of the column that `expr` is, under any alias.
fn bare_column(expr: &Expr, input: &LogicalPlan) -> Option<usize> {
    match expr {
        Expr::Alias(alias) => bare_column(&alias.expr, input),
        Expr::Column(column) => input.schema().maybe_index_of_column(column),
        _ => None,
    }
}
