//! The latest edges of nodes before given times.

use std::ops::Range;

use foldhash::HashMap;
use tidegraph_core::Timestamp;
use tidegraph_storage::{Direction, Edge, NodeId, Snapshot};

/// A node's latest edges strictly before a time.
#[derive(Clone, Copy)]
pub struct History<'a> {
    /// The node.
    pub node: NodeId,
    /// The time.
    pub ts: Timestamp,
    /// The edges, newest first.
    pub edges: &'a [Edge],
    /// The index of the first of them in [`Histories::edges`].
    pub offset: usize,
}

/// The histories of distinct (node, time) pairs, indexed in the order in which they were added.
pub struct Histories<'a> {
    graph: &'a Snapshot,
    direction: Direction,
    length: usize,
    indices: HashMap<(NodeId, Timestamp), usize>,
    /// The node, the time, and a range of `edges`.
    entries: Vec<(NodeId, Timestamp, Range<usize>)>,
    edges: Vec<Edge>,
    scratch: Vec<Edge>,
}

impl<'a> Histories<'a> {
    /// Histories of at most `length` edges.
    pub fn new(graph: &'a Snapshot, direction: Direction, length: usize) -> Self {
        Self {
            graph,
            direction,
            length,
            indices: HashMap::default(),
            entries: Vec::new(),
            edges: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// The index of the history of `node` at `ts`, which is read unless it is known.
    pub fn add(&mut self, node: NodeId, ts: Timestamp) -> usize {
        *self.indices.entry((node, ts)).or_insert_with(|| {
            let (graph, direction, newest) = (self.graph, self.direction, &mut self.scratch);
            // A node is often asked about at many times, with no edge between them.
            let previous = self.entries.last().filter(|(other, _, range)| {
                *other == node && {
                    graph.recent(node, direction, ts, 1, newest);
                    newest.first() == self.edges[range.clone()].first()
                }
            });
            let range = previous.map(|entry| entry.2.clone()).unwrap_or_else(|| {
                graph.recent(node, direction, ts, self.length, newest);
                self.edges.extend_from_slice(newest);
                self.edges.len() - newest.len()..self.edges.len()
            });
            self.entries.push((node, ts, range));
            self.entries.len() - 1
        })
    }

    /// As [`add`](Self::add) for each of `nodes`, but all empty histories share one index. This suits
    /// a model that knows nothing about a node without edges.
    pub fn add_sharing_empty(
        &mut self,
        nodes: impl Iterator<Item = (NodeId, Timestamp)>,
    ) -> Vec<i64> {
        let empty = self.add(NodeId::UNSEEN, Timestamp::MIN);
        Vec::from_iter(nodes.map(|(node, ts)| {
            let index = self.add(node, ts);
            if index == empty || !self.get(index).edges.is_empty() {
                return index as i64;
            }
            self.entries.pop();
            self.indices.insert((node, ts), empty);
            empty as i64
        }))
    }

    /// Appends empty histories until their number is what `round_up` makes of it.
    pub fn pad(&mut self, round_up: fn(usize) -> usize) {
        let count = round_up(self.entries.len());
        (self.entries).resize(count, (NodeId::UNSEEN, Timestamp::MIN, 0..0));
    }

    /// The history with this index.
    pub fn get(&self, index: usize) -> History<'_> {
        let (node, ts, range) = self.entries[index].clone();
        History {
            node,
            ts,
            offset: range.start,
            edges: &self.edges[range],
        }
    }

    /// Every history, by index.
    pub fn iter(&self) -> impl Iterator<Item = History<'_>> {
        (0..self.entries.len()).map(|index| self.get(index))
    }

    /// The edges of all histories. Histories with equal edges may share them.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }
}
