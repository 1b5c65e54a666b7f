//! Takes a few keys out of large JSON objects, without parsing the others.
//!
//! A general parser spends most of a Reddit dump on values that nobody reads. Of those, this checks
//! only that their quotes and brackets close. Any line that looks unusual goes to the full parser,
//! which also words the errors.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::AsArray;
use wide::u8x16;

use super::builder::{JsonBatchBuilder, cell_text, with_quoted_floats};
use super::colons;
use crate::file::views::{self, ViewColumn, rewritten_view, view};
use crate::raw_batch::RawColumn;
use crate::value::{TypeSource, text_at};

/// The most keys that can be wanted.
const MAX_KEYS: usize = u16::BITS as usize;
const HASH_BITS: u32 = 10;
/// About the number of rows in a chunk of a dump.
const USUAL_ROWS: usize = 4096;

/// The views of one row's values, and a bit for each that is a number.
type Row = ([Option<u128>; MAX_KEYS], u16);

pub struct Projection<'a> {
    names: &'a [&'a str],
    /// By [`suffix_hash`], a bit for each name that a key may be.
    candidates: [u16; 1 << HASH_BITS],
    columns: Vec<ViewColumn>,
    /// The values that had escapes, without them.
    rewritten: Vec<u8>,
    /// The colons of the current object.
    colons: Vec<u32>,
    /// For each row, a bit for each column whose value is a number.
    pub number_masks: Vec<u16>,
}

impl<'a> Projection<'a> {
    /// `names` are in lower case, and have at least two bytes.
    pub fn new(names: &'a [&'a str]) -> Self {
        let mut candidates = [0; 1 << HASH_BITS];
        for (index, name) in names.iter().enumerate() {
            let key = format!("\"{name}\"");
            let suffix = key.as_bytes().last_chunk().expect("a name has two bytes");
            candidates[suffix_hash(*suffix)] |= 1 << index;
        }
        let columns = names.iter().map(|_| ViewColumn::with_capacity(USUAL_ROWS));
        Self {
            names,
            candidates,
            columns: columns.collect(),
            rewritten: Vec::new(),
            colons: Vec::new(),
            number_masks: Vec::with_capacity(USUAL_ROWS),
        }
    }

    /// Adds all of `object`, which is a part of the chunk `text`, as a row, or none of it.
    pub fn push(&mut self, text: &[u8], object: &[u8]) -> Result<(), String> {
        let start = object.as_ptr().addr() - text.as_ptr().addr();
        let mut row = Row::default();
        if self
            .scan(text, start..start + object.len(), &mut row)
            .is_none()
        {
            row = self.parse(object)?;
        }
        self.number_masks.push(row.1);
        for (column, view) in self.columns.iter_mut().zip(&row.0) {
            column.push(*view);
        }
        Ok(())
    }

    /// The columns, which keep the chunk `text` that was given to [`push`](Self::push).
    #[allow(unsafe_code)]
    pub fn finish(self, text: Vec<u8>) -> impl Iterator<Item = RawColumn> {
        let buffers = views::buffers(text, self.rewritten);
        let columns = self.names.iter().zip(self.columns);
        columns.map(move |(name, column)| RawColumn {
            name: name.to_string(),
            // SAFETY: a view is of a `str` that was rewritten, or of a part of the chunk that
            // `value` found to be ASCII or UTF-8.
            values: Arc::new(unsafe { column.finish(buffers.clone()) }),
            type_source: TypeSource::JsonString,
        })
    }

    #[cold]
    fn parse(&mut self, object: &[u8]) -> Result<Row, String> {
        let (object, mut row) = (with_quoted_floats(object), Row::default());
        let mut builder = JsonBatchBuilder::new(Some(self.names));
        builder.push(&object, 0)?;
        for column in builder.finish(1) {
            let index = self.names.iter().position(|name| *name == column.name);
            let index = index.expect("the builder keeps only these names");
            row.0[index] = text_at(column.values.as_string_view(), 0).map(|it| self.rewrite(it));
            row.1 |= u16::from(column.type_source != TypeSource::JsonString) << index;
        }
        Ok(row)
    }

    fn rewrite(&mut self, value: &str) -> u128 {
        let start = self.rewritten.len();
        self.rewritten.extend_from_slice(value.as_bytes());
        rewritten_view(&self.rewritten, start)
    }

    /// Fills `row`, unless the object is unusual.
    fn scan(&mut self, text: &[u8], object: Range<usize>, row: &mut Row) -> Option<()> {
        let [b'{', inside @ .., b'}'] = &text[object.clone()] else {
            return None;
        };
        colons::find(inside, &mut self.colons)?;
        // The colons after keys that may be wanted are moved to the front without a branch.
        let (mut count, mut all_follow_keys) = (0, true);
        for index in 0..self.colons.len() {
            let colon = self.colons[index];
            let suffix = *text[..object.start + 1 + colon as usize].last_chunk()?;
            all_follow_keys &= suffix[3] == b'"';
            self.colons[count] = colon;
            count += usize::from(self.candidates[suffix_hash(suffix)] != 0);
        }
        all_follow_keys.then_some(())?;
        let mut found = 0u16;
        for candidate in 0..count {
            let colon = object.start + 1 + self.colons[candidate] as usize;
            if let Some(index) = self.find_name(&text[..colon]) {
                (found >> index & 1 == 0).then_some(())?;
                found |= 1 << index;
                self.value(text, colon + 1..object.end, index, row)?;
            }
        }
        Some(())
    }

    /// The index of the name that is the key with which `text` ends.
    #[inline(always)]
    fn find_name(&self, text: &[u8]) -> Option<usize> {
        let mut candidates = self.candidates[suffix_hash(*text.last_chunk()?)];
        let text = &text[..text.len() - 1];
        while candidates != 0 {
            let index = candidates.trailing_zeros() as usize;
            candidates &= candidates - 1;
            let name = self.names[index].as_bytes();
            let (before, key) = text.split_at(text.len().saturating_sub(name.len()));
            if matches!(before, [.., b'{' | b',' | b' ' | b'\t', b'"'])
                && (key == name || key.eq_ignore_ascii_case(name))
            {
                return Some(index);
            }
        }
        None
    }

    /// Reads the string, number or `null` with which `rest` of the object starts, if a comma or a
    /// brace follows it.
    #[inline(always)]
    fn value(
        &mut self,
        text: &[u8],
        rest: Range<usize>,
        index: usize,
        row: &mut Row,
    ) -> Option<()> {
        let json = text[rest.clone()].trim_ascii_start();
        let start = rest.end - json.len();
        let length = match json {
            [b'"', ..] => {
                let (length, is_plain) = string_length(&text[start..])?;
                let content = start + 1..start + length - 1;
                row.0[index] = Some(match is_plain {
                    true => view(text, content),
                    false => {
                        let json = str::from_utf8(json.get(..length)?).ok()?;
                        match cell_text(self.names[index], json).ok()?? {
                            Cow::Borrowed(_) => view(text, content),
                            Cow::Owned(unescaped) => self.rewrite(&unescaped),
                        }
                    }
                });
                length
            }
            [b'n', b'u', b'l', b'l', ..] => 4,
            [b'0'..=b'9' | b'-', digits @ ..] => {
                let length = 1 + digits
                    .iter()
                    .position(|it| !matches!(it, b'0'..=b'9' | b'.'))?;
                row.0[index] = Some(view(text, start..start + length));
                row.1 |= 1 << index;
                length
            }
            _ => return None,
        };
        matches!(json.get(length..)?.trim_ascii_start(), [b',' | b'}', ..]).then_some(())
    }
}

/// A hash of the last three bytes of a key in any letter case. `suffix` ends with the quote.
#[inline(always)]
fn suffix_hash(suffix: [u8; 4]) -> usize {
    let folded = u32::from_le_bytes(suffix) | 0x2020_2020;
    (folded.wrapping_mul(0x9e37_79b1) >> (u32::BITS - HASH_BITS)) as usize
}

/// The length with its quotes of the string that starts `text`, and whether it is ASCII with
/// no escapes.
#[inline(always)]
fn string_length(text: &[u8]) -> Option<(usize, bool)> {
    let (mut at, mut is_plain) = (1, true);
    loop {
        if let Some(part) = text.get(at..)?.first_chunk::<16>() {
            let bytes = u8x16::from(*part);
            let marks = bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'));
            // The mask of the bytes themselves has those that are not ASCII.
            let special = (marks | bytes).to_bitmask();
            if special == 0 {
                at += 16;
                continue;
            }
            at += special.trailing_zeros() as usize;
        }
        match *text.get(at)? {
            b'"' => return Some((at + 1, is_plain)),
            b'\\' => (at, is_plain) = (at + 2, false),
            byte => (at, is_plain) = (at + 1, is_plain && byte.is_ascii()),
        }
    }
}
