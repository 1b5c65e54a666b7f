//! The text of each value, which CSV and JSON then quote in their own ways.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Field, FieldRef, Float64Type, Int64Type, TimestampMicrosecondType,
};
use arrow::json::writer::{EncoderOptions, NullableEncoder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, Datelike};
use tidegraph_core::Span;
use tidegraph_storage::TIMESTAMP;

use super::nested::NestedEncoders;
use crate::Result;
use crate::value::decoded;

/// How a value must be quoted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CellKind {
    /// A user's own characters.
    Text,
    /// A number or a truth value.
    Bare,
    /// A list or a struct, as JSON.
    Json,
    /// A time or the like, which JSON has no type for.
    Formatted,
}

/// The columns of a batch, in the form that [`ColumnFormatter`] borrows.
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

/// Formats the values of one column.
pub(super) struct ColumnFormatter<'a> {
    pub kind: CellKind,
    nulls: Option<NullBuffer>,
    values: TypedValues<'a>,
    scratch: String,
    bytes: Vec<u8>,
}

enum TypedValues<'a> {
    Strings(&'a StringArray),
    Views(&'a StringViewArray),
    Integers(&'a [i64]),
    Floats(&'a [f64], ArrayFormatter<'a>),
    Times(&'a [i64], Day),
    Nested(NullableEncoder<'a>),
    Other(ArrayFormatter<'a>),
}

impl<'a> ColumnFormatter<'a> {
    pub fn new((field, array): &'a (FieldRef, ArrayRef)) -> Result<Self> {
        static JSON: LazyLock<EncoderOptions> = LazyLock::new(|| {
            EncoderOptions::default()
                .with_explicit_nulls(true)
                .with_encoder_factory(Arc::new(NestedEncoders))
        });
        let formatter = || ArrayFormatter::try_new(array, &FormatOptions::new());
        let other = || formatter().map(TypedValues::Other);
        let (kind, values) = match array.data_type() {
            DataType::Utf8 => (CellKind::Text, TypedValues::Strings(array.as_string())),
            DataType::Utf8View => (CellKind::Text, TypedValues::Views(array.as_string_view())),
            DataType::LargeUtf8 => (CellKind::Text, other()?),
            DataType::Int64 => (
                CellKind::Bare,
                TypedValues::Integers(array.as_primitive::<Int64Type>().values()),
            ),
            DataType::Float64 => {
                let floats = array.as_primitive::<Float64Type>().values();
                (CellKind::Bare, TypedValues::Floats(floats, formatter()?))
            }
            time if *time == TIMESTAMP => {
                let times = array.as_primitive::<TimestampMicrosecondType>();
                (
                    CellKind::Formatted,
                    TypedValues::Times(times.values(), Day::default()),
                )
            }
            nested if nested.is_nested() => (
                CellKind::Json,
                TypedValues::Nested(make_encoder(field, array, &JSON)?),
            ),
            bare if bare.is_numeric() || *bare == DataType::Boolean => (CellKind::Bare, other()?),
            _ => (CellKind::Formatted, other()?),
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

    /// Adds a row's value to `out` if it is an ordinary number or time, in which no quote, space
    /// or usual delimiter occurs.
    #[inline(always)]
    pub fn write_plain(&mut self, row: usize, out: &mut Vec<u8>) -> Result<bool> {
        let is_null = self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        Ok(!is_null && self.values.write_plain(row, out)?)
    }

    /// The Arrow view of a row's text, if the column has views and the value is not NULL.
    #[inline]
    pub fn view(&self, row: usize) -> Option<u128> {
        match self.values {
            TypedValues::Views(texts) if texts.is_valid(row) => Some(texts.views()[row]),
            _ => None,
        }
    }

    /// The UTF-8 text of a row's value, or `None` for NULL.
    #[inline(always)]
    pub fn text(&mut self, row: usize) -> Result<Option<&[u8]>> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        let bytes = &mut self.bytes;
        bytes.clear();
        if self.values.write_plain(row, bytes)? {
            return Ok(Some(bytes));
        }
        match &mut self.values {
            TypedValues::Strings(texts) => return Ok(Some(texts.value(row).as_bytes())),
            TypedValues::Views(texts) => return Ok(Some(texts.value(row).as_bytes())),
            TypedValues::Other(formatter) | TypedValues::Floats(_, formatter) => {
                self.scratch.clear();
                formatter.value(row).write(&mut self.scratch)?;
                return Ok(Some(self.scratch.as_bytes()));
            }
            TypedValues::Nested(encoder) => encoder.encode(row, bytes),
            TypedValues::Integers(_) | TypedValues::Times(..) => {}
        }
        Ok(Some(bytes))
    }
}

impl TypedValues<'_> {
    #[inline(always)]
    fn write_plain(&mut self, row: usize, out: &mut Vec<u8>) -> std::io::Result<bool> {
        match self {
            Self::Integers(integers) => serde_json::to_writer(out, &integers[row])?,
            // With no exponent to spell, this writes what Arrow does, in half the time.
            Self::Floats(floats, _) if (1e-4..1e15).contains(&floats[row].abs()) => {
                serde_json::to_writer(out, &floats[row])?;
            }
            Self::Times(times, day) => write_time(out, times[row], day)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// The last day that was written, by its number since 1970, and its midnight as text.
type Day = Option<(i64, [u8; 26])>;

/// ISO 8601 as Arrow shows it, several times as fast.
fn write_time(out: &mut Vec<u8>, micros: i64, day: &mut Day) -> std::io::Result<()> {
    let number = micros.div_euclid(Span::DAY.0);
    let within = micros.rem_euclid(Span::DAY.0);
    let midnight = match day {
        Some((last, midnight)) if *last == number => midnight,
        _ => {
            let Some(time) = DateTime::from_timestamp_micros(micros).map(|it| it.naive_utc())
            else {
                return write!(out, "{micros}");
            };
            let Ok(year @ ..=9999) = u32::try_from(time.year()) else {
                return write!(out, "{time:?}");
            };
            let mut midnight = *b"0000-00-00T00:00:00.000000";
            set_digits(&mut midnight[..4], year);
            set_digits(&mut midnight[5..7], time.month());
            set_digits(&mut midnight[8..10], time.day());
            &mut day.insert((number, midnight)).1
        }
    };
    let start = out.len();
    out.extend_from_slice(midnight);
    let text: &mut [u8; 26] = out.last_chunk_mut().expect("it has just been added");
    let seconds = (within / Span::SECOND.0) as u32;
    set_digits(&mut text[11..13], seconds / 3600);
    set_digits(&mut text[14..16], seconds / 60 % 60);
    set_digits(&mut text[17..19], seconds % 60);
    let fraction = (within % Span::SECOND.0) as u32;
    if fraction == 0 {
        out.truncate(start + 19);
        return Ok(());
    }
    set_digits(&mut text[20..], fraction);
    out.truncate(
        start
            + if fraction.is_multiple_of(1000) {
                23
            } else {
                26
            },
    );
    Ok(())
}

/// Writes `number` over the zeros of `digits`.
#[inline(always)]
fn set_digits(digits: &mut [u8], mut number: u32) {
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
}
