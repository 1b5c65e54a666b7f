//! The time that a constant stands for.

use arrow::datatypes::DataType;
use chrono::{Months, NaiveDate, NaiveDateTime, TimeDelta};
use datafusion::common::ScalarValue;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::TIMESTAMP;

use crate::{Error, Result};

/// The first and the last of some times.
pub type TimeSpan = (Timestamp, Timestamp);

/// From 1971 to 2100: what is assumed of times whose span is unknown, such as a file's.
pub const DEFAULT_TIME_SPAN: TimeSpan = (
    Timestamp::from_seconds(31_536_000),
    Timestamp::from_seconds(4_102_444_800),
);

pub fn covering(spans: impl IntoIterator<Item = TimeSpan>) -> Option<TimeSpan> {
    let cover = |left: TimeSpan, right: TimeSpan| (left.0.min(right.0), left.1.max(right.1));
    spans.into_iter().reduce(cover)
}

/// A timestamp, a date, ISO 8601 text or seconds since 1970.
pub fn time_of(value: &ScalarValue) -> Result<Timestamp> {
    use DataType::{Date32, Date64};
    if matches!(value.data_type(), DataType::Timestamp(..) | Date32 | Date64)
        && let ScalarValue::TimestampMicrosecond(Some(micros), _) = value.cast_to(&TIMESTAMP)?
    {
        return Ok(Timestamp(micros));
    }
    let text = value.cast_to(&DataType::Utf8)?.to_string();
    let could_be_date =
        matches!(text.len(), 4 | 6 | 8) && text.bytes().all(|byte| byte.is_ascii_digit());
    if could_be_date && value.data_type().is_string() {
        return Err(Error::invalid(format!(
            "'{text}' could be a date or a number of seconds; write a date as '2021-01-31', and seconds without quotes"
        )));
    }
    Ok(text.parse()?)
}

/// Refuses a number of seconds that was more likely meant as a date or a year, such as 20210331.
///
/// `span` gives the first and the last of the times that the number is compared with. The number
/// is refused if, as seconds, it lies outside them, and as a date it lies inside them, or on
/// their other side and nearer.
pub fn check_not_a_date(
    value: &ScalarValue,
    span: impl FnOnce() -> Option<TimeSpan>,
) -> Result<()> {
    if !value.data_type().is_numeric() {
        return Ok(());
    }
    let text = value.to_string();
    let digits = text.strip_suffix(".0").unwrap_or(&text);
    let Some((date, (first, last))) = period_of(digits).and_then(|date| Some((date, span()?)))
    else {
        return Ok(());
    };
    let seconds = Timestamp::from_seconds(digits.parse().unwrap_or_default());
    // How far a period lies after the span. Before the span it is negative.
    let distance =
        |period: TimeRange| (period.start - last).0.max(0) + (period.end - first.next()).0.min(0);
    let (as_seconds, as_date) = (distance(TimeRange::at(seconds)), distance(date));
    if as_seconds.signum() == as_date.signum() || as_seconds.abs() <= as_date.abs() {
        return Ok(());
    }
    let date = date.start.to_string();
    let date = date.strip_suffix(" 00:00:00").unwrap_or(&date);
    Err(Error::invalid(format!(
        "{digits} looks like a date, but a number beside a time is seconds since 1970, which here is {seconds}; \
         write '{date}' for the date, or to_timestamp({digits}) for the seconds"
    )))
}

/// The year, month, day, hour, minute or second that 4 to 14 digits spell.
fn period_of(digits: &str) -> Option<TimeRange> {
    const FIRST_MOMENT: &str = "00000101000000";
    let whole = format!("{digits}{}", FIRST_MOMENT.get(digits.len()..)?);
    let field = |start: usize| whole.get(start..start + 2)?.parse().ok();
    let date = NaiveDate::from_ymd_opt(whole.get(..4)?.parse().ok()?, field(4)?, field(6)?)?;
    let start = date.and_hms_opt(field(8)?, field(10)?, field(12)?)?;
    let end = match digits.len() {
        4 => start + Months::new(12),
        6 => start + Months::new(1),
        8 => start + TimeDelta::days(1),
        10 => start + TimeDelta::hours(1),
        12 | 14 => start + TimeDelta::minutes(1),
        _ => return None,
    };
    let time = |time: NaiveDateTime| Timestamp(time.and_utc().timestamp_micros());
    Some(TimeRange::new(time(start), time(end)))
}
