//! A graph's edges, node after node and each node's in time order.

use tidegraph_core::TimeRange;
use tidegraph_storage::{AdjacencyKey, Edge, NodeId, Side, Snapshot};

use super::Partition;

/// Partitions take turns at blocks of this many nodes, as early nodes tend to have more edges.
const BLOCK_NODES: u32 = 64;
/// A chunk ends with the first block that brings it to this many edges.
const CHUNK_EDGES: usize = 8192;

/// What the adjacent edges of a grouped scan have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    Node(Side),
    /// The sender, and among its edges the receiver.
    Pair,
}

impl Grouping {
    fn side(self) -> Side {
        match self {
            Self::Node(side) => side,
            Self::Pair => Side::Src,
        }
    }

    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Node(side) => side.name(),
            Self::Pair => "pair",
        }
    }

    /// Groups `edges`, and keeps their order within each group.
    pub(super) fn sort(self, edges: &mut [Edge]) {
        match self {
            Self::Node(Side::Src) => edges.sort_by_key(|edge| edge.src),
            Self::Node(Side::Dst) => edges.sort_by_key(|edge| edge.dst),
            Self::Pair => edges.sort_by_key(|edge| (edge.src, edge.dst)),
        }
    }

    /// Whether each node has at most `limit` edges in this grouping's lists.
    pub(super) fn fits(self, graph: &Snapshot, limit: usize) -> bool {
        let degree = |node| {
            let counts = self
                .lists(node)
                .map(|key| graph.timeline(key).count(TimeRange::ALL));
            counts.iter().sum::<u64>()
        };
        graph.len() <= limit as u64
            || (0..graph.node_bound()).all(|node| degree(node) <= limit as u64)
    }

    fn lists(self, node: u32) -> [AdjacencyKey; 2] {
        use AdjacencyKey::{Received, SelfLoops, Sent};
        let node = NodeId(node);
        match self.side() {
            Side::Src => [Sent(node), SelfLoops(node)],
            Side::Dst => [Received(node), SelfLoops(node)],
        }
    }

    /// The edges of this partition's nodes, in chunks of whole groups.
    pub(super) fn chunks(
        self,
        graph: Snapshot,
        range: TimeRange,
        partition: Partition,
    ) -> impl Iterator<Item = Vec<Edge>> + Send {
        let starts = (0..graph.node_bound()).step_by(BLOCK_NODES as usize);
        let mut starts = starts.skip(partition.index).step_by(partition.count);
        std::iter::from_fn(move || {
            let mut edges = Vec::with_capacity(2 * CHUNK_EDGES);
            while edges.len() < CHUNK_EDGES
                && let Some(start) = starts.next()
            {
                for node in start..start.saturating_add(BLOCK_NODES).min(graph.node_bound()) {
                    let first = edges.len();
                    for key in self.lists(node) {
                        graph
                            .timeline(key)
                            .edges(range)
                            .for_each(|edge| edges.push(edge));
                    }
                    edges[first..].sort();
                    if self == Self::Pair {
                        self.sort(&mut edges[first..]);
                    }
                }
            }
            (!edges.is_empty()).then_some(edges)
        })
    }
}
