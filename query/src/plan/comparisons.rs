//! Settles mixed-type comparisons before DataFusion's own casts can get them wrong.
//!
//! DataFusion compares text with an integer as integers, so `src = 5` would fail on `alice` and
//! match `005`. Here they are compared as text. A number beside a time is seconds since the epoch,
//! as it is in a file.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, cast, lit,
};
use sqlparser::ast;
use tidegraph_storage::plain_integer;

use super::bounds::time_of;
use crate::parse::literal_text;

/// Makes text of the numbers in each column of VALUES that has text too, and not the reverse.
pub fn keep_text(values: &mut ast::Values) {
    let is_text = |cell: &ast::Expr| matches!(cell, ast::Expr::Value(cell) if matches!(cell.value, ast::Value::SingleQuotedString(_)));
    for column in 0..values.rows.first().map_or(0, |row| row.len()) {
        if !values
            .rows
            .iter()
            .filter_map(|row| row.get(column))
            .any(is_text)
        {
            continue;
        }
        for cell in values.rows.iter_mut().filter_map(|row| row.get_mut(column)) {
            if let Some(text) = literal_text(cell) {
                *cell = ast::Expr::value(ast::Value::SingleQuotedString(text));
            }
        }
    }
}

pub fn rewrite(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|mut node| {
        let schema = merge_schema(&node.inputs());
        if let LogicalPlan::Join(join) = &mut node {
            for (left, right) in &mut join.on {
                align(left, right, true, &schema)?;
            }
        }
        let names = NamePreserver::new(&node);
        node.map_expressions(|expr| {
            let name = names.save(&expr);
            let rewritten = expr.transform_up(|mut expr| {
                let changed = comparison(&mut expr, &schema)?;
                Ok(Transformed::new_transformed(expr, changed))
            });
            Ok(rewritten?.update_data(|expr| name.restore(expr)))
        })
    });
    Ok(rewritten?.data)
}

/// Rewrites `expr` if it is a comparison that needs it, and says whether it did.
fn comparison(expr: &mut Expr, schema: &DFSchema) -> Result<bool> {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    let (subject, others, is_equality): (_, Vec<&mut Expr>, _) = match expr {
        Expr::BinaryExpr(binary) => match binary.op {
            Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom => {
                (&mut binary.left, vec![&mut binary.right], true)
            }
            Lt | LtEq | Gt | GtEq => (&mut binary.left, vec![&mut binary.right], false),
            _ => return Ok(false),
        },
        Expr::InList(list) => (&mut list.expr, list.list.iter_mut().collect(), true),
        Expr::Between(between) => (
            &mut between.expr,
            vec![&mut between.low, &mut between.high],
            false,
        ),
        Expr::Case(case) => match &mut case.expr {
            Some(subject) => (
                subject,
                case.when_then_expr
                    .iter_mut()
                    .map(|(when, _)| &mut **when)
                    .collect(),
                true,
            ),
            None => return Ok(false),
        },
        Expr::InSubquery(membership) => return align_subquery(membership, schema),
        _ => return Ok(false),
    };
    let (mut others, mut changed) = (others, false);
    // Once the subject has become text, the others that were passed already must follow it.
    for _ in 0..others.len().min(2) {
        for other in &mut others {
            changed |= align(subject, other, is_equality, schema)?;
        }
    }
    Ok(changed)
}

fn align(left: &mut Expr, right: &mut Expr, is_equality: bool, schema: &DFSchema) -> Result<bool> {
    if let (Expr::ScalarFunction(lefts), Expr::ScalarFunction(rights)) = (&mut *left, &mut *right)
        && lefts.name() == "struct"
        && rights.name() == "struct"
    {
        let mut fields = lefts.args.iter_mut().zip(&mut rights.args);
        return fields.try_fold(false, |changed, (left, right)| {
            Ok(align(left, right, is_equality, schema)? || changed)
        });
    }
    Ok(adapt(left, right, is_equality, schema)? || adapt(right, left, is_equality, schema)?)
}

/// Gives `expr` the type of `other`, where that is the right one to compare in.
fn adapt(expr: &mut Expr, other: &Expr, is_equality: bool, schema: &DFSchema) -> Result<bool> {
    let (Ok(own), Ok(wanted)) = (expr.get_type(schema), other.get_type(schema)) else {
        return Ok(false);
    };
    if let (DataType::Timestamp(_, None), Some(value)) = (&wanted, expr.as_literal())
        && (own.is_numeric() || own.is_string())
        && !value.is_null()
    {
        let time = time_of(value)?;
        *expr = lit(ScalarValue::TimestampMicrosecond(Some(time.0), None));
        return Ok(true);
    }
    let text = other.as_literal().and_then(|value| value.try_as_str()?);
    let spells_integer = text.and_then(plain_integer).is_some();
    let applies = is_equality && own.is_integer() && wanted.is_string() && !spells_integer;
    if applies {
        *expr = cast(std::mem::take(expr), wanted);
    }
    Ok(applies)
}

fn align_subquery(membership: &mut InSubquery, schema: &DFSchema) -> Result<bool> {
    let inner = membership.subquery.subquery.clone();
    let mut column = Expr::from(inner.schema().qualified_field(0));
    let (inner_type, outer_type) = (
        column.get_type(inner.schema())?,
        membership.expr.get_type(schema)?,
    );
    if outer_type.is_integer() && inner_type.is_string() {
        *membership.expr = cast(std::mem::take(&mut membership.expr), inner_type);
    } else if outer_type.is_string() && inner_type.is_integer() {
        column = cast(column, outer_type);
        membership.subquery.subquery =
            Arc::new(LogicalPlanBuilder::from(inner).project([column])?.build()?);
    } else {
        return Ok(false);
    }
    Ok(true)
}
