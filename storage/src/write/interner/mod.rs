//! Gives each name in an append its internal node id.

mod hash_table;

use std::ops::Range;

use arrow::array::StringViewArray;

use self::hash_table::{NameKey, NameTable};
use crate::block::Names;
use crate::{Error, IdType, NodeId, Result, Side, Snapshot, canonical_integer};

/// How many edges' names are looked up together. Their slots stay in cache meanwhile.
const BLOCK_EDGES: usize = 256;

/// The names that an append has seen, whether new or already in the graph.
pub(crate) struct Interner {
    existing: Snapshot,
    /// By side.
    tables: [NameTable; 2],
    next: NodeId,
    all_integers: bool,
    /// Whether a name that is no integer is an error.
    pub needs_integers: bool,
}

impl Interner {
    pub fn new(existing: Snapshot) -> Self {
        Self {
            next: NodeId(existing.node_bound()),
            needs_integers: existing.schema().ids == Some(IdType::BigInt),
            existing,
            tables: Default::default(),
            all_integers: true,
        }
    }

    /// The graph that has the existing names.
    pub fn graph(&self) -> &Snapshot {
        &self.existing
    }

    /// The type that fits every new name. Without any name, that is text.
    pub fn id_type(&self) -> IdType {
        match self.all_integers && self.next.0 > 0 {
            true => IdType::BigInt,
            false => IdType::Text,
        }
    }

    /// Adds both endpoints of `rows` to the node columns, and the new names to `new_names`.
    pub fn intern_edges(
        &mut self,
        [src, dst]: [&StringViewArray; 2],
        rows: Range<usize>,
        [src_nodes, dst_nodes]: [&mut Vec<NodeId>; 2],
        new_names: &mut Names,
    ) -> Result<()> {
        let receivers = self.existing.schema().namespace(Side::Dst);
        let (mut src_keys, mut dst_keys) = (Vec::new(), Vec::new());
        for start in rows.clone().step_by(BLOCK_EDGES) {
            let block = start..rows.end.min(start + BLOCK_EDGES);
            self.tables[Side::Src as usize].prepare(src, block.clone(), &mut src_keys);
            self.tables[receivers as usize].prepare(dst, block.clone(), &mut dst_keys);
            for (row, (src_key, dst_key)) in block.zip(src_keys.iter().zip(&dst_keys)) {
                src_nodes.push(self.intern(Side::Src, *src_key, || src.value(row), new_names)?);
                dst_nodes.push(self.intern(receivers, *dst_key, || dst.value(row), new_names)?);
            }
        }
        Ok(())
    }

    /// Likewise for one endpoint.
    pub fn intern_column(
        &mut self,
        side: Side,
        ids: &StringViewArray,
        rows: Range<usize>,
        nodes: &mut Vec<NodeId>,
        new_names: &mut Names,
    ) -> Result<()> {
        let (side, mut keys) = (self.existing.schema().namespace(side), Vec::new());
        self.tables[side as usize].prepare(ids, rows.clone(), &mut keys);
        for (row, key) in rows.zip(keys) {
            nodes.push(self.intern(side, key, || ids.value(row), new_names)?);
        }
        Ok(())
    }

    #[inline(always)]
    fn intern<'a>(
        &mut self,
        side: Side,
        key: NameKey,
        name: impl Fn() -> &'a str,
        new_names: &mut Names,
    ) -> Result<NodeId> {
        let slot = match self.tables[side as usize].find(key, &name) {
            Ok(node) => return Ok(node),
            Err(slot) => slot,
        };
        let node = self.intern_new(side, name(), new_names)?;
        self.tables[side as usize].insert(slot, key, name(), node);
        Ok(node)
    }

    fn intern_new(&mut self, side: Side, name: &str, new_names: &mut Names) -> Result<NodeId> {
        if let Some(node) = self.existing.assigned_id(side, name) {
            return Ok(node);
        }
        if self.all_integers && canonical_integer(name).is_none() {
            if self.needs_integers {
                return Err(Error::Invalid(format!(
                    "the ids of this graph are BIGINT, and '{name}' is not a plainly written integer"
                )));
            }
            self.all_integers = false;
        }
        if self.next == NodeId::unseen(Side::Dst) {
            let message = format!("a graph holds at most {} nodes", self.next.0);
            return Err(Error::Invalid(message));
        }
        new_names.push(side, name);
        let node = self.next;
        self.next.0 += 1;
        Ok(node)
    }
}
