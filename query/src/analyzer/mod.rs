//! Replaces DataFusion's inexact expressions, once its own analysis has settled every type.

mod integers;
mod large_values;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

use crate::memory::Memory;
use crate::time;

#[derive(Debug)]
pub struct ExactExpressions(pub Arc<Memory>);

impl AnalyzerRule for ExactExpressions {
    fn name(&self) -> &str {
        "exact_expressions"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let mut types_changed = false;
        let plan = plan.transform_up_with_subqueries(|node| {
            let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
            let rewrite = |expr: Expr| {
                let name = names.save(&expr);
                let rewritten = expr.transform_up(|expr| {
                    types_changed |= gives_nanoseconds(&expr);
                    time::normalize(expr, &schema)?
                        .transform_data(|it| integers::checked(it, &schema))?
                        .transform_data(|it| large_values::checked(it, &schema, &self.0))
                });
                Ok(rewritten?.update_data(|expr| name.restore(expr)))
            };
            map_outputs(node, rewrite)
        })?;
        match types_changed {
            true => TypeCoercion::new().analyze(plan.data, config),
            false => Ok(plan.data),
        }
    }
}

/// As `map_expressions`, but it passes each key of a grouping set, since each is a named column.
pub fn map_outputs(
    node: LogicalPlan,
    mut rewrite: impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    node.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut rewrite),
        _ => rewrite(expr),
    })
}

fn gives_nanoseconds(expr: &Expr) -> bool {
    match expr {
        Expr::Cast(cast) => time::has_nanoseconds(cast.field.data_type()),
        Expr::TryCast(cast) => time::has_nanoseconds(cast.field.data_type()),
        _ => false,
    }
}
