//! What pandas keeps in a Parquet file's metadata: its indexes, and columns of periods.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, Field, Schema};
use chrono::{NaiveDate, NaiveTime};
use serde::Deserialize;
use serde_json::Value;
use tidegraph_core::Span;

/// The column of an unnamed index, if there is one and it holds row numbers.
pub fn index_column(schema: &Schema) -> Option<&str> {
    let mut unnamed = schema
        .fields()
        .iter()
        .filter(|it| it.name().starts_with("__index_level_"));
    match (unnamed.next(), unnamed.next()) {
        (Some(only), None) if only.data_type().is_integer() => Some(only.name()),
        _ => None,
    }
}

/// A named index of evenly spaced integers, for which pandas stores no column.
#[derive(Clone, Deserialize)]
pub struct RangeIndex {
    name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// Other programs keep the metadata when they change the rows, so it must fit their number.
    pub fn find(schema: &Schema, rows: i64) -> Option<Self> {
        let pandas: Value = serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
        let index = Self::deserialize(&pandas["index_columns"][0]).ok()?;
        let length = index
            .stop
            .checked_sub(index.start)?
            .checked_sub(index.step.signum())?
            .checked_div(index.step)?;
        let is_stored = schema
            .fields()
            .iter()
            .any(|it| it.name().eq_ignore_ascii_case(&index.name));
        (length == rows - 1 && !is_stored).then_some(index)
    }

    pub fn field(&self) -> Field {
        Field::new(&self.name, DataType::Int64, true)
    }

    /// The values of so many `rows`, which follow `before` others.
    pub fn values(&self, before: u64, rows: usize) -> ArrayRef {
        let numbers = (before as i64..).take(rows);
        Arc::new(Int64Array::from_iter_values(
            numbers.map(|row| self.start.wrapping_add(row.wrapping_mul(self.step))),
        ))
    }
}

/// The unit of a column of periods, which pandas stores as their number since 1970.
#[derive(Clone, Copy)]
pub enum Period {
    Months(i64),
    /// Weeks from Monday to Sunday.
    Weeks,
    Fixed(Span),
}

impl Period {
    pub fn find(field: &Field) -> Result<Option<Self>, String> {
        if field.extension_type_name() != Some("pandas.period") {
            return Ok(None);
        }
        let metadata = serde_json::from_str(field.extension_type_metadata().unwrap_or_default());
        let metadata: Value = metadata.unwrap_or_default();
        let frequency = metadata["freq"].as_str().unwrap_or_default();
        Ok(Some(match frequency.trim_start_matches(char::is_numeric) {
            "Y-DEC" | "A-DEC" => Self::Months(12),
            "Q-DEC" => Self::Months(3),
            "M" => Self::Months(1),
            "W-SUN" => Self::Weeks,
            "D" => Self::Fixed(Span::DAY),
            "h" | "H" => Self::Fixed(Span::HOUR),
            "min" | "T" => Self::Fixed(Span::SECOND * 60),
            "s" | "S" => Self::Fixed(Span::SECOND),
            _ => {
                return Err(format!(
                    "column {} holds pandas periods of the frequency {}; write it as timestamps, with to_timestamp()",
                    field.name(),
                    crate::quoted(frequency)
                ));
            }
        }))
    }

    /// The microseconds since 1970 at which a period starts. pandas' NaT has none.
    pub fn start(self, ordinal: i64) -> Option<i64> {
        match self {
            Self::Months(length) => {
                let months = i32::try_from(ordinal.checked_mul(length)?).ok()?;
                let date = NaiveDate::from_ymd_opt(
                    1970 + months.div_euclid(12),
                    months.rem_euclid(12) as u32 + 1,
                    1,
                )?;
                Some(date.and_time(NaiveTime::MIN).and_utc().timestamp_micros())
            }
            // Week 1 starts on 29 December 1969.
            Self::Weeks => ordinal
                .checked_mul(7)?
                .checked_sub(10)?
                .checked_mul(Span::DAY.0),
            Self::Fixed(length) => ordinal.checked_mul(length.0),
        }
    }
}
