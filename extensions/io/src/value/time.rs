//! Times, from numbers since the epoch, from text and from Arrow's own types.

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, AsArray, Date32Array, TimestampMicrosecondArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use chrono::format::{Item, StrftimeItems};
use chrono::{DateTime, Datelike, MappedLocalTime, TimeZone};
use serde::Deserialize;
use tidegraph_core::{Span, Timestamp};

pub use super::date::DateOrder;
use super::date::{self, ParsedDateTime};
use super::number::{self, DecimalSeparator};
use super::{
    ParseError, ParseErrors, decoded, is_absent_or_nan, read_each, require, strictly, texts,
};
use crate::{Error, Result};

/// Microseconds since the epoch, or why a value has none.
type Parsed = std::result::Result<i64, ParseError>;

/// How times are written.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TimeOptions {
    /// What a numeric time counts since 1970. Seconds by default.
    pub time_unit: Option<EpochUnit>,
    /// A strftime format, or `'spreadsheet'` for day numbers. By default, ISO 8601 and the like.
    pub time_format: Option<String>,
    /// The zone of times that have no offset, by name or as an offset. UTC by default.
    pub time_zone: Option<String>,
}

impl TimeOptions {
    /// Whether no option says what a numeric time counts.
    pub fn assumes_seconds(&self) -> bool {
        self.time_unit.is_none() && self.time_format.is_none()
    }
}

/// What a numeric time counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum EpochUnit {
    /// Seconds.
    #[default]
    #[serde(rename = "s", alias = "seconds", alias = "second", alias = "sec")]
    Seconds,
    /// Milliseconds.
    #[serde(rename = "ms", alias = "milliseconds")]
    Milliseconds,
    /// Microseconds.
    #[serde(rename = "us", alias = "microseconds")]
    Microseconds,
    /// Nanoseconds, which are floored to microseconds.
    #[serde(rename = "ns", alias = "nanoseconds")]
    Nanoseconds,
    /// Minutes.
    #[serde(rename = "min", alias = "minutes", alias = "minute", alias = "m")]
    Minutes,
    /// Hours.
    #[serde(rename = "h", alias = "hours", alias = "hour")]
    Hours,
    /// Days.
    #[serde(rename = "d", alias = "days", alias = "day")]
    Days,
}

impl EpochUnit {
    /// The length of the unit in nanoseconds, and its name.
    #[inline]
    fn nanos_and_name(self) -> (i64, &'static str) {
        match self {
            Self::Nanoseconds => (1, "nanoseconds"),
            Self::Microseconds => (1000, "microseconds"),
            Self::Milliseconds => (1_000_000, "milliseconds"),
            Self::Seconds => (1_000_000_000, "seconds"),
            Self::Minutes => (60_000_000_000, "minutes"),
            Self::Hours => (3_600_000_000_000, "hours"),
            Self::Days => (86_400_000_000_000, "days"),
        }
    }

    /// So many of this unit in microseconds, unless that overflows.
    #[inline]
    fn micros(self, count: i64) -> Option<i64> {
        match self {
            Self::Nanoseconds => Some(count.div_euclid(1000)),
            _ => count.checked_mul(self.nanos_and_name().0 / 1000),
        }
    }

    /// The same for a decimal number, which is rounded. Nanoseconds are floored.
    fn micros_of_decimal(self, count: &str) -> Option<i64> {
        const DIGITS: i8 = 15;
        const ONE: i128 = 10i128.pow(DIGITS as u32);
        let micros = match self {
            Self::Nanoseconds => number::scaled(count, 0)?.div_euclid(1000),
            _ => {
                let scaled = number::scaled(count, DIGITS)?
                    .checked_mul((self.nanos_and_name().0 / 1000).into())?;
                scaled.checked_add(scaled.signum() * ONE / 2)? / ONE
            }
        };
        micros.try_into().ok()
    }
}

/// Times of any Arrow type, by the rules of an import with no options. NULL stays NULL.
pub fn timestamps(times: &ArrayRef) -> Result<TimestampMicrosecondArray> {
    strictly(times, |times, errors| {
        TimeParser::default().column(times, errors)
    })
}

#[derive(Debug, Clone)]
enum TimeFormat {
    Strftime(Vec<Item<'static>>),
    /// Days since 30 December 1899, with the time of day as their fraction.
    Spreadsheet,
}

impl TimeFormat {
    fn new(format: &str) -> Result<Self> {
        // chrono passes over a zone's name, so only an offset beside it says what the time is.
        let specifiers = format.replace("%%", "");
        let offsets = ["%z", "%:z", "%::z", "%#z"];
        if specifiers.contains("%Z") && !offsets.iter().any(|offset| specifiers.contains(offset)) {
            let reason = "%Z cannot be read, as a name such as CST means several zones; use %z for an \
                       offset, or write the name itself and set time_zone";
            return Err(Error::option("time_format", reason));
        }
        match StrftimeItems::new(format).parse_to_owned() {
            Ok(items) if format.contains('%') => Ok(Self::Strftime(items)),
            _ if format.eq_ignore_ascii_case("spreadsheet") => Ok(Self::Spreadsheet),
            _ => {
                let reason =
                    format!("'{format}' is not a strftime format such as '%d/%m/%Y %H:%M:%S'");
                Err(Error::option("time_format", reason))
            }
        }
    }

    fn read(&self, text: &str, decimal: Option<DecimalSeparator>) -> Option<ParsedDateTime> {
        /// The day number of 1 January 1970.
        const EPOCH_DAY: f64 = 25_569.0;
        match self {
            Self::Strftime(items) => {
                // `%Y` would take the 21 of `3/1/21` for a year of the first century.
                let has_whole_year = |(time, _): &ParsedDateTime| {
                    time.year() >= 1000 || text.contains(&format!("{:04}", time.year()))
                };
                let read = |text: &str| date::in_format(text, items.iter()).filter(has_whole_year);
                // As a number, a date may have gained `.0` or lost its first zero.
                read(text).or_else(|| {
                    let number: u32 = text.trim_end_matches(".0").parse().ok()?;
                    read(&number.to_string()).or_else(|| read(&format!("{number:08}")))
                })
            }
            Self::Spreadsheet => {
                // Spreadsheets keep milliseconds; the digits beyond are a float's noise.
                let days = number::float(text, decimal)
                    .ok()
                    .filter(|days| days.is_finite())?;
                let millis = ((days - EPOCH_DAY) * 86_400_000.0).round();
                let time = DateTime::from_timestamp_millis(millis as i64)?;
                Some((time.naive_utc(), None))
            }
        }
    }
}

/// Reads times by the [`TimeOptions`].
#[derive(Debug, Clone, Default)]
pub struct TimeParser {
    unit: EpochUnit,
    format: Option<TimeFormat>,
    /// Whether ISO 8601 is accepted beside the format.
    also_iso: bool,
    zone: Option<Tz>,
    decimal: Option<DecimalSeparator>,
    /// Whether no option says what a number means.
    pub(crate) assumes_seconds: bool,
    /// The order that some date of the column has shown.
    pub date_order: Option<DateOrder>,
}

impl TimeParser {
    /// Checks the options.
    pub fn new(options: &TimeOptions, decimal: Option<DecimalSeparator>) -> Result<Self> {
        let zone = |zone: &String| {
            let reason =
                format!("'{zone}' is not a zone such as 'Europe/Paris', 'UTC' or '+05:30'");
            let parsed = zone.parse().or_else(|_| zone.to_uppercase().parse());
            parsed.map_err(|_| Error::option("time_zone", reason))
        };
        let format = options.time_format.as_deref().map(TimeFormat::new);
        Ok(Self {
            unit: options.time_unit.unwrap_or_default(),
            format: format.transpose()?,
            zone: options.time_zone.as_ref().map(zone).transpose()?,
            also_iso: false,
            assumes_seconds: options.assumes_seconds(),
            date_order: None,
            decimal,
        })
    }

    /// The parser for timestamp properties, which need not have the format of `ts`.
    pub fn for_properties(&self) -> Self {
        Self {
            also_iso: true,
            ..self.clone()
        }
    }

    pub(super) fn with_date_order(self, date_order: Option<DateOrder>) -> Self {
        Self { date_order, ..self }
    }

    /// Times that edges can have: none is missing, and none is outside the years of a graph.
    pub fn edge_times(
        &self,
        times: &ArrayRef,
        errors: &mut ParseErrors,
    ) -> Result<TimestampMicrosecondArray> {
        let times = self.column(times, errors)?;
        require(&times, errors);
        let rows = times.values().iter().enumerate();
        let outside = rows.filter(|(_, ts)| !Timestamp::STORABLE.contains(Timestamp(**ts)));
        errors.extend(outside.map(|(row, _)| (row, ParseError::OutOfYears)));
        Ok(times)
    }

    /// The days of times as they are written. A number is a date only by `time_format`, since
    /// `20210131` would otherwise be a second of 1970.
    pub fn dates(&self, times: &ArrayRef, errors: &mut ParseErrors) -> Result<Date32Array> {
        if self.format.is_none() && !times.data_type().is_temporal() {
            let texts = texts(times, errors)?;
            let is_number = |text: &str| number::float(text.trim(), None).is_ok_and(f64::is_finite);
            let numbers = (0..)
                .zip(&texts)
                .filter(|(_, text)| text.is_some_and(is_number));
            errors.extend(numbers.map(|(row, _)| (row, ParseError::NotDate)));
        }
        let in_utc = Self {
            zone: None,
            ..self.clone()
        };
        Ok((in_utc.column(times, errors)?).unary(|micros| micros.div_euclid(Span::DAY.0) as i32))
    }

    /// Converts a column of any type. NULL stays NULL.
    pub fn column(
        &self,
        times: &ArrayRef,
        errors: &mut ParseErrors,
    ) -> Result<TimestampMicrosecondArray> {
        let times = decoded(times)?;
        let mut counts = |read: &dyn Fn(i64) -> Parsed| -> Result<_> {
            let counts = cast(&times, &DataType::Int64)?;
            let counts = counts.as_primitive::<Int64Type>().iter();
            Ok(read_each(counts, errors, read))
        };
        match times.data_type() {
            DataType::Timestamp(unit, zone) => {
                let unit = match unit {
                    TimeUnit::Second => EpochUnit::Seconds,
                    TimeUnit::Millisecond => EpochUnit::Milliseconds,
                    TimeUnit::Microsecond => EpochUnit::Microseconds,
                    TimeUnit::Nanosecond => EpochUnit::Nanoseconds,
                };
                match zone {
                    Some(_) => counts(&|count| unit.micros(count).ok_or(ParseError::OutOfYears)),
                    None => counts(&|count| self.of_local(unit.micros(count))),
                }
            }
            DataType::Date32 => counts(&|days| self.of_local(EpochUnit::Days.micros(days))),
            DataType::Date64 => counts(&|millis| self.of_local(millis.checked_mul(1000))),
            DataType::Int64 | DataType::Int32 if self.format.is_none() => {
                counts(&|count| self.checked(self.unit.micros(count)))
            }
            nested if nested.is_nested() => Err(Error::Invalid(format!(
                "a time is a number, text or a timestamp, not {nested}"
            ))),
            _ => {
                // The text of a typed number has a point whatever the option says.
                let decimal = self.decimal.filter(|_| !times.data_type().is_numeric());
                let mut parser = self.clone();
                parser.decimal = decimal;
                let texts = texts(&times, errors)?;
                Ok(read_each(texts.iter(), errors, |text| parser.read(text)))
            }
        }
    }

    #[inline]
    fn read(&self, text: &str) -> Parsed {
        match text.parse() {
            Ok(count) if self.format.is_none() => self.checked(self.unit.micros(count)),
            _ => self.parse_text(text.trim()),
        }
    }

    fn parse_text(&self, text: &str) -> Parsed {
        if is_absent_or_nan(text) {
            return Err(ParseError::Missing);
        }
        if let Some(format) = &self.format {
            let parsed = format.read(text, self.decimal);
            let parsed = parsed.or_else(|| iso(text).filter(|_| self.also_iso));
            return self.of_parsed(parsed.ok_or(ParseError::NotInFormat)?);
        }
        if let Some(parsed) = iso(text) {
            return self.of_parsed(parsed);
        }
        match number::plain(text, self.decimal) {
            Ok(number) if number.contains(|it: char| it.is_ascii_digit()) => {
                self.checked(self.unit.micros_of_decimal(&number))
            }
            Ok(_) => Err(ParseError::NotTime),
            Err(ParseError::NotNumber) => self.of_parsed(date::read(text, self.date_order)?),
            Err(reason) => Err(reason),
        }
    }

    /// A number outside the years that a graph can store is reported as having the wrong unit.
    #[inline]
    fn checked(&self, micros: Option<i64>) -> Parsed {
        let storable = micros.filter(|micros| Timestamp::STORABLE.contains(Timestamp(*micros)));
        storable.ok_or(ParseError::WrongUnit(self.unit.nanos_and_name().1))
    }

    fn of_local(&self, micros: Option<i64>) -> Parsed {
        let micros = micros.ok_or(ParseError::OutOfYears)?;
        if self.zone.is_none() {
            return Ok(micros);
        }
        let local = DateTime::from_timestamp_micros(micros).ok_or(ParseError::OutOfYears)?;
        self.of_parsed((local.naive_utc(), None))
    }

    fn of_parsed(&self, (local, offset): ParsedDateTime) -> Parsed {
        let as_utc = local.and_utc().timestamp_micros();
        match (offset, &self.zone) {
            (Some(offset), _) => Ok(as_utc - i64::from(offset.local_minus_utc()) * 1_000_000),
            (None, None) => Ok(as_utc),
            (None, Some(zone)) => match zone.from_local_datetime(&local) {
                MappedLocalTime::Single(time) => Ok(time.timestamp_micros()),
                MappedLocalTime::Ambiguous(..) => Err(ParseError::RepeatedHour),
                MappedLocalTime::None => Err(ParseError::SkippedHour),
            },
        }
    }
}

/// The time of a text that starts like `2021-01-31`.
pub(super) fn iso(text: &str) -> Option<ParsedDateTime> {
    let starts_so = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..]);
    starts_so.then(|| date::read(text, None).ok())?
}
