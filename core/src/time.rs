//! Points, lengths and ranges of time, in whole microseconds.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;

use arrow::compute::kernels::cast_utils::{
    IntervalParseConfig, IntervalUnit, parse_decimal, parse_interval_month_day_nano_config,
    string_to_datetime,
};
use arrow::datatypes::Decimal128Type;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Text that is no time, or no length of time.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TimeError(String);

/// Microseconds since 1970-01-01 00:00 UTC. Arithmetic saturates.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    bytemuck::Pod,
    bytemuck::Zeroable,
)]
#[repr(transparent)]
pub struct Timestamp(pub i64);

/// A length of time in microseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub i64);

/// The times from `start` up to, but without, `end`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TimeRange {
    /// The first time inside.
    pub start: Timestamp,
    /// The first time after.
    pub end: Timestamp,
}

impl Timestamp {
    /// Before every edge.
    pub const MIN: Self = Self(i64::MIN);
    /// After every edge.
    pub const MAX: Self = Self(i64::MAX);
    /// The times that an edge may have: the years 1 to 2200.
    pub const STORABLE: TimeRange = TimeRange::new(
        Self::from_seconds(-62_135_596_800),
        Self::from_seconds(7_289_654_400),
    );

    /// The time that many seconds after the epoch.
    pub const fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(Span::SECOND.0))
    }

    /// One microsecond later: the end of a range that includes `self`.
    pub const fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// The last multiple of `step` at or before `self`.
    pub const fn floor(self, step: Span) -> Self {
        Self(self.0.saturating_sub(self.0.rem_euclid(step.0)))
    }
}

impl Span {
    /// One second.
    pub const SECOND: Self = Self(1_000_000);
    /// One minute.
    pub const MINUTE: Self = Self(60 * Self::SECOND.0);
    /// One hour.
    pub const HOUR: Self = Self(60 * Self::MINUTE.0);
    /// 24 hours.
    pub const DAY: Self = Self(24 * Self::HOUR.0);
    /// Seven days.
    pub const WEEK: Self = Self(7 * Self::DAY.0);

    /// The length in seconds.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / Self::SECOND.0 as f64
    }

    /// The greatest length that divides both. Every length divides zero, so zero yields the other.
    pub fn gcd(self, other: Self) -> Self {
        let (mut larger, mut smaller) = (other.0.abs(), self.0.abs());
        while smaller != 0 {
            (larger, smaller) = (smaller, larger % smaller);
        }
        Self(larger)
    }
}

impl TimeRange {
    /// Every time.
    pub const ALL: Self = Self::new(Timestamp::MIN, Timestamp::MAX);

    /// The times from `start` up to, but without, `end`.
    pub const fn new(start: Timestamp, end: Timestamp) -> Self {
        Self { start, end }
    }

    /// The times strictly before `end`.
    pub const fn before(end: Timestamp) -> Self {
        Self::new(Timestamp::MIN, end)
    }

    /// The times at or after `start`.
    pub const fn since(start: Timestamp) -> Self {
        Self::new(start, Timestamp::MAX)
    }

    /// The one time `ts`.
    pub const fn at(ts: Timestamp) -> Self {
        Self::new(ts, ts.next())
    }

    /// Whether `ts` is inside.
    #[inline]
    pub fn contains(self, ts: Timestamp) -> bool {
        self.start <= ts && ts < self.end
    }

    /// Whether no time is inside.
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// The times inside both.
    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }
}

impl Add<Span> for Timestamp {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Timestamp {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Sub for Timestamp {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Mul<i64> for Span {
    type Output = Self;

    fn mul(self, times: i64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl FromStr for Timestamp {
    type Err = TimeError;

    /// Reads ISO 8601, in UTC unless it has an offset, or seconds since the epoch.
    fn from_str(text: &str) -> Result<Self, TimeError> {
        let text = text.trim();
        if let Ok(time) = string_to_datetime(&Utc, text) {
            return Ok(Self(time.timestamp_micros()));
        }
        let micros = parse_decimal::<Decimal128Type>(text, 38, 6).ok();
        let time = micros.and_then(|micros| micros.try_into().ok()).map(Self);
        // A larger number is more likely to count milliseconds.
        let end_of_9999 = Self::from_seconds(253_402_300_800);
        time.filter(|time| TimeRange::new(Self::STORABLE.start, end_of_9999).contains(*time))
            .ok_or_else(|| {
                TimeError(format!(
                    "'{text}' is not a time; write '2021-01-31', '2021-01-31 09:30:00' or seconds since 1970"
                ))
            })
    }
}

impl FromStr for Span {
    type Err = TimeError;

    /// Reads a positive length such as `5 minutes` or `1 day 12 hours`. A bare number is seconds.
    fn from_str(text: &str) -> Result<Self, TimeError> {
        let invalid = |why: &str| TimeError(format!("'{text}' {why}"));
        let config = IntervalParseConfig::new(IntervalUnit::Second);
        let interval = parse_interval_month_day_nano_config(text.trim(), config).map_err(|_| {
            invalid("is not a length of time; write '30 seconds', '5 minutes' or '1 day'")
        })?;
        if interval.months != 0 {
            return Err(invalid("has no fixed length; write it in days or weeks"));
        }
        let days = Self::DAY * i64::from(interval.days);
        match days.0.saturating_add(interval.nanoseconds / 1000) {
            ..=0 => Err(invalid("must be at least one microsecond")),
            micros => Ok(Self(micros)),
        }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match DateTime::from_timestamp_micros(self.0) {
            Some(time) => time.naive_utc().fmt(f),
            None if self.0 < 0 => f.write_str("the beginning"),
            None => f.write_str("the end"),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            (Self::DAY, "day"),
            (Self::HOUR, "hour"),
            (Self::MINUTE, "minute"),
            (Self::SECOND, "second"),
            (Self(1000), "millisecond"),
        ];
        let whole = units.into_iter().find(|(unit, _)| self.0 % unit.0 == 0);
        let (unit, name) = whole.unwrap_or((Self(1), "microsecond"));
        match self.0 / unit.0 {
            1 => write!(f, "1 {name}"),
            count => write!(f, "{count} {name}s"),
        }
    }
}

impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} to {}", self.start, self.end)
    }
}

/// Text where people write or read it, as in options and JSON; the bare integer otherwise.
macro_rules! serde_as_text {
    ($type:ident) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                let text = self.to_string();
                // The ends of open ranges have no date, so they stay integers.
                match to.is_human_readable() && text.parse::<Self>().is_ok() {
                    true => to.serialize_str(&text),
                    false => to.serialize_i64(self.0),
                }
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if !from.is_human_readable() {
                    return i64::deserialize(from).map(Self);
                }
                match Representation::deserialize(from)? {
                    Representation::Micros(micros) => Ok(Self(micros)),
                    Representation::Text(text) => text.parse().map_err(serde::de::Error::custom),
                }
            }
        }
    };
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Representation {
    Micros(i64),
    Text(String),
}

serde_as_text!(Timestamp);
serde_as_text!(Span);
