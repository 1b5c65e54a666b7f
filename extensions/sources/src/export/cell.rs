//! The text of each value, which CSV and JSON then quote in their own ways.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type, TimestampMicrosecondType};
use arrow::json::writer::{EncoderOptions, NullableEncoder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, Datelike};
use tidegraph_storage::{Span, TIMESTAMP};

use crate::Result;
use crate::value::decoded;

/// What a value's text is to the format around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A user's own characters.
    Text,
    /// A number or a truth value.
    Bare,
    /// A list or a struct, as JSON.
    Json,
    /// A time or the like, which JSON has no type for.
    Spelled,
}

/// The columns of a batch, in the form that [`Cells`] borrows.
pub(super) fn columns(batch: &RecordBatch) -> Result<Vec<(FieldRef, ArrayRef)>> {
    let column = |values| {
        let values = decoded(values)?;
        Ok((
            Arc::new(Field::new("", values.data_type().clone(), true)),
            values,
        ))
    };
    batch.columns().iter().map(column).collect()
}

/// One column.
pub(super) struct Cells<'a> {
    pub kind: Kind,
    nulls: Option<NullBuffer>,
    values: Values<'a>,
    scratch: String,
    bytes: Vec<u8>,
}

enum Values<'a> {
    Strings(&'a StringArray),
    Views(&'a StringViewArray),
    Integers(&'a [i64]),
    Times(&'a [i64], Day),
    Nested(NullableEncoder<'a>),
    Other(ArrayFormatter<'a>),
}

impl<'a> Cells<'a> {
    pub fn new((field, array): &'a (FieldRef, ArrayRef)) -> Result<Self> {
        static JSON: LazyLock<EncoderOptions> =
            LazyLock::new(|| EncoderOptions::default().with_explicit_nulls(true));
        let other = || ArrayFormatter::try_new(array, &FormatOptions::new()).map(Values::Other);
        let (kind, values) = match array.data_type() {
            DataType::Utf8 => (Kind::Text, Values::Strings(array.as_string())),
            DataType::Utf8View => (Kind::Text, Values::Views(array.as_string_view())),
            DataType::LargeUtf8 => (Kind::Text, other()?),
            DataType::Int64 => (
                Kind::Bare,
                Values::Integers(array.as_primitive::<Int64Type>().values()),
            ),
            time if *time == TIMESTAMP => {
                let times = array.as_primitive::<TimestampMicrosecondType>();
                (Kind::Spelled, Values::Times(times.values(), Day::default()))
            }
            nested if nested.is_nested() => (
                Kind::Json,
                Values::Nested(make_encoder(field, array, &JSON)?),
            ),
            bare if bare.is_numeric() || *bare == DataType::Boolean => (Kind::Bare, other()?),
            _ => (Kind::Spelled, other()?),
        };
        let nulls = array.logical_nulls();
        Ok(Self {
            kind,
            nulls,
            values,
            scratch: String::new(),
            bytes: Vec::new(),
        })
    }

    /// The UTF-8 text of a row's value, or `None` for NULL.
    #[inline]
    pub fn text(&mut self, row: usize) -> Result<Option<&[u8]>> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        let bytes = &mut self.bytes;
        bytes.clear();
        match &mut self.values {
            Values::Strings(texts) => return Ok(Some(texts.value(row).as_bytes())),
            Values::Views(texts) => return Ok(Some(texts.value(row).as_bytes())),
            Values::Other(formatter) => {
                self.scratch.clear();
                formatter.value(row).write(&mut self.scratch)?;
                return Ok(Some(self.scratch.as_bytes()));
            }
            Values::Integers(integers) => {
                serde_json::to_writer(&mut *bytes, &integers[row]).map_err(std::io::Error::from)?
            }
            Values::Times(times, day) => write_time(bytes, times[row], day)?,
            Values::Nested(encoder) => encoder.encode(row, bytes),
        }
        Ok(Some(bytes))
    }
}

/// The last day that was written, by its number since 1970, and its midnight as text.
type Day = Option<(i64, [u8; 26])>;

/// ISO 8601 as Arrow shows it, several times as fast.
fn write_time(out: &mut Vec<u8>, micros: i64, day: &mut Day) -> std::io::Result<()> {
    let (number, within) = (
        micros.div_euclid(Span::DAY.0),
        micros.rem_euclid(Span::DAY.0),
    );
    let mut text = match *day {
        Some((last, midnight)) if last == number => midnight,
        _ => {
            let Some(time) = DateTime::from_timestamp_micros(micros).map(|it| it.naive_utc())
            else {
                return write!(out, "{micros}");
            };
            let Ok(year @ ..=9999) = u32::try_from(time.year()) else {
                return write!(out, "{time:?}");
            };
            let mut midnight = *b"0000-00-00T00:00:00.000000";
            let date = [
                (0, year / 100),
                (2, year % 100),
                (5, time.month()),
                (8, time.day()),
            ];
            add_digits(&mut midnight, date);
            day.insert((number, midnight)).1
        }
    };
    let (seconds, fraction) = (
        (within / Span::SECOND.0) as u32,
        (within % Span::SECOND.0) as u32,
    );
    add_digits(
        &mut text,
        [
            (11, seconds / 3600),
            (14, seconds / 60 % 60),
            (17, seconds % 60),
        ],
    );
    if fraction == 0 {
        return out.write_all(&text[..19]);
    }
    add_digits(
        &mut text,
        [
            (20, fraction / 10_000),
            (22, fraction / 100 % 100),
            (24, fraction % 100),
        ],
    );
    out.write_all(&text[..if fraction % 1000 == 0 { 23 } else { 26 }])
}

/// Writes numbers under 100 over the two zeros at their places.
#[inline(always)]
fn add_digits<const N: usize>(text: &mut [u8; 26], pairs: [(usize, u32); N]) {
    for (at, pair) in pairs {
        text[at] += (pair / 10) as u8;
        text[at + 1] += (pair % 10) as u8;
    }
}
