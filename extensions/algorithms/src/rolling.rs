//! The rolling windows of a time range.

use arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use arrow::datatypes::Date32Type;
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_storage::Snapshot;

use crate::error::{Result, bad_option};

/// 5 January 1970, from which weeks are counted.
const FIRST_MONDAY: Timestamp = Timestamp(4 * Span::DAY.0);
const MAX_YEARS: i64 = 10_000;

#[derive(Debug, Clone, Copy)]
enum Length {
    Fixed(Span),
    Months(i32),
}

impl Length {
    fn parse(option: &str, text: &str) -> Result<Self> {
        let length = match parse_interval_month_day_nano(text) {
            Ok(it) if it.months > 0 && it.days == 0 && it.nanoseconds == 0 && !is_number(text) => {
                Self::Months(it.months)
            }
            _ => Self::Fixed(text.parse().map_err(|error| bad_option(option, error))?),
        };
        match length.nominal() > Span::DAY * 366 * MAX_YEARS {
            true => Err(bad_option(option, format!("it is over {MAX_YEARS} years"))),
            false => Ok(length),
        }
    }

    /// With 30 days to a month.
    fn nominal(self) -> Span {
        match self {
            Self::Fixed(span) => span,
            Self::Months(months) => Span::DAY * 30 * months.into(),
        }
    }

    /// `time` plus `count` of these lengths.
    fn added(self, time: Timestamp, count: i32) -> Timestamp {
        match self {
            Self::Fixed(span) => time + span * count.into(),
            Self::Months(months) => {
                let day = time.0.div_euclid(Span::DAY.0) as i32;
                let moved = Date32Type::add_year_months_opt(day, months * count);
                time + Span::DAY * (moved.expect("the lengths are limited") - day).into()
            }
        }
    }

    /// The start of the step that holds `time`, as `date_trunc` has it.
    fn floor(self, time: Timestamp) -> Timestamp {
        match self {
            Self::Fixed(span) if span.0 % Span::WEEK.0 == 0 => {
                FIRST_MONDAY + (Timestamp((time - FIRST_MONDAY).0).floor(span) - Timestamp(0))
            }
            Self::Fixed(span) => time.floor(span),
            Self::Months(months) => {
                // Steps are counted from the year 0, so that decades are round.
                let estimate = (time.0 as f64 / Span::DAY.0 as f64 * 12.0 / 365.2425) as i32;
                let latest = (estimate + 1970 * 12 + 2).div_euclid(months);
                let start = |step| Self::Months(1).added(Timestamp(0), step * months - 1970 * 12);
                let mut starts = (i32::MIN..=latest).rev().map(start);
                (starts.find(|start| *start <= time)).expect("the steps go back without end")
            }
        }
    }
}

/// Arrow reads a bare number as months, and we as seconds.
fn is_number(text: &str) -> bool {
    text.trim().parse::<f64>().is_ok()
}

/// Windows that end at each multiple of `every`, and reach back by `length`.
#[derive(Debug, Clone, Copy)]
pub struct Rolling {
    every: Length,
    length: Length,
}

impl Rolling {
    pub fn new(every: Option<&str>, window: Option<&str>) -> Result<Option<Self>> {
        let Some(every) = every else {
            let refusal = "it needs a step too, such as every => '1 day'";
            return window.map_or(Ok(None), |_| Err(bad_option("window", refusal)));
        };
        let every = Length::parse("every", every)?;
        let length = window.map_or(Ok(every), |text| Length::parse("window", text))?;
        match length.nominal() < every.nominal() {
            true => Err(bad_option("window", "it must be at least as long as every")),
            false => Ok(Some(Self { every, length })),
        }
    }

    /// The windows that have an edge of `range`, up to that of the range's last step. A gap in the
    /// edges is skipped in one move.
    pub fn windows(
        self,
        graph: Snapshot,
        range: TimeRange,
    ) -> impl Iterator<Item = TimeRange> + Send {
        let first_since = move |time| {
            let found = graph.first_and_last(range.intersect(TimeRange::since(time)));
            found.map(|(first, _)| first)
        };
        let mut step_start = first_since(Timestamp::MIN).map(|first| self.every.floor(first));
        std::iter::from_fn(move || {
            loop {
                let end = self
                    .every
                    .added(step_start.filter(|it| *it < range.end)?, 1);
                let window = TimeRange::new(self.length.added(end, -1), end);
                let first = first_since(window.start)?;
                step_start = Some(end.max(self.every.floor(first)));
                if window.contains(first) {
                    return Some(window);
                }
            }
        })
    }
}
