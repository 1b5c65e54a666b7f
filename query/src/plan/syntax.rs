//! Rewrites syntax that sqlparser parses and DataFusion cannot plan into equivalents that it can.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::error::Result as PlanResult;
use datafusion::functions_nested::expr_fn::array_element;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr,
};
use datafusion::logical_expr::{Expr as Planned, ExprSchemable, GetFieldAccess, cast};
use sqlparser::ast::{BinaryOperator, Expr, Interval, LimitClause, Query, UnaryOperator, Value};

use super::using;
use crate::parse::literal_text;
use crate::time::NEGATE;
use crate::{Error, Result};

/// `FETCH FIRST n ROWS ONLY`
pub fn fetch_as_limit(query: &mut Query) -> Result<()> {
    let Some(fetch) = query.fetch.take() else {
        return Ok(());
    };
    let refusal = |message: &str| Err(Error::invalid(message).about("fetch"));
    if fetch.with_ties {
        return refusal("WITH TIES is not supported; use QUALIFY rank() OVER (ORDER BY ...) <= n");
    }
    if fetch.percent {
        return refusal(
            "PERCENT is not supported; use QUALIFY cume_dist() OVER (ORDER BY ...) <= 0.1",
        );
    }
    let offset = match query.limit_clause.take() {
        None => None,
        Some(LimitClause::LimitOffset {
            limit: None,
            offset,
            ..
        }) => offset,
        Some(_) => return refusal("a query takes LIMIT or FETCH, but not both"),
    };
    query.limit_clause = Some(LimitClause::LimitOffset {
        limit: Some(fetch.quantity.unwrap_or_else(one)),
        offset,
        limit_by: Vec::new(),
    });
    Ok(())
}

/// `INTERVAL (n) DAY` becomes a product, and a unary minus an operator that we plan.
pub fn rewrite_operator(expr: &mut Expr) {
    let is_literal = |it: &Expr| literal_text(it).is_some() || matches!(it, Expr::Interval(_));
    match expr {
        Expr::Interval(interval)
            if interval.leading_field.is_some() && !is_literal(&interval.value) =>
        {
            let count = std::mem::replace(&mut *interval.value, one());
            *expr = binary(count, BinaryOperator::Multiply, expr.clone());
        }
        Expr::Interval(interval) => {
            if let Some(months) = in_months(interval) {
                *interval.value =
                    Expr::value(Value::SingleQuotedString(format!("{months} months")));
                interval.leading_field = None;
            }
        }
        Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr: operand,
        } if !is_literal(operand) => {
            let operand = std::mem::replace(&mut **operand, one());
            *expr = binary(operand, BinaryOperator::Custom(NEGATE.into()), one());
        }
        _ => {}
    }
}

/// The length of an interval whose unit is one that Arrow lacks.
fn in_months(interval: &Interval) -> Option<i64> {
    let unit = interval.leading_field.as_ref().map(ToString::to_string);
    let text = format!(
        "{} {}",
        literal_text(&interval.value)?,
        unit.unwrap_or_default()
    );
    let (count, unit) = text.trim().split_once(' ')?;
    let months = match unit.trim().to_lowercase().trim_end_matches('s') {
        "quarter" => 3,
        "millennium" | "millennia" => 12_000,
        _ => return None,
    };
    count.parse::<i64>().ok()?.checked_mul(months)
}

pub fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    let (left, right) = (Box::new(left), Box::new(right));
    Expr::BinaryOp { left, op, right }
}

fn one() -> Expr {
    Expr::value(Value::Number("1".into(), false))
}

/// Plans the operators that are not about time and that DataFusion lacks or gets wrong.
#[derive(Debug)]
pub struct SqlOperatorPlanner;

impl ExprPlanner for SqlOperatorPlanner {
    /// DataFusion plans `array_agg(x)[n]` as `nth_value(x, n)`, which ignores DISTINCT.
    fn plan_field_access(
        &self,
        access: RawFieldAccessExpr,
        _schema: &DFSchema,
    ) -> PlanResult<PlannerResult<RawFieldAccessExpr>> {
        Ok(match (&access.expr, &access.field_access) {
            (Planned::AggregateFunction(call), GetFieldAccess::ListIndex { key })
                if call.params.distinct =>
            {
                PlannerResult::Planned(array_element(access.expr.clone(), *key.clone()))
            }
            _ => PlannerResult::Original(access),
        })
    }

    fn plan_binary_op(
        &self,
        mut expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> PlanResult<PlannerResult<RawBinaryExpr>> {
        let has_type = |it: &Planned, test: fn(&DataType) -> bool| {
            it.get_type(schema).is_ok_and(|it| test(&it))
        };
        let is_unsigned = |it: &Planned| has_type(it, DataType::is_unsigned_integer);
        match &expr.op {
            BinaryOperator::Custom(name) if name == "||" => {
                if has_type(&expr.right, DataType::is_numeric)
                    && has_type(&expr.left, DataType::is_numeric)
                {
                    expr.left = cast(expr.left, DataType::Utf8);
                }
                expr.op = BinaryOperator::StringConcat;
            }
            BinaryOperator::Custom(name) if name == using::KEY => {
                return using::resolve(expr, schema).map(PlannerResult::Planned);
            }
            // row_number() and rank() are unsigned, and their difference may be negative.
            BinaryOperator::Minus if is_unsigned(&expr.right) && is_unsigned(&expr.left) => {
                (expr.left, expr.right) = (
                    cast(expr.left, DataType::Int64),
                    cast(expr.right, DataType::Int64),
                );
            }
            _ => {}
        }
        Ok(PlannerResult::Original(expr))
    }
}
