//! Nodes and edges as the indexes know them.

use serde::{Deserialize, Serialize};
use tidegraph_core::Timestamp;

/// A node's dense number in its graph, from 0, in order of arrival.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    bytemuck::Pod,
    bytemuck::Zeroable,
)]
#[repr(transparent)]
pub struct NodeId(pub u32);

impl NodeId {
    /// A number that no node has, so every look-up finds an empty history for it.
    pub const UNSEEN: Self = Self(u32::MAX);

    /// Such a number for each side, so that two unseen ends need not be one node.
    pub const fn unseen(side: Side) -> Self {
        Self(Self::UNSEEN.0 - side as u32)
    }

    /// The number, for indexing a table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An end of an edge. In a bipartite graph each side has its own names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The sender.
    #[default]
    Src,
    /// The receiver.
    Dst,
}

impl Side {
    /// `src` or `dst`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Src => "src",
            Self::Dst => "dst",
        }
    }
}

/// Where an edge lies in one snapshot. Among edges of equal time, ids are in order of arrival.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EdgeId {
    pub(crate) run: u32,
    pub(crate) position: u32,
}

/// An edge. Edges of one snapshot compare in the graph's order: by time, then by arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    /// When it happened.
    pub ts: Timestamp,
    /// The key to its properties.
    pub id: EdgeId,
    /// The sender.
    pub src: NodeId,
    /// The receiver.
    pub dst: NodeId,
}

impl Edge {
    /// The end that is not `node`; for a loop, `node` itself.
    pub fn other_end(&self, node: NodeId) -> NodeId {
        if self.src == node { self.dst } else { self.src }
    }
}
