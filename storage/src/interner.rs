//! Gives each name in an append its node id.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow::array::{MAX_INLINE_VIEW_LEN, StringViewArray};
use foldhash::quality::RandomState;
use hashbrown::HashMap;

use crate::rows::Names;
use crate::{Error, IdType, NodeId, Result, Side, Snapshot, plain_integer};

/// The edges whose names are looked up together. Their slots stay in cache until all are settled.
const BLOCK_EDGES: usize = 256;

/// The names that an append has met, whether new or already in the graph.
pub(crate) struct Interner {
    existing: Snapshot,
    known: [Known; 2],
    next: NodeId,
    all_integers: bool,
}

/// The names of one side.
#[derive(Default)]
struct Known {
    short: ShortNames,
    long: HashMap<Box<str>, NodeId>,
}

/// The bytes of a name that an Arrow view holds whole, with zeros in place of the view's length.
#[derive(Clone, Copy)]
struct ShortName(u128);

impl ShortName {
    /// `None` for a long name, and for one that its padding would hide: empty, or ending in NUL.
    #[inline]
    fn of(view: u128) -> Option<Self> {
        let (length, name) = (view as u32, view >> 32 << 32);
        let is_whole = 16 - name.leading_zeros() / 8 == 4 + length.min(MAX_INLINE_VIEW_LEN + 1);
        is_whole.then_some(Self(name))
    }
}

/// An open-addressing table, at most half full. A slot is a name with its node in the low bits,
/// so a look-up touches one cache line. A general hash map touches two, one after the other.
struct ShortNames {
    slots: Vec<u128>,
    filled: usize,
    hasher: RandomState,
}

impl Default for ShortNames {
    fn default() -> Self {
        Self {
            slots: vec![Self::EMPTY; 16],
            filled: 0,
            hasher: RandomState::default(),
        }
    }
}

impl ShortNames {
    const EMPTY: u128 = 0;

    /// The top bits of the hash, so that growing the table keeps the order of its names.
    #[inline]
    fn home(&self, name: u128) -> usize {
        (self.hasher.hash_one(name >> 32) >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    /// Starts to load the slots of `views`. Nothing here waits for a load, so the misses overlap.
    fn warm(&self, views: &[u128]) {
        let mut homes = [0; BLOCK_EDGES];
        for (home, view) in homes.iter_mut().zip(views) {
            *home = self.home(*view);
        }
        let slots = homes[..views.len()]
            .iter()
            .map(|home| self.slots[*home] as u32);
        std::hint::black_box(slots.fold(0, |all, slot| all ^ slot));
    }

    /// The name's node, or else the slot that it would take.
    #[inline]
    fn find(&self, ShortName(name): ShortName) -> std::result::Result<NodeId, usize> {
        let mut place = self.home(name);
        loop {
            match self.slots[place] {
                slot if slot >> 32 == name >> 32 => return Ok(NodeId(slot as u32)),
                Self::EMPTY => return Err(place),
                _ => place = (place + 1) & (self.slots.len() - 1),
            }
        }
    }

    fn insert(&mut self, place: usize, ShortName(name): ShortName, node: NodeId) {
        self.slots[place] = name | u128::from(node.0);
        self.filled += 1;
        if self.filled * 2 > self.slots.len() {
            let larger = vec![Self::EMPTY; self.slots.len() * 2];
            for slot in std::mem::replace(&mut self.slots, larger) {
                if slot != Self::EMPTY
                    && let Err(place) = self.find(ShortName(slot))
                {
                    self.slots[place] = slot;
                }
            }
        }
    }
}

impl Interner {
    pub fn new(existing: Snapshot) -> Self {
        Self {
            next: NodeId(existing.node_bound()),
            existing,
            known: Default::default(),
            all_integers: true,
        }
    }

    /// The type that fits every new name. With no name to go by, that is text.
    pub fn id_type(&self) -> IdType {
        match self.all_integers && self.next.0 > 0 {
            true => IdType::BigInt,
            false => IdType::Text,
        }
    }

    /// Adds the nodes at both ends of `rows` to `nodes`, and the new names to `new_names`.
    pub fn intern_edges(
        &mut self,
        [src, dst]: [&StringViewArray; 2],
        rows: Range<usize>,
        [src_nodes, dst_nodes]: [&mut Vec<NodeId>; 2],
        new_names: &mut Names,
    ) -> Result<()> {
        let receivers = self.existing.schema().namespace(Side::Dst);
        for start in rows.clone().step_by(BLOCK_EDGES) {
            let block = start..rows.end.min(start + BLOCK_EDGES);
            for (side, ids) in [(Side::Src, src), (receivers, dst)] {
                self.known[side as usize]
                    .short
                    .warm(&ids.views()[block.clone()]);
            }
            for row in block {
                src_nodes.push(self.intern(Side::Src, src, row, new_names)?);
                dst_nodes.push(self.intern(receivers, dst, row, new_names)?);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn intern(
        &mut self,
        side: Side,
        ids: &StringViewArray,
        row: usize,
        new_names: &mut Names,
    ) -> Result<NodeId> {
        let Some(name) = ShortName::of(ids.views()[row]) else {
            return self.intern_long(side, ids.value(row), new_names);
        };
        let place = match self.known[side as usize].short.find(name) {
            Ok(node) => return Ok(node),
            Err(place) => place,
        };
        let node = self.first_meeting(side, ids.value(row), new_names)?;
        self.known[side as usize].short.insert(place, name, node);
        Ok(node)
    }

    fn intern_long(&mut self, side: Side, name: &str, new_names: &mut Names) -> Result<NodeId> {
        if let Some(node) = self.known[side as usize].long.get(name) {
            return Ok(*node);
        }
        let node = self.first_meeting(side, name, new_names)?;
        self.known[side as usize].long.insert(name.into(), node);
        Ok(node)
    }

    fn first_meeting(&mut self, side: Side, name: &str, new_names: &mut Names) -> Result<NodeId> {
        if let Some(node) = self.existing.node(side, name) {
            return Ok(node);
        }
        if self.all_integers && plain_integer(name).is_none() {
            if self.existing.schema().ids == Some(IdType::BigInt) {
                return Err(Error::Invalid(format!(
                    "the ids of this graph are BIGINT, and '{name}' is not a plainly written integer"
                )));
            }
            self.all_integers = false;
        }
        if self.next == NodeId::UNSEEN {
            let most = NodeId::UNSEEN.0;
            return Err(Error::Invalid(format!(
                "a graph holds at most {most} nodes"
            )));
        }
        new_names.push(side, name);
        let node = self.next;
        self.next.0 += 1;
        Ok(node)
    }
}
