//! Counts and node sets of a whole graph.

use rayon::prelude::*;
use roaring::{MultiOps, RoaringBitmap};

use super::Snapshot;
use crate::run::Role;
use crate::{NodeId, TimeRange, Timestamp};

/// The size of a graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    /// Nodes with an edge.
    pub nodes: u64,
    /// Edges, loops included.
    pub edges: u64,
    /// Distinct directed pairs, loops aside.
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

    /// The nodes with a loop.
    pub fn loopers(&self) -> &RoaringBitmap {
        self.nodes_in(Role::Looper)
    }

    /// The graph's size.
    pub fn summary(&self) -> Summary {
        if self.0.pairs.get().is_none() {
            // Counted outside the cell: a thread of the pool must not wait on it.
            let _ = self.0.pairs.set(self.count_pairs());
        }
        Summary {
            nodes: self.nodes_with_edges(),
            edges: self.len(),
            pairs: *self.0.pairs.wait(),
            loops: self.runs().iter().map(|run| run.facts.loops).sum(),
            first_and_last: self.first_and_last(TimeRange::ALL),
        }
    }

    pub(crate) fn nodes_with_edges(&self) -> u64 {
        self.senders().union_len(self.receivers())
    }

    fn nodes_in(&self, role: Role) -> &RoaringBitmap {
        let union = || self.runs().iter().map(|run| run.nodes_in(role)).union();
        self.0.roles[role as usize].get_or_init(union)
    }

    /// The first run knows its own pairs, so only the senders of later runs are visited.
    fn count_pairs(&self) -> u64 {
        let Some((first, later)) = self.runs().split_first() else {
            return 0;
        };
        let senders = later.iter().map(|run| run.nodes_in(Role::Sender)).union();
        let senders: Vec<NodeId> = senders.iter().map(NodeId).collect();
        let new_pairs = senders.par_iter().map_init(Vec::new, |receivers, &sender| {
            receivers.clear();
            receivers.extend(
                later
                    .iter()
                    .flat_map(|run| run.receivers_of(sender))
                    .copied(),
            );
            receivers.sort();
            receivers.dedup();
            let known = first.receivers_of(sender);
            receivers
                .iter()
                .filter(|dst| known.binary_search(dst).is_err())
                .count() as u64
        });
        first.facts.pairs + new_pairs.sum::<u64>()
    }
}
