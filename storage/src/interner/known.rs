//! The table in which an append finds the names that it has met.
//!
//! Looking up names is most of the work of an append, and most of that is waiting for memory. So a
//! slot holds all that a short name needs, and the slots of many names can be loaded at once.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow::array::{MAX_INLINE_VIEW_LEN, StringViewArray};
use foldhash::quality::RandomState;

use crate::NodeId;

const EMPTY: u128 = 0;
/// The top byte of a long name's slot. No UTF-8 text holds it, so no short name's slot does.
const LONG: u128 = 0xff << 120;
/// Where a long name's slot has its hash, and below that its place in `text`.
const HASH_SHIFT: u32 = 80;
const PLACE_BITS: u32 = 48;
/// Follows each long name in `text`, and is in none.
const TERMINATOR: u8 = 0xff;

/// A name, prepared for look-up.
#[derive(Clone, Copy)]
pub(super) struct Key {
    /// Its slot without the node, and for a long name without the place.
    bits: u128,
    hash: u64,
}

/// An open-addressing table, at most half full. The low 32 bits of a slot are a node. The rest are
/// a short name's bytes as in its Arrow view, or a long name's mark, hash and place.
pub(super) struct KnownNames {
    slots: Vec<u128>,
    filled: usize,
    /// The long names.
    text: Vec<u8>,
    hasher: RandomState,
}

impl Default for KnownNames {
    fn default() -> Self {
        Self {
            slots: vec![EMPTY; 16],
            filled: 0,
            text: Vec::new(),
            hasher: RandomState::default(),
        }
    }
}

impl KnownNames {
    /// Fills `keys` for some rows, and draws what finding them will read into the cache.
    pub fn prepare(&self, ids: &StringViewArray, rows: Range<usize>, keys: &mut Vec<Key>) {
        keys.clear();
        keys.extend(rows.map(|row| self.key(ids, row)));
        // No branch here depends on what is loaded, so the misses overlap.
        let slots = || keys.iter().map(|key| self.slots[self.home(key.hash)]);
        std::hint::black_box(slots().fold(0, |all, slot| all ^ slot as u32));
        if let Some(last) = self.text.len().checked_sub(1) {
            let starts = slots().map(|slot| self.text[place(slot).min(last)]);
            std::hint::black_box(starts.fold(0, |all, byte| all ^ byte));
        }
    }

    /// The node of the key's name, or else the slot that it would take.
    #[inline(always)]
    pub fn find<'a>(&self, key: Key, name: impl Fn() -> &'a str) -> Result<NodeId, usize> {
        let mut at = self.home(key.hash);
        loop {
            let slot = self.slots[at];
            let is_match = match key.bits < LONG {
                true => slot >> 32 == key.bits >> 32,
                false => slot >> HASH_SHIFT == key.bits >> HASH_SHIFT && self.holds(slot, name()),
            };
            match slot {
                _ if is_match => return Ok(NodeId(slot as u32)),
                EMPTY => return Err(at),
                _ => at = self.after(at),
            }
        }
    }

    /// Fills the slot `at`, which [`find`](Self::find) has just returned.
    pub fn insert(&mut self, at: usize, key: Key, name: &str, node: NodeId) {
        self.slots[at] = key.bits | u128::from(node.0);
        if key.bits >= LONG {
            self.slots[at] |= (self.text.len() as u128) << 32;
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
            let mut at = self.home(self.hash(slot));
            while self.slots[at] != EMPTY {
                at = self.after(at);
            }
            self.slots[at] = slot;
        }
    }

    #[inline(always)]
    fn key(&self, ids: &StringViewArray, row: usize) -> Key {
        let view = ids.views()[row];
        let (length, short) = (view as u32, view >> 32 << 32);
        // Without its length, a name that is empty or ends in NUL would be lost in the padding.
        let is_whole = 16 - short.leading_zeros() / 8 == 4 + length.min(MAX_INLINE_VIEW_LEN + 1);
        let bits = match is_whole {
            true => short,
            false => LONG | u128::from(self.hasher.hash_one(ids.value(row))) << HASH_SHIFT,
        };
        let hash = self.hash(bits);
        Key { bits, hash }
    }

    #[inline(always)]
    fn hash(&self, slot: u128) -> u64 {
        let shift = if slot < LONG { 32 } else { HASH_SHIFT };
        self.hasher.hash_one(slot >> shift)
    }

    /// The top bits of the hash, so that growing walks both tables in order.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (hash >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    #[inline(always)]
    fn after(&self, at: usize) -> usize {
        (at + 1) & (self.slots.len() - 1)
    }

    fn holds(&self, slot: u128, name: &str) -> bool {
        let rest = self.text[place(slot)..].strip_prefix(name.as_bytes());
        rest.is_some_and(|rest| rest.first() == Some(&TERMINATOR))
    }
}

#[inline(always)]
fn place(slot: u128) -> usize {
    (slot >> 32) as usize & ((1 << PLACE_BITS) - 1)
}
