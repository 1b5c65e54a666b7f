//! Conversions between durations and intervals.
//!
//! Arrow compares intervals field by field, so that 25 hours are less than one day, and it casts a
//! duration to nanoseconds alone, which overflow after 292 years.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, DurationMicrosecondArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, Decimal256Type, DurationMicrosecondType, IntervalMonthDayNano,
    IntervalMonthDayNanoType, IntervalUnit, TimeUnit, i256,
};
use arrow::error::ArrowError;
use datafusion::logical_expr::Expr;
use tidegraph_core::Span;

use crate::kernel::{Kernel, KernelResult};

pub const DURATION: DataType = DataType::Duration(TimeUnit::Microsecond);
pub const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

const DAYS_PER_MONTH: i64 = 30;
const NANOS_PER_MICRO: i64 = 1000;

pub fn is_length(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Duration(_) | DataType::Interval(_))
}

pub fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_))
}

/// Any length as a duration in microseconds.
pub fn to_duration(length: Expr) -> Expr {
    Kernel::Unary("to_duration", |lengths| Ok(Arc::new(durations(lengths)?))).call([length])
}

/// A duration as whole days and a remainder.
pub fn to_interval(duration: Expr) -> Expr {
    let convert = |lengths: &ArrayRef| -> KernelResult {
        let intervals = durations(lengths)?;
        let intervals = intervals.try_unary::<_, IntervalMonthDayNanoType, _>(|micros| {
            interval(
                0,
                (micros / Span::DAY.0).into(),
                (micros % Span::DAY.0).into(),
            )
        })?;
        Ok(Arc::new(intervals))
    };
    Kernel::Unary("to_interval", convert).call([duration])
}

/// An interval as one number: its length, its months and its days, from the most significant
/// bits down. Such numbers sort by length, and their sum stands for the sum of the intervals.
pub fn encode(interval: Expr) -> Expr {
    let convert = |intervals: &ArrayRef| -> KernelResult {
        let intervals = strict_cast(intervals, &INTERVAL)?;
        let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
        let numbers = intervals.unary::<_, Decimal256Type>(|it| {
            let calendar = (i128::from(it.months) << 64) + i128::from(it.days);
            i256::from_parts(0, micros(it)) + i256::from_i128(calendar)
        });
        Ok(Arc::new(numbers.with_precision_and_scale(76, 0)?))
    };
    Kernel::Unary("encode_interval", convert).call([interval])
}

/// The inverse of [`encode`].
pub fn decode(number: Expr) -> Expr {
    let convert = |numbers: &ArrayRef| -> KernelResult {
        let numbers = strict_cast(numbers, &DataType::Decimal256(76, 0))?;
        let numbers = numbers.as_primitive::<Decimal256Type>();
        let intervals = numbers.try_unary::<_, IntervalMonthDayNanoType, _>(|number| {
            let calendar = number.as_i128();
            let (_, length) = (number - i256::from_i128(calendar)).to_parts();
            let days = i128::from(calendar as i64);
            let months = (calendar - days) >> 64;
            interval(months, days, length - calendar_micros(months, days))
        })?;
        Ok(Arc::new(intervals))
    };
    Kernel::Unary("decode_interval", convert).call([number])
}

pub fn durations(lengths: &ArrayRef) -> Result<DurationMicrosecondArray, ArrowError> {
    if !is_interval(lengths.data_type()) {
        return Ok(strict_cast(lengths, &DURATION)?.as_primitive().clone());
    }
    let intervals = strict_cast(lengths, &INTERVAL)?;
    let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
    intervals.try_unary::<_, DurationMicrosecondType, _>(|it| {
        i64::try_from(micros(it)).map_err(|_| too_long())
    })
}

pub fn strict_cast(values: &ArrayRef, to: &DataType) -> KernelResult {
    let options = CastOptions {
        safe: false,
        ..Default::default()
    };
    cast_with_options(values, to, &options)
}

fn micros(interval: IntervalMonthDayNano) -> i128 {
    let rest = i128::from(interval.nanoseconds / NANOS_PER_MICRO);
    calendar_micros(interval.months.into(), interval.days.into()) + rest
}

fn calendar_micros(months: i128, days: i128) -> i128 {
    (months * i128::from(DAYS_PER_MONTH) + days) * i128::from(Span::DAY.0)
}

/// Microseconds become days only if there are too many of them for an interval.
fn interval(months: i128, days: i128, micros: i128) -> Result<IntervalMonthDayNano, ArrowError> {
    let day = i128::from(Span::DAY.0);
    let exact = |days: i128, micros: i128| {
        let nanos = micros
            .checked_mul(NANOS_PER_MICRO.into())?
            .try_into()
            .ok()?;
        let (months, days) = (months.try_into().ok()?, days.try_into().ok()?);
        Some(IntervalMonthDayNano::new(months, days, nanos))
    };
    let interval = exact(days, micros).or_else(|| exact(days + micros / day, micros % day));
    interval.ok_or_else(too_long)
}

pub fn too_long() -> ArrowError {
    ArrowError::ArithmeticOverflow("a length of time is at most 292,000 years".into())
}
