//! The names (external ids) of a segment's new nodes, by internal id and by name.

use arrow::array::{ByteView, MAX_INLINE_VIEW_LEN, make_view};
use arrow::buffer::Buffer;
use arrow::datatypes::ToByteSlice;

use super::column::{Column, SectionReader};
use crate::block::Names;
use crate::{NodeId, Side, canonical_integer};

const EMPTY_SLOT: u32 = u32::MAX;

pub(crate) struct NameIndex {
    first: NodeId,
    /// Arrow string views. A long name's view points into `text`.
    views: Column<u128>,
    text: Column<u8>,
    /// Empty unless every name is a plain integer.
    integers: Column<i64>,
    sides: Column<u8>,
    /// An open-addressing hash table of indexes into `views`, at most half full.
    slots: Column<u32>,
}

pub(super) fn build(names: &Names) -> [Buffer; 5] {
    let (mut views, mut text, mut sides) = (Vec::new(), Vec::<u8>::new(), Vec::new());
    let mut slots = vec![EMPTY_SLOT; (2 * names.len()).next_power_of_two()];
    for (index, (side, name)) in (0..).zip(names.iter()) {
        views.push(make_view(name.as_bytes(), 0, text.len() as u32));
        if name.len() > MAX_INLINE_VIEW_LEN as usize {
            text.extend(name.as_bytes());
        }
        sides.push(side as u8);
        let free = probes(name, slots.len()).find(|slot| slots[*slot] == EMPTY_SLOT);
        slots[free.expect("the table is at most half full")] = index;
    }
    let integers: Option<Vec<i64>> = names
        .iter()
        .map(|(_, name)| canonical_integer(name))
        .collect();
    let integers = integers.unwrap_or_default();
    [
        views.into(),
        text.into(),
        integers.into(),
        sides.into(),
        slots.into(),
    ]
}

/// The slots where `name` may be.
fn probes(name: &str, slots: usize) -> impl Iterator<Item = usize> {
    let start = (hash(name) >> 24) as usize;
    (start..start + slots).map(move |slot| slot & (slots - 1))
}

/// It is part of the file layout, so it must never vary.
pub(super) fn hash(name: &str) -> u64 {
    let mix = |hash: u64, word: &[u8]| {
        let mut bytes = [0; 8];
        bytes[..word.len()].copy_from_slice(word);
        let product = u128::from(hash ^ u64::from_le_bytes(bytes)) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    let hash = name.as_bytes().chunks(8).fold(name.len() as u64, mix);
    mix(hash, &[])
}

/// Whether the text that is inline in `view`, if any, is UTF-8.
fn is_inline_text_valid(view: &u128) -> bool {
    const HIGH_BITS: u128 = 0x8080_8080_8080_8080_8080_8080 << 32;
    let inline = || view.to_byte_slice()[4..].get(..*view as u32 as usize);
    view & HIGH_BITS == 0 || inline().is_none_or(|text| str::from_utf8(text).is_ok())
}

impl NameIndex {
    pub(super) fn new(first: NodeId, sections: &mut SectionReader) -> Self {
        let mut views = sections.take();
        views.is_valid = |views| views.iter().all(is_inline_text_valid);
        Self {
            first,
            views,
            text: sections.take(),
            integers: sections.take(),
            sides: sections.take(),
            slots: sections.take(),
        }
    }

    /// One past the last node that it names.
    #[inline]
    pub fn end(&self) -> u32 {
        self.first.0 + self.views.len() as u32
    }

    pub fn find(&self, side: Side, name: &str) -> Option<NodeId> {
        probes(name, self.slots.len())
            .map(|slot| self.slots.get(slot))
            .take_while(|index| *index != EMPTY_SLOT)
            .map(|index| NodeId(self.first.0 + index))
            .find(|node| self.bytes(*node) == name.as_bytes() && self.side(*node) == side)
    }

    /// The node's Arrow string view. Only a short name is inline in it.
    #[inline]
    pub fn view(&self, node: NodeId) -> &u128 {
        self.views.at(self.index(node))
    }

    #[inline]
    pub fn bytes(&self, node: NodeId) -> &[u8] {
        let index = self.index(node);
        let stored = self.views.slice(index..index + 1);
        let view = ByteView::from(stored[0]);
        let (offset, length) = (view.offset as usize, view.length as usize);
        match view.length <= MAX_INLINE_VIEW_LEN {
            true => &bytemuck::cast_slice(stored)[4..4 + length],
            false => self.text.slice(offset..offset + length),
        }
    }

    #[inline]
    pub fn integer(&self, node: NodeId) -> &i64 {
        self.integers.at(self.index(node))
    }

    pub fn side(&self, node: NodeId) -> Side {
        match self.sides.get(self.index(node)) {
            0 => Side::Src,
            _ => Side::Dst,
        }
    }

    #[inline]
    fn index(&self, node: NodeId) -> usize {
        (node.0 - self.first.0) as usize
    }
}
