//! Gives each name in an append its node id.

use arrow::array::{MAX_INLINE_VIEW_LEN, StringViewArray};
use hashbrown::HashMap;

use crate::rows::Names;
use crate::{Error, IdType, NodeId, Result, Side, Snapshot, plain_integer};

/// The names that an append has met, whether new or already in the graph.
pub(crate) struct Interner {
    existing: Snapshot,
    known: [Known; 2],
    next: NodeId,
    all_integers: bool,
}

/// The names of one side. An Arrow view holds a short name whole, so it serves as the key.
#[derive(Default)]
struct Known {
    short: HashMap<ShortName, NodeId>,
    long: HashMap<Box<str>, NodeId>,
}

/// An inline Arrow view, packed so that a table entry takes 20 bytes and not 32.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
struct ShortName(u128);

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

    /// The id of `ids[row]`. A new name is added to `new_names`.
    #[inline]
    pub fn intern(
        &mut self,
        namespace: Side,
        ids: &StringViewArray,
        row: usize,
        new_names: &mut Names,
    ) -> Result<NodeId> {
        let view = ids.views()[row];
        let is_short = view as u32 <= MAX_INLINE_VIEW_LEN;
        let known = &self.known[namespace as usize];
        let found = match is_short {
            true => known.short.get(&ShortName(view)),
            false => known.long.get(ids.value(row)),
        };
        if let Some(node) = found {
            return Ok(*node);
        }
        let node = self.first_meeting(namespace, ids.value(row), new_names)?;
        let known = &mut self.known[namespace as usize];
        match is_short {
            true => known.short.insert(ShortName(view), node),
            false => known.long.insert(ids.value(row).into(), node),
        };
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
