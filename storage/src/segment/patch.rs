//! Updated values of one column, and splicing them into the stored ones.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{
    Array, ArrayRef, AsArray, MutableArrayData, RecordBatch, UInt32Array, make_array,
};
use arrow::compute::{concat, take};
use arrow::datatypes::UInt32Type;

use super::RankedSet;
use crate::block::{decode_properties, encode_properties, packed, padded, padded_bytes};
use crate::{Error, Result};

/// From this many keys on, a bitmap finds one faster than a search, and is worth its memory.
const MIN_KEYS_TO_RANK: usize = 1024;

/// New values for some positions of a segment.
pub(crate) struct Patch {
    /// The positions, strictly ascending.
    keys: Vec<u32>,
    /// The same, made at the first look-up in a large patch.
    ranked: OnceLock<RankedSet>,
    /// One for each key. Vectors are [`packed`].
    pub values: ArrayRef,
    /// The stored size.
    pub bytes: u64,
}

impl Patch {
    /// `keys` may come in any order. Where one is repeated, its last value counts.
    pub fn new(mut keys: Vec<u32>, values: &ArrayRef) -> Result<Self> {
        let mut values = packed(values)?;
        if !keys.is_sorted_by(|left, right| left < right) {
            let mut sorted = Vec::from_iter(keys.into_iter().zip(0u32..));
            sorted.sort();
            let last_of_each = sorted.chunk_by(|left, right| left.0 == right.0);
            let indexes: Vec<u32>;
            (keys, indexes) = last_of_each.map(|same| same[same.len() - 1]).unzip();
            values = take(&values, &UInt32Array::from(indexes), None)?;
        }
        let bytes = (size_of_val(&*keys) + padded_bytes(&values)?) as u64;
        Ok(Self {
            keys,
            ranked: OnceLock::new(),
            values,
            bytes,
        })
    }

    /// One patch with the effect of this one and then `later`.
    pub fn merged(&self, later: &Self) -> Result<Self> {
        let values = concat(&[&self.values, &later.values])?;
        Self::new([&*self.keys, &later.keys].concat(), &values)
    }

    pub fn rekeyed(&self, new_key: impl Fn(u32) -> u32) -> Result<Self> {
        Self::new(
            self.keys.iter().copied().map(new_key).collect(),
            &self.values,
        )
    }

    pub fn keys(&self) -> &[u32] {
        &self.keys
    }

    /// The index in `values` of the value for `key`.
    #[inline]
    pub fn index_of(&self, key: u32) -> Option<usize> {
        match self.keys.len() < MIN_KEYS_TO_RANK {
            true => self.keys.binary_search(&key).ok(),
            false => (self
                .ranked
                .get_or_init(|| RankedSet::new(self.keys.clone())))
            .index_of(key),
        }
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let keys: ArrayRef = Arc::new(UInt32Array::from(self.keys.clone()));
        let columns = [("position", keys), ("value", padded(&self.values)?)];
        encode_properties(&RecordBatch::try_from_iter(columns)?)
    }

    pub fn decode(bytes: Vec<u8>) -> Result<Self> {
        match decode_properties(bytes.into())?.columns() {
            [keys, values] if let Some(keys) = keys.as_primitive_opt::<UInt32Type>() => {
                Self::new(keys.values().to_vec(), values)
            }
            _ => Err(Error::damaged("a patch has other columns")),
        }
    }
}

/// Builds one array from ranges of others.
#[derive(Default)]
pub(super) struct Splice<'a> {
    sources: Vec<&'a ArrayRef>,
    /// Each is an index into `sources`, and a range of that array.
    ranges: Vec<(usize, Range<usize>)>,
    /// Scratch space: the key, the source and the index of each patched value in one range.
    patched: Vec<(u32, usize, usize)>,
}

impl<'a> Splice<'a> {
    /// Appends the values for `keys`. They come from the last of `patches` that has the key, and
    /// otherwise from `stored`, whose first value is that of `first_key`.
    pub fn push(
        &mut self,
        stored: &'a ArrayRef,
        first_key: u32,
        keys: Range<u32>,
        patches: impl Iterator<Item = &'a Patch>,
    ) {
        self.patched.clear();
        for patch in patches {
            let start = patch.keys.partition_point(|key| *key < keys.start);
            let inside = patch.keys[start..]
                .iter()
                .take_while(|key| **key < keys.end);
            for (index, key) in (start..).zip(inside) {
                let source = self.source(&patch.values);
                self.patched.push((*key, source, index));
            }
        }
        self.patched.sort_by_key(|(key, ..)| *key);
        let (stored, mut next) = (self.source(stored), keys.start);
        let offsets = |start, end| (start - first_key) as usize..(end - first_key) as usize;
        for same_key in self.patched.chunk_by(|left, right| left.0 == right.0) {
            let (key, source, index) = same_key[same_key.len() - 1];
            append(&mut self.ranges, stored, offsets(next, key));
            append(&mut self.ranges, source, index..index + 1);
            next = key + 1;
        }
        append(&mut self.ranges, stored, offsets(next, keys.end));
    }

    /// The values, of which there must be some. A single range is not copied.
    pub fn finish(self) -> Result<ArrayRef> {
        if let [(source, range)] = &self.ranges[..] {
            return Ok(self.sources[*source].slice(range.start, range.len()));
        }
        let sources = Vec::from_iter(self.sources.iter().map(|source| source.to_data()));
        let len = self.ranges.iter().map(|(_, range)| range.len()).sum();
        let mut values = MutableArrayData::new(sources.iter().collect(), false, len);
        for (source, range) in self.ranges {
            values.try_extend(source, range.start, range.end)?;
        }
        Ok(make_array(values.freeze()))
    }

    fn source(&mut self, array: &'a ArrayRef) -> usize {
        let known = self.sources.iter().rposition(|it| Arc::ptr_eq(it, array));
        known.unwrap_or_else(|| {
            self.sources.push(array);
            self.sources.len() - 1
        })
    }
}

fn append(ranges: &mut Vec<(usize, Range<usize>)>, source: usize, range: Range<usize>) {
    match ranges.last_mut() {
        _ if range.is_empty() => {}
        Some(last) if last.0 == source && last.1.end == range.start => last.1.end = range.end,
        _ => ranges.push((source, range)),
    }
}
