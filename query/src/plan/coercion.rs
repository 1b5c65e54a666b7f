//! Settles mixed-type comparisons before DataFusion's own casts can get them wrong.
//!
//! DataFusion compares text with an integer as integers, so `src = 5` would fail on `alice` and
//! match `005`. Here they are compared as text. A number beside a time is seconds since the epoch,
//! as it is in a file. Times are compared in UTC, and lengths of time by their length.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Case, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, cast, lit,
};
use sqlparser::ast;
use tidegraph_storage::{TIMESTAMP, canonical_integer};

use crate::Error;
use crate::analyzer::map_outputs;
use crate::context::StatementContext;
use crate::parse::literal_text;
use crate::tables::SourceTable;
use crate::time::lengths::{DURATION, INTERVAL, is_length, to_duration};
use crate::time::{DEFAULT_TIME_SPAN, TimeSpan, check_not_a_date, covering, time_of};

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

/// Rewrites the comparisons of one node of a plan.
pub fn rewrite(
    mut node: LogicalPlan,
    context: &StatementContext,
) -> Result<Transformed<LogicalPlan>> {
    let coercion = Coercion {
        schema: merge_schema(&node.inputs()),
        inputs: node.inputs().into_iter().cloned().collect(),
        context,
    };
    if let LogicalPlan::Join(join) = &mut node {
        for (left, right) in &mut join.on {
            coercion.align(left, right, true)?;
        }
    }
    let names = NamePreserver::new(&node);
    map_outputs(node, |expr| {
        let name = names.save(&expr);
        let rewritten = expr.transform_up(|mut expr| {
            let changed = coercion.comparison(&mut expr)?;
            Ok(Transformed::new_transformed(expr, changed))
        });
        Ok(rewritten?.update_data(|expr| name.restore(expr)))
    })
}

/// What the expressions of one node can refer to.
struct Coercion<'a> {
    schema: DFSchema,
    inputs: Vec<LogicalPlan>,
    context: &'a StatementContext,
}

impl Coercion<'_> {
    /// Rewrites `expr` if it is a comparison that needs it, and says whether it did.
    fn comparison(&self, expr: &mut Expr) -> Result<bool> {
        use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
        let (subject, mut others, is_equality): (_, Vec<&mut Expr>, _) = match expr {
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
            Expr::Case(Case {
                expr: Some(subject),
                when_then_expr,
                ..
            }) => {
                let whens = when_then_expr.iter_mut().map(|(when, _)| &mut **when);
                (subject, whens.collect(), true)
            }
            Expr::InSubquery(it) => {
                return self.align_subquery(&mut it.expr, &mut it.subquery, true);
            }
            Expr::SetComparison(it) => {
                let is_equality = matches!(it.op, Eq | NotEq);
                return self.align_subquery(&mut it.expr, &mut it.subquery, is_equality);
            }
            _ => return Ok(false),
        };
        let mut changed = false;
        // If the left operand changes its type, operands that were visited already must be
        // converted too.
        for _ in 0..others.len().min(2) {
            for other in &mut others {
                changed |= self.align(subject, other, is_equality)?;
            }
        }
        Ok(changed)
    }

    fn align(&self, left: &mut Expr, right: &mut Expr, is_equality: bool) -> Result<bool> {
        if let (Some(lefts), Some(rights)) = (row_fields(left), row_fields(right)) {
            let mut fields = lefts.iter_mut().zip(rights);
            return fields.try_fold(false, |changed, (left, right)| {
                Ok(self.align(left, right, is_equality)? || changed)
            });
        }
        let types = (left.get_type(&self.schema), right.get_type(&self.schema));
        let (Ok(left_type), Ok(right_type)) = types else {
            return Ok(false);
        };
        let changed = self.adapt((left, &left_type), (right, &right_type), is_equality)?;
        Ok(self.adapt((right, &right_type), (left, &left_type), is_equality)? || changed)
    }

    fn align_subquery(
        &self,
        subject: &mut Expr,
        subquery: &mut Subquery,
        is_equality: bool,
    ) -> Result<bool> {
        let inner = subquery.subquery.clone();
        let mut columns = Vec::from_iter(inner.schema().iter().map(Expr::from));
        let nodes_at = match columns.len() {
            1 => std::slice::from_mut(subject),
            _ => row_fields(subject).unwrap_or_default(),
        };
        let (mut outer_changed, mut inner_changed) = (false, false);
        for (subject, column) in nodes_at.iter_mut().zip(&mut columns) {
            let (outer, own) = (
                subject.get_type(&self.schema)?,
                column.get_type(inner.schema())?,
            );
            inner_changed |= self.adapt((column, &own), (subject, &outer), is_equality)?;
            outer_changed |= self.adapt((subject, &outer), (column, &own), is_equality)?;
        }
        if inner_changed {
            let named =
                (columns.into_iter().enumerate()).map(|(at, it)| it.alias(format!("({at})")));
            subquery.subquery = Arc::new(LogicalPlanBuilder::from(inner).project(named)?.build()?);
        }
        Ok(outer_changed || inner_changed)
    }

    /// Converts `expr` to the type in which it is to be compared with `other`.
    fn adapt(
        &self,
        (expr, own): (&mut Expr, &DataType),
        (other, wanted): (&Expr, &DataType),
        is_equality: bool,
    ) -> Result<bool> {
        use DataType::{Date32, Date64, Timestamp};
        let constant = expr.as_literal().filter(|value| !value.is_null()).cloned();
        let value = || Expr::clone(expr);
        *expr = match (own, wanted, constant) {
            (_, Timestamp(..), Some(constant)) if own.is_numeric() || own.is_string() => {
                check_not_a_date(&constant, || self.time_span(other))?;
                lit(ScalarValue::TimestampMicrosecond(
                    Some(time_of(&constant)?.0),
                    None,
                ))
            }
            (_, Date32 | Date64, Some(constant)) if own.is_numeric() => {
                let message = format!(
                    "a date is compared with the number {constant}; write a date as '2021-01-31'"
                );
                return Err(Error::invalid(message).into());
            }
            // The graph's own column stays bare, so that its index answers the comparison.
            (Timestamp(_, Some(_)), ..) | (Date32 | Date64, Timestamp(..), _) => {
                cast(value(), TIMESTAMP)
            }
            _ if is_length(own) && *own != DURATION => to_duration(value()),
            _ if own.is_string() && is_length(wanted) => to_duration(cast(value(), INTERVAL)),
            _ if is_equality && own.is_integer() && wanted.is_string() => {
                let text = other.as_literal().and_then(|value| value.try_as_str()?);
                if text.and_then(canonical_integer).is_some() {
                    return Ok(false);
                }
                cast(value(), wanted.clone())
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// The first and the last time of the tables that `times` comes from.
    fn time_span(&self, times: &Expr) -> Option<TimeSpan> {
        let (columns, mut spans) = (times.column_refs(), Vec::new());
        let mut unread = Vec::from_iter(&self.inputs);
        while let Some(plan) = unread.pop() {
            match plan {
                _ if !columns.iter().any(|it| plan.schema().has_column(it)) => {}
                LogicalPlan::Join(_) | LogicalPlan::Filter(_) => unread.extend(plan.inputs()),
                _ => drop(plan.apply(|node| {
                    if let LogicalPlan::TableScan(scan) = node {
                        spans.extend(
                            SourceTable::of(scan).and_then(|it| it.source(&[]).time_span()),
                        );
                    }
                    Ok(TreeNodeRecursion::Continue)
                })),
            }
        }
        let known = covering(spans).or_else(|| self.context.time_span());
        known.or(Some(DEFAULT_TIME_SPAN))
    }
}

/// The fields of `(a, b, ...)`.
fn row_fields(expr: &mut Expr) -> Option<&mut [Expr]> {
    match expr {
        Expr::ScalarFunction(call) if call.name() == "struct" => Some(&mut call.args),
        _ => None,
    }
}
