//! The catalog's records of stored data: blobs, and the segments of a graph.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A sequence of blocks that is written once and deleted as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Blob {
    pub id: u64,
    /// Random, so that an index file from another database or a failed statement is never used.
    pub stamp: u64,
    pub blocks: u32,
    /// Whether it has an SST file of its own, written before the commit, and bypasses the log.
    pub bulk: bool,
}

/// A segment holds consecutive rows of a graph, in order of insertion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SegmentMeta {
    pub blocks: Blob,
    /// The row id of its first edge.
    pub first_row: u64,
    pub edges: u64,
    /// The first of the nodes whose names it stores.
    pub first_node: u32,
    pub new_nodes: u32,
    pub bytes: u64,
}

impl SegmentMeta {
    /// The row ids of its edges.
    pub fn rows(&self) -> Range<u64> {
        self.first_row..self.first_row + self.edges
    }
}
