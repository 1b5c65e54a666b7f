//! The types and operators of time, as they are first planned.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Datum, Scalar, make_array};
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, DurationMicrosecondType, Field, FieldRef, Float64Type, TimeUnit};
use arrow::error::ArrowError;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions::datetime::timezone;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawBinaryExpr, RawScalarExpr, TypePlanner,
};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, cast, lit};
use sqlparser::ast::{self, BinaryOperator, TimezoneInfo};
use tidegraph_storage::TIMESTAMP;

use super::lengths::{
    DURATION, durations, is_interval, is_length, strict_cast, to_duration, too_long,
};
use crate::kernel::{Kernel, KernelResult};

/// The binary operator that stands for a unary minus, for which DataFusion has no hook.
pub const NEGATE: &str = "(negate)";

/// Functions whose result has no zone in its type, but is known to be in UTC.
const UTC_FUNCTIONS: [&str; 3] = ["now", "to_timestamp", "from_unixtime"];

/// Their results are cast at once, as a correlated subquery keeps the types that it was planned with.
const MAY_GIVE_NANOSECONDS: [&str; 5] =
    ["now", "to_timestamp", "date_trunc", "date_bin", "coalesce"];

fn zoned() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))
}

#[derive(Debug)]
pub struct TimePlanner;

impl TypePlanner for TimePlanner {
    fn plan_type_field(&self, declared: &ast::DataType) -> Result<Option<FieldRef>> {
        use TimezoneInfo::{Tz, WithTimeZone};
        let data_type = match declared {
            ast::DataType::Timestamp(_, Tz | WithTimeZone) => zoned(),
            ast::DataType::Timestamp(None, _) | ast::DataType::Datetime(None) => TIMESTAMP,
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", data_type, true))))
    }
}

impl ExprPlanner for TimePlanner {
    fn plan_binary_op(
        &self,
        mut expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::{Custom, Divide, Minus, Multiply, Plus};
        if matches!(&expr.op, Custom(name) if name == NEGATE) {
            return Ok(PlannerResult::Planned(negated(expr.left, schema)));
        }
        if !matches!(expr.op, Plus | Minus | Multiply | Divide) {
            return Ok(PlannerResult::Original(expr));
        }
        // The right operand comes first: in a long chain it is the small one, and mostly a number.
        let Ok(right) = expr.right.get_type(schema) else {
            return Ok(PlannerResult::Original(expr));
        };
        if matches!(expr.op, Plus | Minus) && !right.is_temporal() {
            return Ok(PlannerResult::Original(expr));
        }
        if matches!(&expr.left, Expr::BinaryExpr(it) if matches!(it.op, Operator::Multiply | Operator::Divide))
            && right.is_numeric()
        {
            // That product would have been planned here if it were a length.
            return Ok(PlannerResult::Original(expr));
        }
        let Ok(left) = expr.left.get_type(schema) else {
            return Ok(PlannerResult::Original(expr));
        };
        let kernel = match expr.op {
            Multiply if is_length(&left) && right.is_numeric() => Kernel::Binary("*", multiply),
            Multiply if left.is_numeric() && is_length(&right) => Kernel::Binary("*", multiply),
            Divide if is_length(&left) && (right.is_numeric() || is_length(&right)) => {
                Kernel::Binary("/", divide)
            }
            Multiply | Divide => return Ok(PlannerResult::Original(expr)),
            _ => {
                widen_date(&mut expr.left, &left, &expr.right, &right);
                widen_date(&mut expr.right, &right, &expr.left, &left);
                return Ok(PlannerResult::Original(expr));
            }
        };
        Ok(PlannerResult::Planned(kernel.call([expr.left, expr.right])))
    }

    fn plan_scalar(
        &self,
        mut call: RawScalarExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawScalarExpr>> {
        if let ("abs", [length]) = (call.func.name(), &mut call.args[..])
            && length.get_type(schema).is_ok_and(|it| is_length(&it))
        {
            let micros = cast(to_duration(std::mem::take(length)), DataType::Int64);
            let length = cast(call.func.call(vec![micros]), DURATION);
            return Ok(PlannerResult::Planned(length));
        }
        if call.func.name() == "timezone" && call.args.len() == 2 {
            return Ok(PlannerResult::Planned(at_time_zone(call.args)));
        }
        if MAY_GIVE_NANOSECONDS.contains(&call.func.name()) {
            let planned = call.func.call(call.args.clone());
            if let Ok(DataType::Timestamp(TimeUnit::Nanosecond, zone)) = planned.get_type(schema) {
                let microseconds = DataType::Timestamp(TimeUnit::Microsecond, zone);
                return Ok(PlannerResult::Planned(cast(planned, microseconds)));
            }
        }
        Ok(PlannerResult::Original(call))
    }

    fn plan_at_time_zone(&self, args: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(at_time_zone(args)))
    }
}

/// The arguments are a zone and a time. DataFusion would go on computing in that zone.
fn at_time_zone(mut args: Vec<Expr>) -> Expr {
    let time = match &args[1] {
        Expr::Cast(cast) => &cast.expr,
        time => time,
    };
    if let Expr::ScalarFunction(call) = time
        && UTC_FUNCTIONS
            .iter()
            .any(|name| call.name().starts_with(name))
    {
        args[1] = cast(std::mem::take(&mut args[1]), zoned());
    }
    let in_utc = |times: &ArrayRef| match times.data_type() {
        DataType::Timestamp(_, Some(_)) => strict_cast(times, &zoned()),
        _ => strict_cast(times, &TIMESTAMP),
    };
    Kernel::Cast("in_utc", in_utc).call([timezone().call(args)])
}

/// Makes a timestamp of a date if `other` may have a time of day, which DataFusion would drop.
fn widen_date(date: &mut Expr, own: &DataType, other: &Expr, other_type: &DataType) {
    let is_whole_days = matches!(
        other.as_literal(),
        Some(ScalarValue::IntervalMonthDayNano(Some(interval))) if interval.nanoseconds == 0
    );
    let has_time = is_length(other_type) || matches!(other_type, DataType::Timestamp(..));
    if matches!(own, DataType::Date32 | DataType::Date64) && has_time && !is_whole_days {
        *date = cast(std::mem::take(date), TIMESTAMP);
    }
}

fn negated(operand: Expr, schema: &DFSchema) -> Expr {
    match operand.get_type(schema) {
        Ok(DataType::Duration(_)) => Kernel::Binary("*", multiply).call([lit(-1_i64), operand]),
        Ok(DataType::UInt64) => -cast(operand, DataType::Int64),
        _ => -operand,
    }
}

/// An operand, converted, and still a scalar if it was one.
fn converted(
    operand: &dyn Datum,
    convert: impl Fn(&ArrayRef) -> KernelResult,
) -> std::result::Result<Box<dyn Datum>, ArrowError> {
    let (values, is_scalar) = operand.get();
    let values = convert(&make_array(values.to_data()))?;
    Ok(match is_scalar {
        true => Box::new(Scalar::new(values)),
        false => Box::new(values),
    })
}

/// A number, or the microseconds of a length, in the type `to`.
fn as_number(
    operand: &dyn Datum,
    to: &DataType,
) -> std::result::Result<Box<dyn Datum>, ArrowError> {
    converted(operand, |values| match is_length(values.data_type()) {
        true => strict_cast(
            &strict_cast(&(Arc::new(durations(values)?) as _), &DataType::Int64)?,
            to,
        ),
        false => strict_cast(values, to),
    })
}

/// A length times a number, in either order.
fn multiply(left: &dyn Datum, right: &dyn Datum) -> KernelResult {
    if !is_length(left.get().0.data_type()) && is_length(right.get().0.data_type()) {
        return multiply(right, left);
    }
    let number = match right.get().0.data_type().is_integer() {
        true => DataType::Int64,
        false => DataType::Float64,
    };
    let factor = as_number(right, &number)?;
    match is_interval(left.get().0.data_type()) {
        true => numeric::mul(left, &*factor),
        false => rounded(&numeric::mul(&*as_number(left, &number)?, &*factor)?),
    }
}

/// A length divided by a number, or the ratio of two lengths.
fn divide(left: &dyn Datum, right: &dyn Datum) -> KernelResult {
    let divisor = as_number(right, &DataType::Float64)?;
    let ratio = || numeric::div(&*as_number(left, &DataType::Float64)?, &*divisor);
    if is_length(right.get().0.data_type()) {
        ratio()
    } else if is_interval(left.get().0.data_type()) {
        numeric::div(left, &*divisor)
    } else {
        rounded(&ratio()?)
    }
}

fn rounded(micros: &ArrayRef) -> KernelResult {
    let Some(micros) = micros.as_primitive_opt::<Float64Type>() else {
        return strict_cast(micros, &DURATION);
    };
    let round = |micros: f64| match micros.abs() < i64::MAX as f64 {
        true => Ok(micros.round() as i64),
        false => Err(too_long()),
    };
    Ok(Arc::new(
        micros.try_unary::<_, DurationMicrosecondType, _>(round)?,
    ))
}
