//! Counts and node sets of a whole graph.

use roaring::{MultiOps, RoaringBitmap};
use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::index::Role;

/// The size of a graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GraphSummary {
    /// Nodes with an edge.
    pub nodes: u64,
    /// Edges, including self-loops.
    pub edges: u64,
    /// Distinct directed pairs, without self-loops.
    pub pairs: u64,
    /// Edges from a node to itself.
    pub loops: u64,
    /// The times of the first and the last edge.
    pub first_and_last: Option<(Timestamp, Timestamp)>,
}

impl Snapshot {
    /// The nodes that are the `src` of some edge.
    pub fn senders(&self) -> &RoaringBitmap {
        self.nodes_in(Role::Sender)
    }

    /// The nodes that are the `dst` of some edge.
    pub fn receivers(&self) -> &RoaringBitmap {
        self.nodes_in(Role::Receiver)
    }

    /// The nodes with a self-loop.
    pub fn self_loop_nodes(&self) -> &RoaringBitmap {
        self.nodes_in(Role::SelfLoop)
    }

    /// The graph's size.
    pub fn summary(&self) -> GraphSummary {
        if self.0.pairs.get().is_none() {
            // Counted outside the cell: a thread of the pool must not wait on it.
            let _ = self.0.pairs.set(self.count_pairs());
        }
        GraphSummary {
            nodes: self.nodes_with_edges(),
            edges: self.len(),
            pairs: *self.0.pairs.wait(),
            loops: self.segments().iter().map(|it| it.count_self_loops()).sum(),
            first_and_last: self.first_and_last(TimeRange::ALL),
        }
    }

    pub(crate) fn nodes_with_edges(&self) -> u64 {
        self.senders().union_len(self.receivers())
    }

    fn nodes_in(&self, role: Role) -> &RoaringBitmap {
        let union = || {
            self.segments()
                .iter()
                .map(|segment| segment.nodes_in(role))
                .union()
        };
        self.0.roles[role as usize].get_or_init(union)
    }
}
