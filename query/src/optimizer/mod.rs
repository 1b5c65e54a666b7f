//! Our own optimizer rules, which run after DataFusion's.

mod count_pushdown;
mod direct_aggregate;
mod group_keys;
mod grouped_window;
mod interrupt;
mod late_materialization;
mod preserve_order;
mod range_join;
mod scans;
mod semi_join_distinct;
mod semi_join_reduction;
mod time_bounds;
mod topk_pushdown;
mod window_memory;

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr};
use datafusion::physical_expr::{
    PhysicalExpr, PhysicalSortExpr, create_physical_expr, create_physical_sort_exprs,
};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

pub use count_pushdown::CountPushdown;
pub use interrupt::interruptible_joins;

/// Improves a plan that DataFusion has optimized.
pub fn improve(plan: LogicalPlan, context: &PlanningContext) -> Result<LogicalPlan> {
    let or_same =
        |better: Option<_>, node| Ok(better.map_or(Transformed::no(node), Transformed::yes));
    let narrow_scans = |node: LogicalPlan| {
        let better = topk_pushdown::push_down_top_k(&node)
            .or_else(|| preserve_order::mark_ordered_scan(&node));
        or_same(
            better.or(semi_join_reduction::reduce_join_input(&node)?),
            node,
        )?
        .transform_data(|node| or_same(semi_join_distinct::dedup_semi_join_input(&node)?, node))
    };
    let plan = plan.transform_up_with_subqueries(narrow_scans)?.data;
    let plan = late_materialization::late_materialize(plan)?;
    // Joins are replaced on the way down, where the columns that are needed of them are known.
    let joins = |node: LogicalPlan| {
        let LogicalPlan::Projection(mut projection) = node else {
            return or_same(range_join::use_range_join(&node, None, context)?, node);
        };
        let needed = projection.expr.iter().flat_map(Expr::column_refs).collect();
        let needed = Some(&needed).filter(|_| projection.expr.iter().all(can_compile));
        if let Some(join) = range_join::use_range_join(&projection.input, needed, context)? {
            projection.input = Arc::new(join);
        }
        Ok(Transformed::yes(LogicalPlan::Projection(projection)))
    };
    let windows = |node: LogicalPlan| match &node {
        LogicalPlan::Window(window) => {
            or_same(grouped_window::use_grouped_window(window, context)?, node)
        }
        _ => Ok(Transformed::no(node)),
    };
    plan.transform_down_up_with_subqueries(joins, windows)
        .data()
}

/// What is needed to plan our own operators.
pub struct PlanningContext<'a> {
    pub properties: &'a ExecutionProps,
    /// The bytes that one of them may plan to hold.
    pub memory_share: usize,
}

impl PlanningContext<'_> {
    fn expr(&self, expr: &Expr, schema: &DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
        create_physical_expr(expr, schema, self.properties, &Default::default())
    }

    fn sort_keys(&self, keys: &[SortExpr], schema: &DFSchema) -> Result<Vec<PhysicalSortExpr>> {
        create_physical_sort_exprs(keys, schema, self.properties, &Default::default())
    }
}

/// Only DataFusion's own planner can compile a subquery.
fn can_compile(expr: &Expr) -> bool {
    use Expr::{Exists, InSubquery, OuterReferenceColumn, ScalarSubquery, SetComparison};
    let is_subquery = |part: &Expr| {
        Ok(matches!(
            part,
            ScalarSubquery(_)
                | InSubquery(_)
                | Exists(_)
                | SetComparison(_)
                | OuterReferenceColumn(..)
        ))
    };
    expr.exists(is_subquery).is_ok_and(|found| !found)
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
