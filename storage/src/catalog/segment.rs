//! The catalog's records of stored data: blobs, and the segments of a graph or a table.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A sequence of blocks that is written once and deleted as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Blob {
    pub id: u64,
    /// Random, so that an index file from another database or a failed statement is never used.
    pub stamp: u64,
    pub blocks: u32,
    /// Whether it has an SST file of its own, written before the commit, and bypasses the log.
    pub bulk: bool,
}

/// Consecutive rows of a graph or a table in order of insertion, and the changes made to them since.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SegmentMeta {
    pub stored: StoredRows,
    /// For each column of the schema, its index in the blocks, or `None` if it was added later.
    /// Absent while the blocks have exactly the schema's columns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<Arc<[Option<usize>]>>,
    /// The bitmaps of the rows that have been deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted: Option<Blob>,
    /// Updated values, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<PatchMeta>,
}

/// The immutable blocks of a segment. Its index is a function of these alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredRows {
    pub blocks: Blob,
    pub rows: u64,
    pub bytes: u64,
    pub kind: SegmentKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub(crate) enum SegmentKind {
    /// Edges, and the names of `new_nodes` nodes from `first_node` on.
    Graph { first_node: u32, new_nodes: u32 },
    /// Rows, indexed by their first column and then by the stored column `time_column`.
    Table { time_column: Option<usize> },
}

/// New values of one column, for some rows of a segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PatchMeta {
    /// The index in the current schema.
    pub column: usize,
    pub blob: Blob,
}

impl SegmentMeta {
    pub fn new(stored: StoredRows) -> Self {
        Self {
            stored,
            columns: None,
            deleted: None,
            patches: Vec::new(),
        }
    }

    /// Whether its blocks differ from the rows that readers see.
    pub fn has_changes(&self) -> bool {
        self.columns.is_some() || self.deleted.is_some() || !self.patches.is_empty()
    }

    /// The index in the blocks of this column of the schema, unless it was added later.
    pub fn stored_column(&self, column: usize) -> Option<usize> {
        (self.columns.as_ref()).map_or(Some(column), |columns| columns[column])
    }

    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        let patches = self.patches.iter().map(|patch| patch.blob);
        let changes = self.deleted.into_iter().chain(patches);
        std::iter::once(self.stored.blocks).chain(changes)
    }
}

impl StoredRows {
    /// One past the last node whose name this segment or an earlier one stores.
    pub fn node_end(&self) -> u32 {
        match self.kind {
            SegmentKind::Graph {
                first_node,
                new_nodes,
            } => first_node + new_nodes,
            SegmentKind::Table { .. } => 0,
        }
    }
}
