//! Makes EXCEPT ALL and INTERSECT ALL count repeated rows.
//!
//! DataFusion plans them as plain anti and semi joins, in which one row on the right matches all
//! equal rows on the left. With duplicates numbered on both sides, it matches exactly one.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, NullEquality};
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Distinct, Expr, ExprFunctionExt, JoinType, LogicalPlan, LogicalPlanBuilder,
};

const NUMBERS: [&str; 2] = ["(left twin)", "(right twin)"];

pub fn rewrite(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(plan.transform_up_with_subqueries(number_duplicates)?.data)
}

fn number_duplicates(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    // Until the optimizer has run, only set operations join NULL to NULL.
    let join = match &plan {
        LogicalPlan::Join(join)
            if matches!(join.join_type, JoinType::LeftAnti | JoinType::LeftSemi)
                && join.null_equality == NullEquality::NullEqualsNull
                && !matches!(*join.left, LogicalPlan::Distinct(Distinct::All(_)))
                && !join.schema.has_column_with_unqualified_name(NUMBERS[0]) =>
        {
            join
        }
        _ => return Ok(Transformed::no(plan)),
    };
    let (left, left_keys) = numbered(&join.left, NUMBERS[0])?;
    let (right, right_keys) = numbered(&join.right, NUMBERS[1])?;
    let keys = (left_keys, right_keys);
    let joined = left.join_detailed(
        right.build()?,
        join.join_type,
        keys,
        None,
        join.null_equality,
    )?;
    let columns = plan.schema().columns().into_iter().map(Expr::Column);
    Ok(Transformed::yes(joined.project(columns)?.build()?))
}

/// `rows` with a column that numbers equal rows, and all the columns.
fn numbered(rows: &Arc<LogicalPlan>, name: &str) -> Result<(LogicalPlanBuilder, Vec<Column>)> {
    let columns = rows.schema().columns().into_iter().map(Expr::Column);
    let number = row_number().partition_by(columns.collect()).build()?;
    let numbered = LogicalPlanBuilder::from(rows.clone()).window([number.alias(name)])?;
    let columns = numbered.schema().columns();
    Ok((numbered, columns))
}
