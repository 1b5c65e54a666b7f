//! Lets `IN (SELECT ...)` and `EXISTS` stand in an aggregate, a window, GROUP BY or ORDER BY.
//!
//! DataFusion turns them into joins only in a filter or a projection, so each is computed by a
//! projection beneath the node that uses it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, ident};

use crate::analyzer::map_outputs;

pub fn hoist(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    use LogicalPlan::{Aggregate, Sort, Window};
    if !matches!(node, Aggregate(_) | Window(_) | Sort(_)) {
        return Ok(Transformed::no(node));
    }
    let (schema, names) = (node.schema().clone(), NamePreserver::new(&node));
    let mut hoisted: Vec<Expr> = Vec::new();
    let name_of = |index: usize| format!("(subquery {index})");
    let node = map_outputs(node, |expr| {
        let name = names.save(&expr);
        let rewritten = expr.transform_down(|part| {
            if !needs_join(&part) {
                return Ok(Transformed::no(part));
            }
            let known = hoisted.iter().position(|earlier| *earlier == part);
            let index = known.unwrap_or_else(|| {
                hoisted.push(part);
                hoisted.len() - 1
            });
            Ok(Transformed::new(
                ident(name_of(index)),
                true,
                TreeNodeRecursion::Jump,
            ))
        });
        Ok(rewritten?.update_data(|expr| name.restore(expr)))
    })?;
    if hoisted.is_empty() {
        return Ok(node);
    }
    let extend = |input: LogicalPlan| {
        let added = hoisted
            .iter()
            .zip(0..)
            .map(|(it, index)| it.clone().alias(name_of(index)));
        let columns = input.schema().iter().map(Expr::from).chain(added).collect();
        let projection = Projection::try_new(columns, Arc::new(input))?;
        Ok(Transformed::yes(LogicalPlan::Projection(projection)))
    };
    let node = node.data.map_children(extend)?.data.recompute_schema()?;
    let original = Projection::new_from_schema(Arc::new(node), schema);
    Ok(Transformed::yes(LogicalPlan::Projection(original)))
}

fn needs_join(expr: &Expr) -> bool {
    match expr {
        Expr::InSubquery(_) | Expr::Exists(_) | Expr::SetComparison(_) => true,
        Expr::ScalarSubquery(subquery) => !subquery.outer_ref_columns.is_empty(),
        _ => false,
    }
}
