//! Solves a join's inequality, such as `b.ts - a.ts < INTERVAL '1 hour'`, for one side's term.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};
use tidegraph_core::Span;

use crate::operators::orders_as_integer;
use crate::time::lengths::DURATION;

/// `time <= sum` or `time >= sum`, where `time` is of the build side and the sum of the probe side.
pub struct TimeBound {
    pub time: Expr,
    pub is_upper: bool,
    pub sum: Sum,
}

#[derive(Default)]
pub struct Sum {
    /// Each with its sign, 1 or -1.
    pub terms: Vec<(i8, Expr)>,
    pub constant: i128,
}

/// Whether `expr` reads at least one column, and only those of `schema`.
pub fn reads_only(expr: &Expr, schema: &DFSchema) -> bool {
    let columns = expr.column_refs();
    !columns.is_empty() && columns.iter().all(|it| schema.has_column(it))
}

/// The bounds that together mean the same as `condition`. `both` has the columns of the two sides.
pub fn time_bounds(condition: &Expr, build: &DFSchema, both: &DFSchema) -> Option<Vec<TimeBound>> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else {
        return None;
    };
    let (less, greater) = match op {
        Operator::Lt | Operator::LtEq => (left, right),
        Operator::Gt | Operator::GtEq => (right, left),
        _ => return None,
    };
    let data_type = less.get_type(both).ok().filter(orders_as_integer)?;
    if greater.get_type(both).ok()? != data_type {
        return None;
    }
    // `abs(x) < c` is `x < c AND -x < c`.
    let (less, signs): (_, &[i8]) = match absolute_value_of(less, both) {
        Some(operand) => (operand, &[1, -1]),
        None => (less, &[1]),
    };
    let solve = |sign: &i8| {
        let constant = matches!(op, Operator::Lt | Operator::Gt).into();
        let mut sum = Sum {
            constant,
            ..Sum::default()
        };
        sum.add(*sign, less, both);
        sum.add(-1, greater, both);
        sum.solve(build)
    };
    signs.iter().map(solve).collect()
}

impl Sum {
    fn add(&mut self, sign: i8, expr: &Expr, schema: &DFSchema) {
        let is_linear = |it: &Expr| {
            it.as_literal().and_then(fixed_length).is_some()
                || it.get_type(schema).is_ok_and(|it| counts_microseconds(&it))
        };
        if let Some(length) = expr.as_literal().and_then(fixed_length) {
            self.constant += i128::from(sign) * i128::from(length);
            return;
        }
        match unconverted(expr, schema) {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::Plus | Operator::Minus),
                right,
            }) if is_linear(expr) && is_linear(left) && is_linear(right) => {
                self.add(sign, left, schema);
                self.add(
                    if *op == Operator::Plus { sign } else { -sign },
                    right,
                    schema,
                );
            }
            term => self.terms.push((sign, term.clone())),
        }
    }

    /// Solves `self <= 0` for its one term of the build side.
    fn solve(self, build: &DFSchema) -> Option<TimeBound> {
        let reads_build =
            |(_, term): &(i8, Expr)| term.column_refs().iter().any(|it| build.has_column(it));
        let (of_build, mut terms): (Vec<_>, Vec<_>) = self.terms.into_iter().partition(reads_build);
        let [(sign, time)] = <[_; 1]>::try_from(of_build).ok()?;
        terms.iter_mut().for_each(|(other, _)| *other *= -sign);
        let constant = self.constant * i128::from(-sign);
        reads_only(&time, build).then_some(TimeBound {
            time,
            is_upper: sign > 0,
            sum: Sum { terms, constant },
        })
    }
}

/// `expr` without a conversion of a duration to a duration.
fn unconverted<'a>(expr: &'a Expr, schema: &DFSchema) -> &'a Expr {
    match argument_of("to_duration", expr) {
        Some(operand) if operand.get_type(schema).is_ok_and(|it| it == DURATION) => operand,
        _ => expr,
    }
}

/// The operand of the absolute value of a duration, which is planned as that of an integer.
fn absolute_value_of<'a>(expr: &'a Expr, schema: &DFSchema) -> Option<&'a Expr> {
    let Expr::Cast(to_duration) = unconverted(expr, schema) else {
        return None;
    };
    let Expr::Cast(to_integer) = argument_of("abs", &to_duration.expr)? else {
        return None;
    };
    let is_duration = |it: &Expr| it.get_type(schema).is_ok_and(|it| it == DURATION);
    let is_exact = *to_integer.field.data_type() == DataType::Int64;
    (is_duration(expr) && is_duration(&to_integer.expr) && is_exact).then_some(&to_integer.expr)
}

fn argument_of<'a>(function: &str, expr: &'a Expr) -> Option<&'a Expr> {
    match expr {
        Expr::ScalarFunction(call) if call.name() == function => call.args.first(),
        _ => None,
    }
}

/// The microseconds of a duration, or of an interval without months.
fn fixed_length(value: &ScalarValue) -> Option<i64> {
    match value {
        ScalarValue::DurationMicrosecond(micros) => *micros,
        ScalarValue::IntervalMonthDayNano(Some(interval))
            if interval.months == 0 && interval.nanoseconds % 1000 == 0 =>
        {
            let days = i64::from(interval.days).checked_mul(Span::DAY.0)?;
            days.checked_add(interval.nanoseconds / 1000)
        }
        _ => None,
    }
}

/// Whether adding a [`fixed_length`] to a value of this type adds to its integer.
fn counts_microseconds(data_type: &DataType) -> bool {
    use TimeUnit::Microsecond;
    matches!(
        data_type,
        DataType::Timestamp(Microsecond, None) | DataType::Duration(Microsecond)
    )
}
