//! Corrects the casts and calls that involve time, once DataFusion has made its casts explicit.
//!
//! DataFusion converts through nanoseconds, which reach only from 1677 to 2262, and reads a time
//! without a zone as local time beside one that has a zone.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Float64Type, TimeUnit, TimestampMicrosecondType};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions::core::expr_fn::nullif;
use datafusion::functions::datetime::to_timestamp_micros;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, ExprSchemable, Operator, TryCast, cast, lit, when,
};
use tidegraph_core::Span;
use tidegraph_storage::TIMESTAMP;

use super::lengths::{self, is_interval, strict_cast, too_long};
use super::truncate;
use crate::kernel::{Kernel, KernelResult};

pub fn has_nanoseconds(data_type: &DataType) -> bool {
    use TimeUnit::Nanosecond;
    matches!(
        data_type,
        DataType::Timestamp(Nanosecond, _) | DataType::Duration(Nanosecond)
    )
}

fn in_microseconds(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        other => other.clone(),
    }
}

/// Rewrites the top of `expr`. Its type may change from nanoseconds to microseconds.
pub fn normalize(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let better = match &expr {
        Expr::Cast(Cast { expr, field }) if field.data_type().is_temporal() => {
            normalize_cast(expr, field.data_type(), schema, cast)?
        }
        Expr::TryCast(TryCast { expr, field }) if field.data_type().is_temporal() => {
            let try_cast = datafusion::logical_expr::try_cast;
            normalize_cast(expr, field.data_type(), schema, try_cast)?
        }
        Expr::ScalarFunction(call) => normalize_call(call, schema)?,
        Expr::BinaryExpr(binary) => with_fixed_length(binary, schema)?,
        _ => None,
    };
    Ok(better.map_or(Transformed::no(expr), Transformed::yes))
}

fn normalize_cast(
    value: &Expr,
    to: &DataType,
    schema: &DFSchema,
    cast: fn(Expr, DataType) -> Expr,
) -> Result<Option<Expr>> {
    use DataType::{Duration, Interval, Timestamp};
    let (from, precise) = (value.get_type(schema)?, in_microseconds(to));
    let value = match (&from, &precise) {
        (Duration(_), Interval(_)) => lengths::to_interval(value.clone()),
        (Interval(_), Duration(_)) => lengths::to_duration(value.clone()),
        (number, Timestamp(..)) if number.is_numeric() => from_seconds(value.clone()),
        (Timestamp(_, None), Timestamp(unit, Some(zone))) if &**zone != "+00:00" => {
            cast(value.clone(), Timestamp(*unit, Some("+00:00".into())))
        }
        _ if precise != *to => value.clone(),
        _ => return Ok(None),
    };
    Ok(Some(match value.get_type(schema)? == precise {
        true => value,
        false => cast(value, precise),
    }))
}

fn normalize_call(call: &ScalarFunction, schema: &DFSchema) -> Result<Option<Expr>> {
    let type_of = |index: usize| call.args[index].get_type(schema);
    let with = |args: Vec<Expr>| Some(call.func.call(args));
    let args = || call.args.clone();
    Ok(match (call.name(), &call.args[..]) {
        ("to_timestamp", [seconds]) if type_of(0)?.is_numeric() => {
            Some(from_seconds(seconds.clone()))
        }
        ("to_timestamp", _) => Some(to_timestamp_micros(&Default::default()).call(args())),
        ("date_trunc", _) => truncate::for_any_year(call),
        // With an origin in any other unit, the time itself would be cast to nanoseconds.
        ("date_bin", [step, time, origin]) => match type_of(1)? {
            DataType::Timestamp(_, zone) => {
                let nanoseconds = DataType::Timestamp(TimeUnit::Nanosecond, zone);
                with(vec![
                    step.clone(),
                    time.clone(),
                    cast(origin.clone(), nanoseconds),
                ])
            }
            _ => None,
        },
        // The hours of a duration are those beside its days, as they are in an interval.
        ("date_part", [part, length]) if matches!(type_of(1)?, DataType::Duration(_)) => {
            with(vec![part.clone(), lengths::to_interval(length.clone())])
        }
        ("greatest" | "least", [_, ..]) if is_interval(&type_of(0)?) => {
            with(args().into_iter().map(lengths::encode).collect()).map(lengths::decode)
        }
        ("nullif", [value, other]) if is_interval(&type_of(0)?) => {
            let [own, other] = [value, other].map(|it| lengths::to_duration(it.clone()));
            Some(when(nullif(own, other).is_not_null(), value.clone()).end()?)
        }
        _ => None,
    })
}

/// Adding a duration is integer arithmetic, and adding an interval goes through the calendar.
fn with_fixed_length(binary: &BinaryExpr, schema: &DFSchema) -> Result<Option<Expr>> {
    let Some(ScalarValue::IntervalMonthDayNano(Some(length))) = binary.right.as_literal() else {
        return Ok(None);
    };
    let applies = matches!(binary.op, Operator::Plus | Operator::Minus)
        && length.months == 0
        && binary.left.get_type(schema)? == TIMESTAMP;
    let micros = Span::DAY * length.days.into();
    let micros = micros.0.checked_add(length.nanoseconds / 1000);
    Ok(micros.filter(|_| applies).map(|micros| {
        let right = Box::new(lit(ScalarValue::DurationMicrosecond(Some(micros))));
        Expr::BinaryExpr(BinaryExpr::new(binary.left.clone(), binary.op, right))
    }))
}

/// The time that many seconds after 1970.
fn from_seconds(seconds: Expr) -> Expr {
    fn convert(seconds: &ArrayRef) -> KernelResult {
        if seconds.data_type().is_integer() {
            let second = arrow::array::Int64Array::new_scalar(Span::SECOND.0);
            let micros = numeric::mul(&strict_cast(seconds, &DataType::Int64)?, &second)?;
            return strict_cast(&micros, &TIMESTAMP);
        }
        let round = |seconds: f64| match seconds * Span::SECOND.0 as f64 {
            micros if micros.abs() < i64::MAX as f64 => Ok(micros.round() as i64),
            _ => Err(too_long()),
        };
        let seconds = strict_cast(seconds, &DataType::Float64)?;
        let seconds = seconds.as_primitive::<Float64Type>();
        Ok(Arc::new(
            seconds.try_unary::<_, TimestampMicrosecondType, _>(round)?,
        ))
    }
    Kernel::Unary("from_seconds", convert).call([seconds])
}
