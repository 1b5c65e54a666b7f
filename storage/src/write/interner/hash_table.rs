//! The hash table from names to internal ids that an append fills.
//!
//! Looking up names is most of the work of an append, and most of that is cache misses. So a short
//! name is stored inline in its slot, and the slots of many names are prefetched together.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow::array::{MAX_INLINE_VIEW_LEN, StringViewArray};
use foldhash::quality::RandomState;

use crate::NodeId;

const EMPTY: u128 = 0;
/// The top byte of a long name's slot. No UTF-8 text holds it, so no short name's slot does.
const LONG: u128 = 0xff << 120;
/// The bit offset of the hash in a long name's slot. Below it is the name's offset in `text`.
const HASH_SHIFT: u32 = 80;
const OFFSET_BITS: u32 = 48;
/// Follows each long name in `text`. It is not valid in UTF-8.
const TERMINATOR: u8 = 0xff;

/// A name, prepared for look-up.
#[derive(Clone, Copy)]
pub(super) struct NameKey {
    /// Its slot without the node id, and for a long name without the text offset.
    bits: u128,
    hash: u64,
}

/// An open-addressing table, at most half full. The low 32 bits of a slot are a node id. The rest
/// are a short name's bytes as in its Arrow view, or a long name's marker, hash and text offset.
pub(super) struct NameTable {
    slots: Vec<u128>,
    filled: usize,
    /// The long names.
    text: Vec<u8>,
    hasher: RandomState,
}

impl Default for NameTable {
    fn default() -> Self {
        Self {
            slots: vec![EMPTY; 16],
            filled: 0,
            text: Vec::new(),
            hasher: RandomState::default(),
        }
    }
}

impl NameTable {
    /// Fills `keys` for some rows, and prefetches the memory that finding them will read.
    pub fn prepare(&self, ids: &StringViewArray, rows: Range<usize>, keys: &mut Vec<NameKey>) {
        keys.clear();
        keys.extend(rows.map(|row| self.key(ids, row)));
        // No branch here depends on what is loaded, so the misses overlap.
        let slots = || keys.iter().map(|key| self.slots[self.first_slot(key.hash)]);
        std::hint::black_box(slots().fold(0, |all, slot| all ^ slot as u32));
        if let Some(last) = self.text.len().checked_sub(1) {
            let starts = slots().map(|slot| self.text[text_offset(slot).min(last)]);
            std::hint::black_box(starts.fold(0, |all, byte| all ^ byte));
        }
    }

    /// The node with this name, or else the index of the free slot for it.
    #[inline(always)]
    pub fn find<'a>(&self, key: NameKey, name: impl Fn() -> &'a str) -> Result<NodeId, usize> {
        let mut index = self.first_slot(key.hash);
        loop {
            let slot = self.slots[index];
            let is_match = match key.bits < LONG {
                true => slot >> 32 == key.bits >> 32,
                false => {
                    slot >> HASH_SHIFT == key.bits >> HASH_SHIFT && self.has_name(slot, name())
                }
            };
            match slot {
                _ if is_match => return Ok(NodeId(slot as u32)),
                EMPTY => return Err(index),
                _ => index = self.next_slot(index),
            }
        }
    }

    /// Fills the slot `index`, which [`find`](Self::find) has just returned.
    pub fn insert(&mut self, index: usize, key: NameKey, name: &str, node: NodeId) {
        self.slots[index] = key.bits | u128::from(node.0);
        if key.bits >= LONG {
            self.slots[index] |= (self.text.len() as u128) << 32;
            self.text.extend(name.bytes().chain([TERMINATOR]));
        }
        self.filled += 1;
        if self.filled * 2 > self.slots.len() {
            self.grow();
        }
    }

    fn grow(&mut self) {
        let larger = vec![EMPTY; self.slots.len() * 2];
        let old = std::mem::replace(&mut self.slots, larger);
        for slot in old.into_iter().filter(|slot| *slot != EMPTY) {
            let mut index = self.first_slot(self.hash(slot));
            while self.slots[index] != EMPTY {
                index = self.next_slot(index);
            }
            self.slots[index] = slot;
        }
    }

    #[inline(always)]
    fn key(&self, ids: &StringViewArray, row: usize) -> NameKey {
        let view = ids.views()[row];
        let (length, short) = (view as u32, view >> 32 << 32);
        // Without its length, a name that is empty or ends in NUL would be lost in the padding.
        let is_inline = 16 - short.leading_zeros() / 8 == 4 + length.min(MAX_INLINE_VIEW_LEN + 1);
        let bits = match is_inline {
            true => short,
            false => LONG | u128::from(self.hasher.hash_one(ids.value(row))) << HASH_SHIFT,
        };
        let hash = self.hash(bits);
        NameKey { bits, hash }
    }

    #[inline(always)]
    fn hash(&self, slot: u128) -> u64 {
        let shift = if slot < LONG { 32 } else { HASH_SHIFT };
        self.hasher.hash_one(slot >> shift)
    }

    /// The top bits of the hash, so that growing walks both tables in order.
    #[inline(always)]
    fn first_slot(&self, hash: u64) -> usize {
        (hash >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    #[inline(always)]
    fn next_slot(&self, index: usize) -> usize {
        (index + 1) & (self.slots.len() - 1)
    }

    fn has_name(&self, slot: u128, name: &str) -> bool {
        let rest = self.text[text_offset(slot)..].strip_prefix(name.as_bytes());
        rest.is_some_and(|rest| rest.first() == Some(&TERMINATOR))
    }
}

#[inline(always)]
fn text_offset(slot: u128) -> usize {
    (slot >> 32) as usize & ((1 << OFFSET_BITS) - 1)
}
