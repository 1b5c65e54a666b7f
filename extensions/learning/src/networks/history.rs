//! The last edges of nodes before given times, each (node, time) read once.

use foldhash::HashMap;
use tidegraph_core::Timestamp;
use tidegraph_storage::{Direction, Edge, NodeId, Snapshot};

use crate::architecture::{Link, ModelContext};

/// A node at a time, with its last edges strictly before that time, oldest first.
#[derive(Clone, Copy)]
pub struct History<'a> {
    pub node: NodeId,
    pub ts: Timestamp,
    pub edges: &'a [Edge],
}

/// Distinct histories, numbered in the order in which they were first asked for.
pub struct Histories<'a> {
    graph: &'a Snapshot,
    neighbors: usize,
    numbers: HashMap<(NodeId, Timestamp), usize>,
    /// The node, the time, and where its edges lie.
    entries: Vec<(NodeId, Timestamp, std::ops::Range<usize>)>,
    edges: Vec<Edge>,
    newest: Vec<Edge>,
}

impl<'a> Histories<'a> {
    /// Histories of at most `neighbors` edges.
    pub fn new(graph: &'a Snapshot, neighbors: usize) -> Self {
        Self {
            graph,
            neighbors,
            numbers: HashMap::default(),
            entries: Vec::new(),
            edges: Vec::new(),
            newest: Vec::new(),
        }
    }

    /// The number of the history of `node` at `ts`.
    pub fn add(&mut self, node: NodeId, ts: Timestamp) -> usize {
        *self.numbers.entry((node, ts)).or_insert_with(|| {
            (self.graph).recent(node, Direction::Both, ts, self.neighbors, &mut self.newest);
            let start = self.edges.len();
            self.edges.extend(self.newest.iter().rev());
            self.entries.push((node, ts, start..self.edges.len()));
            self.entries.len() - 1
        })
    }

    /// The numbers of the sender's and the receiver's history for each link, for a model that sees
    /// nothing of a node without a past. All such nodes share one number.
    pub fn add_endpoints(
        &mut self,
        links: impl Iterator<Item = Link>,
        context: &ModelContext,
    ) -> Vec<i64> {
        let blank = self.add(NodeId::UNSEEN, Timestamp::MIN);
        let endpoints = links.flat_map(|link| [link.src, link.dst].map(|node| (node, link.ts)));
        Vec::from_iter(endpoints.map(|(node, ts)| {
            let ts = context.cutoff(self.graph, ts);
            let number = self.add(node, ts);
            if number == blank || !self.get(number).edges.is_empty() {
                return number as i64;
            }
            self.entries.pop();
            self.numbers.insert((node, ts), blank);
            blank as i64
        }))
    }

    /// Repeats an empty history until there are `count`.
    pub fn pad_to(&mut self, count: usize) {
        (self.entries).resize(count, (NodeId::UNSEEN, Timestamp::MIN, 0..0));
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The one with this number.
    pub fn get(&self, number: usize) -> History<'_> {
        let (node, ts, index) = self.entries[number].clone();
        let edges = &self.edges[index];
        History { node, ts, edges }
    }

    /// All of them, by number.
    pub fn iter(&self) -> impl Iterator<Item = History<'_>> {
        (0..self.len()).map(|number| self.get(number))
    }
}
