//! Look-ups by a table's first column, its *key*, through the index of each segment.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use tidegraph_core::Timestamp;

use super::{Selection, TableRows, TableSnapshot};
use crate::index::{CHUNK_ROWS, KeyIndex, TypedIndex, key_codes};
use crate::segment::SegmentReader;
use crate::{Error, PropertyType, Result, canonical_integer};

/// A key to look up: its code in the index, and its text if the code is only a hash.
type Key<'a> = (i64, Option<&'a str>);

impl TableSnapshot {
    /// For each of `ids`, the row that holds at the matching one of `times`, or a row of NULLs.
    ///
    /// If the table has a column `ts`, that is the id's latest row strictly before the time, and a
    /// row whose `ts` is NULL never holds. Otherwise a row holds at all times. Of several
    /// candidates, the one inserted last counts.
    ///
    /// `ids` may be integers or text, such as [`Snapshot::names`](crate::Snapshot::names) gives,
    /// whichever the key is. The text `007` is not the integer 7.
    pub fn as_of(&self, ids: &ArrayRef, times: &[Timestamp]) -> Result<TableRows> {
        self.schema().check_time_column()?;
        if ids.len() != times.len() {
            return Err(Error::Invalid("each id needs one time".into()));
        }
        let ids = self.as_keys(ids)?;
        let rows = keys(&ids)?.into_iter().zip(times).map(|(key, ts)| {
            let latest = |(ordinal, segment, index)| {
                let (time, position) = latest_before(segment, index, key?, *ts)?;
                Some((time, (ordinal, position)))
            };
            Some(self.indexes().filter_map(latest).max()?.1)
        });
        Ok(self.rows(Selection::Scattered(rows.collect())))
    }

    /// The rows whose key is one of `ids`, in order of insertion. Gives `None` if there may be more
    /// than `limit`, or if the key is a vector.
    pub fn find(&self, ids: &ArrayRef, limit: usize) -> Result<Option<Vec<TableRows>>> {
        if self.schema().columns[0].kind.data_type().is_nested() {
            return Ok(None);
        }
        let ids = self.as_keys(ids)?;
        let mut keys = Vec::from_iter(keys(&ids)?.into_iter().flatten());
        keys.sort_unstable();
        keys.dedup();
        let ranges = keys.into_iter().map(|(code, text)| (code..=code, text));
        Ok(self.find_codes(ranges, limit))
    }

    /// Likewise the rows whose key is in `range`, which counts days for a DATE and microseconds for
    /// a TIMESTAMP. Gives `None` too unless the key has one of those types or is a BIGINT.
    pub fn find_range(&self, range: RangeInclusive<i64>, limit: usize) -> Option<Vec<TableRows>> {
        use PropertyType::{BigInt, Date, Timestamp};
        let is_ordered = matches!(self.schema().columns[0].kind, BigInt | Date | Timestamp);
        is_ordered.then(|| self.find_codes([(range, None)].into_iter(), limit))?
    }

    fn find_codes<'a>(
        &self,
        ranges: impl Iterator<Item = (RangeInclusive<i64>, Option<&'a str>)>,
        limit: usize,
    ) -> Option<Vec<TableRows>> {
        let (mut entries, mut count) = (Vec::new(), 0);
        for (codes, text) in ranges {
            for (ordinal, segment, index) in self.indexes() {
                let found = index.entries(codes.clone());
                count += found.len();
                entries
                    .extend((!found.is_empty()).then_some((ordinal, segment, index, found, text)));
            }
            if count > limit {
                return None;
            }
        }
        let mut rows = Vec::with_capacity(count);
        for (ordinal, segment, index, found, text) in entries {
            let positions = index.positions.slice(found).iter().copied();
            let matching = positions.filter(|position| is_match(segment, *position, text));
            rows.extend(matching.map(|position| Some((ordinal, position))));
        }
        rows.sort_unstable();
        let batch = |rows: &[_]| self.rows(Selection::Scattered(rows.to_vec()));
        Some(rows.chunks(CHUNK_ROWS).map(batch).collect())
    }

    fn indexes(&self) -> impl Iterator<Item = (u32, &SegmentReader, &KeyIndex)> {
        let segments = (0..).zip(&self.relation().segments);
        segments.filter_map(|(ordinal, segment)| match &segment.index.lookup {
            TypedIndex::Keys(index) => Some((ordinal, segment, &**index)),
            TypedIndex::Edges(_) => None,
        })
    }

    /// `ids` in the type of the key. One that no key can equal becomes NULL.
    fn as_keys(&self, ids: &ArrayRef) -> Result<ArrayRef> {
        let key = &self.schema().columns[0];
        let (from, to) = (ids.data_type(), &key.kind.data_type());
        match key.kind {
            _ if from == to && !to.is_nested() => Ok(ids.clone()),
            PropertyType::BigInt if from.is_string() => {
                let texts = cast(ids, &DataType::Utf8View)?;
                let integers = texts
                    .as_string_view()
                    .iter()
                    .map(|id| canonical_integer(id?));
                Ok(Arc::new(Int64Array::from_iter(integers)))
            }
            PropertyType::BigInt | PropertyType::Text | PropertyType::Double
                if from.is_integer() || from.is_string() =>
            {
                Ok(cast(ids, to)?)
            }
            kind => Err(Error::Invalid(format!(
                "the table's first column, {}, is {kind}, and cannot be looked up by {from}",
                key.name
            ))),
        }
    }
}

/// Each of `ids`, which have the type of the key, unless it is NULL.
fn keys(ids: &ArrayRef) -> Result<Vec<Option<Key<'_>>>> {
    let text = |row| ids.as_string_opt::<i32>().map(|texts| texts.value(row));
    let codes = key_codes(ids)?;
    let keys = codes.iter().enumerate();
    Ok(keys.map(|(row, code)| Some((code?, text(row)))).collect())
}

/// The time and the position of the last row of `key` in one segment that is strictly before `end`.
fn latest_before(
    segment: &SegmentReader,
    index: &KeyIndex,
    (code, text): Key,
    end: Timestamp,
) -> Option<(i64, u32)> {
    let (mut entries, has_times) = (index.entries(code..=code), index.times.len() > 0);
    if has_times {
        entries.end = (index.times).partition_point(entries.clone(), |time| time < end.0);
    }
    let entry = entries.rfind(|entry| is_match(segment, index.positions.get(*entry), text))?;
    let time = if has_times { index.times.get(entry) } else { 0 };
    Some((time, index.positions.get(entry)))
}

/// Whether a row with the right code is live and has the right text. Keys are never patched.
fn is_match(segment: &SegmentReader, position: u32, text: Option<&str>) -> bool {
    let has_text = |text| {
        let chunk = segment
            .index
            .properties
            .chunk(position as usize / CHUNK_ROWS);
        chunk
            .column(0)
            .as_string::<i32>()
            .value(position as usize % CHUNK_ROWS)
            == text
    };
    segment.is_live(position) && text.is_none_or(has_text)
}
