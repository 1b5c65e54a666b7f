//! Detects numeric times that are years or dates, which as seconds would silently land in 1970.

use arrow::array::{Array, ArrayRef};
use chrono::NaiveDate;

use super::{ParseErrors, number, texts};
use crate::{Error, Result, quoted};

/// A way to write a date as a number: its name, its `time_format`, and a test of a number.
type DateForm = (&'static str, &'static str, fn(f64) -> bool);

const FORMS: [DateForm; 7] = [
    ("year", "%Y", |it| {
        it.fract() == 0.0 && (1001.0..=2100.0).contains(&it)
    }),
    ("date", "%Y%m%d", |it| {
        is_date(it, 1001, |it| (it / 10_000, it / 100 % 100, it % 100))
    }),
    ("date", "%d%m%Y", |it| {
        is_date(it, 1900, |it| {
            (it % 10_000, it / 10_000 % 100, it / 1_000_000)
        })
    }),
    ("date", "%m%d%Y", |it| {
        is_date(it, 1900, |it| {
            (it % 10_000, it / 1_000_000, it / 10_000 % 100)
        })
    }),
    ("month", "%Y%m", |it| {
        is_date(it, 1900, |it| (it / 100, it % 100, 1))
    }),
    ("date and hour", "%Y%m%d%H", |it| {
        it % 100.0 < 24.0
            && is_date(it, 1900, |it| {
                (it / 1_000_000, it / 10_000 % 100, it / 100 % 100)
            })
    }),
    // From 1982 to 2036.
    ("spreadsheet's day number", "spreadsheet", |it| {
        (30_000.0..50_000.0).contains(&it)
    }),
];

/// Whether the year, month and day that `split` finds in `number` are a date.
fn is_date(number: f64, min_year: u32, split: fn(u32) -> (u32, u32, u32)) -> bool {
    let (year, month, day) = split(number as u32);
    f64::from(number as u32) == number
        && (min_year..=2100).contains(&year)
        && NaiveDate::from_ymd_opt(year as i32, month, day).is_some()
}

/// The forms of date that all numbers in a column of times have had so far.
#[derive(Debug, Default)]
pub struct NumericTimes {
    /// A bit for each of [`FORMS`] that some number does not have.
    excluded: u8,
    /// The first number, after its location and column.
    first: Option<String>,
}

impl NumericTimes {
    const ALL_FORMS: u8 = (1 << FORMS.len()) - 1;

    /// `locate` gives the start of a message about a row.
    pub fn of(times: &ArrayRef, locate: impl Fn(usize) -> String) -> Result<Self> {
        /// Longer texts are written dates.
        const MAX_NUMBER_BYTES: u32 = 18;
        let mut found = Self::default();
        // The first number mostly excludes every form, so the others are converted only if not.
        let parts = [0..times.len().min(1), times.len().min(1)..times.len()];
        for rows in parts
            .into_iter()
            .filter(|_| !times.data_type().is_temporal())
        {
            let texts = texts(
                &times.slice(rows.start, rows.len()),
                &mut ParseErrors::new(),
            )?;
            for (row, _) in texts
                .lengths()
                .enumerate()
                .filter(|it| it.1 <= MAX_NUMBER_BYTES)
            {
                let text =
                    super::text_at(&texts, row).filter(|text| !text.contains(['-', '/', ':']));
                let Some(number) = text.and_then(|text| number::float(text, None).ok()) else {
                    continue;
                };
                for (index, (.., has_form)) in FORMS.iter().enumerate() {
                    found.excluded |= u8::from(!has_form(number)) << index;
                }
                if found.excluded == Self::ALL_FORMS {
                    return Ok(found);
                }
                let describe =
                    || format!("{}: {}", locate(rows.start + row), quoted(texts.value(row)));
                found.first.get_or_insert_with(describe);
            }
        }
        Ok(found)
    }

    pub fn merge(&mut self, later: Self) {
        self.excluded |= later.excluded;
        self.first = self.first.take().or(later.first);
    }

    /// Fails if all numbers have one form of date.
    pub fn check(&self) -> Result<()> {
        match (
            FORMS.get(self.excluded.trailing_ones() as usize),
            &self.first,
        ) {
            (Some((name, format, _)), Some(first)) => Err(Error::Invalid(format!(
                "{first} reads as a {name}, as does every number in the column; if that is meant, \
                 set time_format = '{format}', and for seconds since 1970, time_unit = 's'"
            ))),
            _ => Ok(()),
        }
    }
}
