//! What PULSE reads from the indexes about one node at one time.

use foldhash::HashMap;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, Direction, Edge, NodeId, ResolvedTime, Snapshot};

use super::time_scales::{Decayed, SCALES, TimeScales, add};
use crate::inputs::walks::Walks;

/// How many of a node's sent edges, and of its received ones, are read.
const DEPTH: usize = Walks::DEPTH;
/// How many loops of a node, or edges of a pair, are read.
pub const SHALLOW_DEPTH: usize = 8;
/// Walks leave a node through this many of its latest partners in each direction.
const WALK_STARTS: usize = 3;
/// A walk goes on along this many of a partner's latest edges.
const WALK_WIDTH: usize = 16;

/// The scales over which a list may hold far more edges than are read.
pub const SLOW_SCALES: [usize; 2] = [2, 3];

/// The latest edges of one list.
#[derive(Default)]
pub struct RecentEdges {
    /// Newest first.
    pub edges: Vec<Edge>,
    /// How many there were in all.
    pub count: u64,
    /// The weight of each of `edges`.
    pub weights: Vec<Decayed>,
    /// The sum of `weights`.
    pub decayed: Decayed,
    /// The time of the very first.
    pub first: Option<Timestamp>,
    /// How many lie within each of the clock's [`SLOW_SCALES`] scales, read or not.
    pub within: [u64; 2],
    /// How many edges the whole graph has had since the last: a gap that no lull stretches.
    pub graph_edges_since: Option<u64>,
}

impl RecentEdges {
    pub fn read(&mut self, view: GraphAsOf, key: AdjacencyKey, depth: usize) {
        let timeline = view.graph.timeline(key);
        timeline.recent(view.now, depth, &mut self.edges);
        (self.count, self.first) = match self.edges.len() < depth {
            true => (
                self.edges.len() as u64,
                self.edges.last().map(|edge| edge.ts),
            ),
            false => (
                timeline.count_between(Timestamp::MIN, view.now),
                timeline.first(TimeRange::before(view.now.ts())),
            ),
        };
        self.within =
            SLOW_SCALES.map(
                |scale| match self.since(Some(view.scale_starts[scale].ts())) {
                    read if read < depth => read as u64,
                    _ => timeline.count_between(&view.scale_starts[scale], view.now),
                },
            );
        let graph_edges = |last| view.now.edges_before() - view.graph.count_before(last);
        self.graph_edges_since = self.edges.first().map(graph_edges);
        self.update_weights(view);
    }

    /// As [`read`](Self::read), but simultaneous edges are read as one. A mail to many, or a bulk
    /// import, would otherwise push out all that came before.
    pub fn read_distinct(
        &mut self,
        view: GraphAsOf,
        key: AdjacencyKey,
        depth: usize,
        scratch: &mut Vec<Edge>,
    ) {
        self.read(view, key, depth);
        let read = self.edges.len();
        self.edges.dedup_by_key(|edge| edge.ts);
        if self.edges.len() == read {
            return;
        }
        let timeline = view.graph.timeline(key);
        while let Some(oldest) = self.edges.last().filter(|_| self.edges.len() < depth) {
            timeline.recent(oldest.ts, 1, scratch);
            let Some(edge) = scratch.first() else { break };
            self.edges.push(*edge);
        }
        self.update_weights(view);
    }

    fn update_weights(&mut self, view: GraphAsOf) {
        self.weights.clear();
        self.decayed = Decayed::default();
        for edge in &self.edges {
            let weights = view.scales.decay(view.now.ts() - edge.ts);
            add(&mut self.decayed, weights);
            self.weights.push(weights);
        }
    }

    /// The time of the edge at `rank`, counting back from 1.
    pub fn time(&self, rank: usize) -> Option<Timestamp> {
        self.edges.get(rank - 1).map(|edge| edge.ts)
    }

    /// How many of the edges read are at or after `ts`.
    pub fn since(&self, ts: Option<Timestamp>) -> usize {
        self.edges.partition_point(|edge| Some(edge.ts) >= ts)
    }
}

/// A graph as it stood just before one time.
#[derive(Clone, Copy)]
pub struct GraphAsOf<'a> {
    pub graph: &'a Snapshot,
    pub scales: &'a TimeScales,
    pub now: &'a ResolvedTime,
    /// One of each of the clock's scales earlier.
    pub scale_starts: &'a [ResolvedTime; SCALES],
}

/// A node's latest edges with one partner in one direction.
#[derive(Clone, Copy, Default)]
pub struct NeighborEdges {
    pub last: Option<Timestamp>,
    /// How many other partners came later.
    pub rank: usize,
    pub decayed: Decayed,
}

/// The other end of some of a node's latest edges.
#[derive(Clone, Copy)]
pub struct Neighbor {
    pub node: NodeId,
    /// Edges sent to it, and edges received from it.
    pub contacts: [NeighborEdges; 2],
}

/// A node's latest edges and partners.
#[derive(Default)]
pub struct NodeStats {
    pub node: NodeId,
    pub sent: RecentEdges,
    pub received: RecentEdges,
    pub loops: RecentEdges,
    /// In a fixed order, so that sums over them are repeatable.
    pub neighbors: Vec<Neighbor>,
    /// How many partners it sent to, and received from.
    pub distinct: [usize; 2],
    neighbor_indices: HashMap<NodeId, usize>,
}

/// Where a walk of two steps ends.
pub struct WalkEnd {
    pub node: NodeId,
    pub weights: Decayed,
}

impl NodeStats {
    pub fn read(&mut self, view: GraphAsOf, node: NodeId) {
        self.node = node;
        self.sent.read(view, AdjacencyKey::Sent(node), DEPTH);
        self.received
            .read(view, AdjacencyKey::Received(node), DEPTH);
        self.loops
            .read(view, AdjacencyKey::SelfLoops(node), SHALLOW_DEPTH);
        self.neighbors.clear();
        self.neighbor_indices.clear();
        self.distinct = [0; 2];
        for (direction, list) in [&self.sent, &self.received].into_iter().enumerate() {
            for (edge, weights) in list.edges.iter().zip(&list.weights) {
                let node = edge.other_end(node);
                let rank = *self.neighbor_indices.entry(node).or_insert_with(|| {
                    let contacts = Default::default();
                    self.neighbors.push(Neighbor { node, contacts });
                    self.neighbors.len() - 1
                });
                let contact = &mut self.neighbors[rank].contacts[direction];
                if contact.last.is_none() {
                    (contact.last, contact.rank) = (Some(edge.ts), self.distinct[direction]);
                    self.distinct[direction] += 1;
                }
                add(&mut contact.decayed, *weights);
            }
        }
    }

    pub fn neighbor(&self, node: NodeId) -> Option<&Neighbor> {
        self.neighbor_indices
            .get(&node)
            .map(|rank| &self.neighbors[*rank])
    }

    /// Replaces `endpoints` with the partners of the node's latest partners.
    pub fn walk(&self, view: GraphAsOf, edges: &mut Vec<Edge>, endpoints: &mut Vec<WalkEnd>) {
        endpoints.clear();
        let is_latest =
            |contact: &NeighborEdges| contact.last.is_some() && contact.rank < WALK_STARTS;
        let neighbors = self.neighbors.iter();
        for via in neighbors.filter(|neighbor| neighbor.contacts.iter().any(is_latest)) {
            let graph = view.graph;
            graph.recent(via.node, Direction::Both, view.now, WALK_WIDTH, edges);
            let last = via.contacts[0].last.max(via.contacts[1].last);
            for edge in edges.iter() {
                let node = edge.other_end(via.node);
                if node != via.node && node != self.node {
                    let older = last.map_or(edge.ts, |last| last.min(edge.ts));
                    let weights = view.scales.decay(view.now.ts() - older);
                    endpoints.push(WalkEnd { node, weights });
                }
            }
        }
    }
}
