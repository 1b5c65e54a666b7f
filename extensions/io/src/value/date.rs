//! Dates and times of day, in the spellings that need no `time_format`.

use chrono::format::{Item, ParseErrorKind, Parsed};
use chrono::{FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};

use super::ParseError;

/// A local date and time, with its offset from UTC if the text has one.
pub(super) type ParsedDateTime = (NaiveDateTime, Option<FixedOffset>);

/// Which comes first in a date such as `03/04/2021`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    /// `31/01/2021`
    DayFirst,
    /// `01/31/2021`
    MonthFirst,
}

impl DateOrder {
    pub(super) fn opposite(self) -> Self {
        match self {
            Self::DayFirst => Self::MonthFirst,
            Self::MonthFirst => Self::DayFirst,
        }
    }

    /// `None` unless `text` starts with such a date, and then its order if only one is valid.
    pub(crate) fn of(text: &str) -> Option<Option<Self>> {
        let read = |order| Cursor(text.trim()).numeric_date(Some(order));
        match (read(Self::DayFirst)?, read(Self::MonthFirst)?) {
            (Ok(_), Err(_)) => Some(Some(Self::DayFirst)),
            (Err(_), Ok(_)) => Some(Some(Self::MonthFirst)),
            _ => may_have_unordered(text.as_bytes()).then_some(None),
        }
    }
}

impl std::fmt::Display for DateOrder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::DayFirst {
            "day"
        } else {
            "month"
        })
    }
}

/// Whether `text` has a year after a slash or a hyphen, as dates with an order do.
pub fn may_have_unordered(text: &[u8]) -> bool {
    let is_year = |year: &[u8]| year.iter().all(u8::is_ascii_digit);
    memchr::memchr2_iter(b'/', b'-', text).any(|at| text.get(at + 1..at + 5).is_some_and(is_year))
}

/// Dates that a time of day may follow. `%B` also reads `Jan`.
const NAMED_MONTHS: [&str; 6] = [
    "%d %B %Y",
    "%d-%B-%Y",
    "%d/%B/%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %d %B %Y",
];
/// Twitter's times, C's, and ISO 8601 without separators.
const WHOLE_FORMS: [&str; 4] = [
    "%a %b %d %H:%M:%S %z %Y",
    "%a %b %d %H:%M:%S %Y",
    "%Y%m%dT%H%M%S%.f%#z",
    "%Y%m%dT%H%M%S%.f",
];

pub(super) fn read(text: &str, order: Option<DateOrder>) -> Result<ParsedDateTime, ParseError> {
    let mut cursor = Cursor(text);
    if let Some(date) = cursor.numeric_date(order) {
        let (time, offset) = cursor.time_and_offset().ok_or(ParseError::NotTime)?;
        return Ok((date?.and_time(time), offset));
    }
    let named = |form: &&str| {
        let (date, cursor) = NaiveDate::parse_and_remainder(text, form).ok()?;
        // `%Y` would take the 21 of `3 Jan 21` for a year of the first century.
        let year = text[..text.len() - cursor.len()].bytes().rev();
        let (time, offset) = Cursor(cursor).time_and_offset()?;
        (year.take_while(u8::is_ascii_digit).count() == 4).then(|| (date.and_time(time), offset))
    };
    let whole = |form: &&str| in_format(text, chrono::format::StrftimeItems::new(form));
    let parsed = NAMED_MONTHS.iter().find_map(named);
    parsed
        .or_else(|| WHOLE_FORMS.iter().find_map(whole))
        .ok_or(ParseError::NotTime)
}

/// Whether `text` is a date, in whichever order.
pub fn is_date(text: &str) -> bool {
    read(text, None) != Err(ParseError::NotTime)
}

/// `text` by a strftime format. What the format leaves out after the year is at its start.
pub(super) fn in_format<'a>(
    text: &str,
    format: impl Iterator<Item = impl std::borrow::Borrow<Item<'a>>>,
) -> Option<ParsedDateTime> {
    let mut parsed = Parsed::new();
    if let Err(error) = chrono::format::parse(&mut parsed, text, format) {
        // A date may lack the time of day that the format has after it.
        let is_date = parsed.to_naive_date().is_ok() && parsed.hour_mod_12().is_none();
        let ends_with_date = text.ends_with(char::is_alphanumeric) && !text.contains(':');
        (error.kind() == ParseErrorKind::TooShort && is_date && ends_with_date).then_some(())?;
    }
    let mut offset = parsed.to_fixed_offset().ok();
    if parsed.timestamp().is_some() {
        offset = offset.or(FixedOffset::east_opt(0));
    } else {
        // Each of these fails, and changes nothing, where the text gave another value.
        if parsed.hour_mod_12().is_none() {
            let _ = parsed.set_hour(0);
        }
        let _ = parsed.set_minute(0);
        if parsed.to_naive_date().is_err() {
            let _ = (parsed.set_month(1), parsed.set_day(1));
        }
    }
    let seconds = offset.map_or(0, |offset| offset.local_minus_utc());
    Some((parsed.to_naive_datetime_with_offset(seconds).ok()?, offset))
}

/// The text that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn digits(&mut self) -> &'a str {
        let count = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let digits;
        (digits, self.0) = self.0.split_at(count);
        digits
    }

    /// A number of one or two digits.
    fn short_number(&mut self) -> Option<u32> {
        let digits = self.digits();
        digits.parse().ok().filter(|_| digits.len() <= 2)
    }

    fn skip(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(word));
        found.map(|(_, cursor)| self.0 = cursor).is_some()
    }

    fn skip_spaces(&mut self) {
        self.0 = self.0.trim_start();
    }

    /// Three numbers, with a four-digit year first or last.
    fn numeric_date(&mut self, order: Option<DateOrder>) -> Option<Result<NaiveDate, ParseError>> {
        let first = self.digits();
        let separator = ["-", "/", "."].into_iter().find(|mark| self.skip(mark))?;
        let middle = self.short_number()?;
        let last = self.skip(separator).then(|| self.digits())?;
        let date = |year: u32, month, day| NaiveDate::from_ymd_opt(year as i32, month, day);
        let lengths = (first.len(), last.len());
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        let date = match lengths {
            (4, 1..=2) => date(first, middle, last),
            // Only countries that put the day first write dates with points.
            (1..=2, 4) if separator == "." => date(last, middle, first),
            (1..=2, 4) => match (order, date(last, middle, first), date(last, first, middle)) {
                (Some(DateOrder::DayFirst), Some(date), _)
                | (Some(DateOrder::MonthFirst), _, Some(date)) => Some(date),
                (Some(order), Some(_), _) | (Some(order), _, Some(_)) => {
                    return Some(Err(ParseError::OtherOrder(order)));
                }
                (_, Some(one), Some(other)) if one != other => {
                    return Some(Err(ParseError::DayOrMonth));
                }
                (_, day_first, month_first) => day_first.or(month_first),
            },
            _ => None,
        };
        Some(date.ok_or(ParseError::NotTime))
    }

    /// Parses the rest of the text, after a date.
    fn time_and_offset(&mut self) -> Option<(NaiveTime, Option<FixedOffset>)> {
        if self.0.is_empty() {
            return Some((NaiveTime::MIN, None));
        }
        let _ = self.skip("T") || self.skip(",") || self.skip(":");
        self.skip_spaces();
        let time = self.time()?;
        self.skip_spaces();
        if self.0.is_empty() {
            return Some((time, None));
        }
        let offset = self.offset()?;
        self.0.is_empty().then_some((time, Some(offset)))
    }

    fn time(&mut self) -> Option<NaiveTime> {
        let mut hour = self.short_number()?;
        let minute = self.skip(":").then(|| self.short_number())??;
        let (mut second, mut micros) = (0, 0);
        if self.skip(":") {
            second = self.short_number()?;
            if self.skip(".") || self.skip(",") {
                let digits = self.digits().bytes().chain([b'0'; 6]).take(6);
                micros = digits.fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
            }
        }
        self.skip_spaces();
        let is_afternoon = self.skip("PM");
        if is_afternoon || self.skip("AM") {
            hour = (1..=12).contains(&hour).then_some(hour % 12)? + 12 * u32::from(is_afternoon);
        }
        if second == 60 {
            // chrono holds a leap second as a second 59 that lasts twice as long.
            (second, micros) = (59, micros + 1_000_000);
        }
        NaiveTime::from_hms_micro_opt(hour, minute, second, micros)
    }

    fn offset(&mut self) -> Option<FixedOffset> {
        if (self.skip("Z") || self.skip("UTC") || self.skip("GMT")) && self.0.is_empty() {
            return FixedOffset::east_opt(0);
        }
        let (_, sign) = [("-", -1), ("+", 1)]
            .into_iter()
            .find(|it| self.skip(it.0))?;
        let digits = self.digits();
        let number: u32 = digits.parse().ok()?;
        let (hours, minutes) = match digits.len() {
            4 => (number / 100, number % 100),
            1..=2 if self.skip(":") => (number, self.short_number()?),
            1..=2 => (number, 0),
            _ => return None,
        };
        FixedOffset::east_opt(sign * (hours * 3600 + minutes * 60) as i32).filter(|_| minutes < 60)
    }
}
