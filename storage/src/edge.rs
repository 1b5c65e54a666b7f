//! Internal ids of nodes and edges, and the keys of adjacency lists.

use serde::{Deserialize, Serialize};
use tidegraph_core::Timestamp;

/// A node's internal id. Ids are dense, and assigned from 0 in order of first appearance.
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
    /// An id that no node has, so every look-up finds an empty history for it.
    pub const UNSEEN: Self = Self(u32::MAX);

    /// Such an id for each side, so that two unseen endpoints can be distinct nodes.
    pub const fn unseen(side: Side) -> Self {
        Self(Self::UNSEEN.0 - side as u32)
    }

    /// The id as an array index.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An endpoint of an edge. In a bipartite graph each side has its own names.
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

/// Names an adjacency list. The indexes keep each list in time order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AdjacencyKey {
    /// From the node to others.
    Sent(NodeId),
    /// From others to the node.
    Received(NodeId),
    /// From the node to itself.
    SelfLoops(NodeId),
    /// From the first node to the second, which may be the same.
    Pair(NodeId, NodeId),
}

impl AdjacencyKey {
    /// The node whose lists hold these edges.
    #[inline(always)]
    pub(crate) fn node(self) -> NodeId {
        let (Self::Sent(node) | Self::Received(node) | Self::SelfLoops(node) | Self::Pair(node, _)) =
            self;
        node
    }
}

/// The location of an edge in one snapshot. Edges of equal time sort in order of insertion.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EdgeId {
    pub(crate) segment: u32,
    pub(crate) position: u32,
}

impl EdgeId {
    #[inline]
    pub(crate) fn new(segment: u32, position: u32) -> Self {
        Self { segment, position }
    }
}

/// An edge. Edges of one snapshot compare in the graph's order: by time, then by row id.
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
    /// The endpoint that is not `node`; for a self-loop, `node` itself.
    pub fn other_end(&self, node: NodeId) -> NodeId {
        if self.src == node { self.dst } else { self.src }
    }
}
