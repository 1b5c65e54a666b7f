//! Rewrites the subqueries that DataFusion cannot turn into joins.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::Int64Type;
use arrow::error::ArrowError;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{any_value, count};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Projection, Subquery, ident, lit, when,
};

use crate::Error;
use crate::analyzer::map_outputs;
use crate::kernel::{Kernel, KernelResult};

/// Lets `IN (SELECT ...)` and `EXISTS` stand in an aggregate, a window, GROUP BY or ORDER BY.
///
/// DataFusion turns them into joins only in a filter or a projection, so each is computed by a
/// projection beneath the node that uses it.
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

/// Lets a scalar subquery look a value up by a column of the outer query, as in
/// `SET name = (SELECT name FROM accounts WHERE id = src)`.
///
/// DataFusion needs an aggregate there. So it becomes two subqueries: a count of its rows, which
/// must not exceed one, and any of its values.
pub fn aggregate_look_ups(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&node);
    map_outputs(node, |expr| {
        let name = names.save(&expr);
        let rewritten = expr.transform_up(|part| match &part {
            Expr::ScalarSubquery(subquery) if is_look_up(subquery) => {
                aggregated(subquery).map(Transformed::yes)
            }
            _ => Ok(Transformed::no(part)),
        });
        Ok(rewritten?.update_data(|expr| name.restore(expr)))
    })
}

fn is_look_up(subquery: &Subquery) -> bool {
    use LogicalPlan::{Aggregate, Filter, Projection, SubqueryAlias};
    let (whole, mut plan) = (&subquery.subquery, &*subquery.subquery);
    while matches!(plan, Projection(_) | Filter(_) | SubqueryAlias(_)) {
        plan = plan.inputs()[0];
    }
    !subquery.outer_ref_columns.is_empty()
        && whole.schema().fields().len() == 1
        && whole.max_rows().is_none_or(|rows| rows > 1)
        && !matches!(plan, Aggregate(_))
}

fn aggregated(subquery: &Subquery) -> Result<Expr> {
    let with_aggregate = |aggregate: Expr| -> Result<Expr> {
        let rows = LogicalPlanBuilder::from(subquery.subquery.clone());
        Ok(Expr::ScalarSubquery(Subquery {
            subquery: Arc::new(rows.aggregate(Vec::<Expr>::new(), [aggregate])?.build()?),
            ..subquery.clone()
        }))
    };
    let value = Expr::from(subquery.subquery.schema().qualified_field(0));
    let has_row = Kernel::Unary("has_one_row", has_one_row).call([with_aggregate(count(lit(1)))?]);
    when(has_row, with_aggregate(any_value(value))?).end()
}

fn has_one_row(counts: &ArrayRef) -> KernelResult {
    let counts = counts.as_primitive::<Int64Type>();
    if counts.iter().flatten().any(|count| count > 1) {
        let message = "a subquery that stands for one value has several rows; \
                       narrow its WHERE, or use an aggregate such as max()";
        return Err(ArrowError::ExternalError(Box::new(Error::invalid(message))));
    }
    Ok(Arc::new(BooleanArray::from_unary(counts, |count| {
        count == 1
    })))
}
