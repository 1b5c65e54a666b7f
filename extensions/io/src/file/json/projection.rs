//! Takes a few keys out of large JSON objects, without parsing the others.
//!
//! As in the first stage of simdjson, 64 bytes at a time become bit masks of their quotes, colons
//! and brackets. Only the colons of the outer object are then visited. Of the other values, this
//! checks no more than that their quotes and brackets close. Any line that looks unusual goes to the
//! full parser, which also words the errors.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{AsArray, StringViewBuilder};
use memchr::memchr2;
use wide::u8x16;

use super::builder::{JsonBatchBuilder, cell_text, with_quoted_floats};
use crate::raw_batch::RawColumn;
use crate::value::{TypeSource, text_at};

const BLOCK_BYTES: usize = 64;
/// The most keys that can be wanted.
const MAX_KEYS: usize = u16::BITS as usize;

pub struct Projection<'a> {
    names: &'a [&'a str],
    /// By the hash of a key's last two bytes, a bit for each name that the key may be.
    candidates: [u16; 256],
    columns: Vec<StringViewBuilder>,
    /// For each row, a bit for each column whose value is a number.
    pub number_masks: Vec<u16>,
}

impl<'a> Projection<'a> {
    /// `names` are in lower case, and have at least two bytes.
    pub fn new(names: &'a [&'a str]) -> Self {
        let mut candidates = [0; 256];
        for (index, name) in names.iter().enumerate() {
            candidates[suffix_hash(name.as_bytes())] |= 1 << index;
        }
        let columns = names.iter().map(|_| StringViewBuilder::new()).collect();
        Self {
            names,
            candidates,
            columns,
            number_masks: Vec::new(),
        }
    }

    /// Adds all of `object` as a row, or none of it.
    pub fn push(&mut self, object: &[u8]) -> Result<(), String> {
        let mut texts = [const { None }; MAX_KEYS];
        let Some(numbers) = self.scan(object, &mut texts) else {
            return self.push_parsed(object);
        };
        self.number_masks.push(numbers);
        for (column, text) in self.columns.iter_mut().zip(texts) {
            column.append_option(text);
        }
        Ok(())
    }

    #[cold]
    fn push_parsed(&mut self, object: &[u8]) -> Result<(), String> {
        let (object, mut builder) = (
            with_quoted_floats(object),
            JsonBatchBuilder::new(Some(self.names)),
        );
        builder.push(&object, 0)?;
        let parsed = Vec::from_iter(builder.finish(1));
        let numbers = self.number_masks.push_mut(0);
        for (index, (column, name)) in self.columns.iter_mut().zip(self.names).enumerate() {
            let found = parsed.iter().find(|found| found.name == *name);
            *numbers |= u16::from(found.is_some_and(|it| it.type_source != TypeSource::JsonString))
                << index;
            column.append_option(found.and_then(|it| text_at(it.values.as_string_view(), 0)));
        }
        Ok(())
    }

    pub fn finish(self) -> impl Iterator<Item = RawColumn> {
        let columns = self.names.iter().zip(self.columns);
        columns.map(|(name, mut texts)| RawColumn {
            name: name.to_string(),
            values: Arc::new(texts.finish()),
            type_source: TypeSource::JsonString,
        })
    }

    /// Finds the text of each wanted key, and which are numbers, unless `object` is unusual.
    fn scan<'t>(
        &self,
        object: &'t [u8],
        texts: &mut [Option<Cow<'t, str>>; MAX_KEYS],
    ) -> Option<u16> {
        let [b'{', inside @ .., b'}'] = object else {
            return None;
        };
        let (blocks, rest) = inside.as_chunks::<BLOCK_BYTES>();
        let mut last = [b' '; BLOCK_BYTES];
        last[..rest.len()].copy_from_slice(rest);
        let (mut state, mut found, mut numbers) = (ScanState::default(), 0u16, 0);
        for (number, block) in blocks.iter().chain([&last]).enumerate() {
            let mut colons = state.outer_colons(block)?;
            while colons != 0 {
                let colon = 1 + number * BLOCK_BYTES + colons.trailing_zeros() as usize;
                colons &= colons - 1;
                let key = object[..colon].strip_suffix(b"\"")?;
                if let Some(index) = self.find_name(key) {
                    if found >> index & 1 == 1 {
                        return None;
                    }
                    found |= 1 << index;
                    let value = scalar(&object[colon + 1..])?;
                    numbers |= u16::from(!value.starts_with('"')) << index;
                    texts[index] = cell_text(self.names[index], value).ok()?;
                }
            }
        }
        (state.depth == 0 && state.in_string == 0).then_some(numbers)
    }

    /// The index of the name that is the key with which `text` ends.
    #[inline(always)]
    fn find_name(&self, text: &[u8]) -> Option<usize> {
        let mut candidates = self.candidates[suffix_hash(text)];
        while candidates != 0 {
            let index = candidates.trailing_zeros() as usize;
            candidates &= candidates - 1;
            let name = self.names[index].as_bytes();
            let (before, key) = text.split_at(text.len().saturating_sub(name.len()));
            if matches!(before, [.., b'{' | b',' | b' ' | b'\t', b'"'])
                && key.eq_ignore_ascii_case(name)
            {
                return Some(index);
            }
        }
        None
    }
}

/// A hash of the last two bytes, whatever their letter case.
#[inline(always)]
fn suffix_hash(key: &[u8]) -> usize {
    let [first, second] = key.last_chunk().unwrap_or(&[0; 2]).map(|byte| byte | 0x20);
    usize::from(first.wrapping_mul(29).wrapping_add(second))
}

/// The string, number or `null` with which `text` starts, if a comma or brace follows it.
#[inline]
fn scalar(text: &[u8]) -> Option<&str> {
    let text = text.trim_ascii_start();
    let mut end = 1;
    match text {
        [b'"', ..] => loop {
            end += memchr2(b'"', b'\\', text.get(end..)?)? + 1;
            if text[end - 1] == b'"' {
                break;
            }
            end += 1;
        },
        [b'n', b'u', b'l', b'l', ..] => end = 4,
        [b'0'..=b'9' | b'-', rest @ ..] => {
            end += rest
                .iter()
                .take_while(|byte| matches!(byte, b'0'..=b'9' | b'.'))
                .count();
        }
        _ => return None,
    }
    let is_whole = matches!(text[end..].trim_ascii_start(), [b',' | b'}', ..]);
    str::from_utf8(&text[..end]).ok().filter(|_| is_whole)
}

/// What one block hands on to the next.
#[derive(Default)]
struct ScanState {
    /// All ones inside a string, and otherwise zero.
    in_string: u64,
    /// One if the next byte follows a backslash that escapes it.
    is_escaped: u64,
    /// The brackets that are open inside the outer object.
    depth: u32,
}

impl ScanState {
    /// A bit for each colon of the outer object, unless a bracket closes that object.
    #[inline(always)]
    fn outer_colons(&mut self, block: &[u8; BLOCK_BYTES]) -> Option<u64> {
        let vectors: [u8x16; 4] =
            std::array::from_fn(|index| block.as_chunks::<16>().0[index].into());
        let quotes = mask(vectors, b'"') & !self.escaped(mask(vectors, b'\\'));
        let in_string = prefix_xor(quotes) ^ self.in_string;
        self.in_string = (in_string as i64 >> 63) as u64;
        // With this bit set, square brackets are braces.
        let folded = vectors.map(|bytes| bytes | u8x16::splat(0x20));
        let opening = mask(folded, b'{');
        let mut brackets = (opening | mask(folded, b'}')) & !in_string;
        let mut nested = if self.depth > 0 { u64::MAX } else { 0 };
        while brackets != 0 {
            let (bit, was_nested) = (brackets & brackets.wrapping_neg(), self.depth > 0);
            brackets ^= bit;
            self.depth = self
                .depth
                .checked_add_signed(if opening & bit != 0 { 1 } else { -1 })?;
            if was_nested != (self.depth > 0) {
                nested ^= bit.wrapping_neg();
            }
        }
        Some(mask(vectors, b':') & !in_string & !nested)
    }

    /// A bit for each byte that a backslash escapes.
    #[inline(always)]
    fn escaped(&mut self, mut backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.is_escaped);
        backslashes &= !escaped;
        while backslashes != 0 {
            let bit = backslashes & backslashes.wrapping_neg();
            escaped |= bit << 1;
            backslashes &= !(bit | bit << 1);
            self.is_escaped = bit >> 63;
        }
        escaped
    }
}

/// A bit for each byte that is `byte`.
#[inline(always)]
fn mask(vectors: [u8x16; 4], byte: u8) -> u64 {
    let masks = vectors.map(|bytes| u64::from(bytes.simd_eq(u8x16::splat(byte)).to_bitmask()));
    masks[0] | masks[1] << 16 | masks[2] << 32 | masks[3] << 48
}

/// Sets each bit to the parity of the bits up to it.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32]
        .iter()
        .fold(bits, |bits, shift| bits ^ bits << shift)
}
