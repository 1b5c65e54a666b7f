//! The index of a table's segment: its rows sorted by (key, time, position).
//!
//! The key is the first column. Each key has a 64-bit *code*. The codes of integers, dates and
//! times are their values, so they keep their order. That of a text is its hash, so a reader must
//! compare the texts too. Rows whose key is NULL or a vector are not indexed.

use std::ops::{Range, RangeInclusive};

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Float64Type, Int64Type};
use rayon::prelude::*;
use tidegraph_core::{Span, Timestamp};

use super::column::{Column, SectionReader};
use super::properties::PendingChunks;
use super::{IndexSections, IndexStats, names};
use crate::Result;
use crate::block::Properties;

pub(crate) struct KeyIndex {
    codes: Column<i64>,
    pub positions: Column<u32>,
    /// Empty if the table has no time column. A NULL is later than any time.
    pub times: Column<i64>,
}

pub(super) fn build(rows: &Properties, time_column: Option<usize>) -> Result<IndexSections> {
    let mut entries: Vec<(i64, i64, u32)> = Vec::with_capacity(rows.len());
    for (start, batch) in rows.slices(0..rows.len()) {
        let codes = key_codes(batch.column(0))?;
        let times = time_column.map(|column| micros(batch.column(column)));
        let times = times.transpose()?;
        let mut times = times.iter().flatten();
        for (position, code) in (start as u32..).zip(&codes) {
            let time = times.next().flatten().unwrap_or(Timestamp::MAX.0);
            entries.extend(code.map(|code| (code, time, position)));
        }
    }
    entries.par_sort_unstable();
    let codes = Vec::from_iter(entries.iter().map(|entry| entry.0));
    let positions = Vec::from_iter(entries.iter().map(|entry| entry.2));
    let times = time_column.map(|_| Vec::from_iter(entries.iter().map(|entry| entry.1)));
    let times = times.unwrap_or_default();
    Ok(IndexSections {
        stats: IndexStats::default(),
        columns: vec![codes.into(), positions.into(), times.into()],
        chunks: PendingChunks::new(rows, &(0..rows.len() as u32).collect())?,
    })
}

/// The code of each of `keys`, which have the type of a stored column.
pub(crate) fn key_codes(keys: &ArrayRef) -> Result<Int64Array> {
    Ok(match keys.data_type() {
        DataType::Utf8 => {
            let texts = keys.as_string::<i32>().iter();
            Int64Array::from_iter(texts.map(|text| Some(names::hash(text?) as i64)))
        }
        // Adding zero makes -0 and 0 one key.
        DataType::Float64 => {
            (keys.as_primitive::<Float64Type>()).unary(|key| (key + 0.0).to_bits() as i64)
        }
        DataType::Date32 => keys.as_primitive::<Date32Type>().unary(i64::from),
        vector if vector.is_nested() => Int64Array::new_null(keys.len()),
        _ => cast(keys, &DataType::Int64)?.as_primitive().clone(),
    })
}

/// A time column in microseconds. Numbers count seconds.
fn micros(times: &ArrayRef) -> Result<Int64Array> {
    Ok(match times.data_type() {
        DataType::Int64 => {
            (times.as_primitive::<Int64Type>()).unary(|seconds| (Span::SECOND * seconds).0)
        }
        DataType::Float64 => {
            let micros = |seconds: f64| (seconds * Span::SECOND.0 as f64).round() as i64;
            let times = times.as_primitive::<Float64Type>();
            times.unary_opt(|seconds| (!seconds.is_nan()).then(|| micros(seconds)))
        }
        DataType::Date32 => {
            (times.as_primitive::<Date32Type>()).unary(|days| (Span::DAY * days.into()).0)
        }
        _ => cast(times, &DataType::Int64)?.as_primitive().clone(),
    })
}

impl KeyIndex {
    pub(super) fn new(sections: &mut SectionReader) -> Self {
        Self {
            codes: sections.take(),
            positions: sections.take(),
            times: sections.take(),
        }
    }

    /// The entries whose code is in `codes`.
    pub fn entries(&self, codes: RangeInclusive<i64>) -> Range<usize> {
        let (all, (min, max)) = (self.codes.len(), codes.into_inner());
        if all == 0 || max < self.codes.get(0) || self.codes.get(all - 1) < min {
            return 0..0;
        }
        let start = self.codes.partition_point(0..all, |code| code < min);
        // Most keys have few rows, so the end is looked for nearby first.
        let near = all.min(start + 8);
        let end = match self.codes.partition_point(start..near, |code| code <= max) {
            end if end < near => end,
            _ => self.codes.partition_point(near..all, |code| code <= max),
        };
        start..end
    }
}
