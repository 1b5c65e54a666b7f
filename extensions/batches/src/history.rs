//! The last edges of many nodes, each as of its own time.

use tidegraph_core::Timestamp;
use tidegraph_storage::{Edge, NodeId, Snapshot};

use crate::{Features, LoaderOptions, NONE, Result};

/// For each link, the last edges of one of its ends, newest first. Every array but `features` is
/// `[links, neighbors]`. A short history is padded at its end.
#[derive(Debug, Clone, PartialEq)]
pub struct History {
    /// Whether the place holds an edge.
    pub mask: Vec<bool>,
    /// The node at the edge's other end, or [`NONE`].
    pub node: Vec<i64>,
    /// The edge's time in microseconds since 1970, or 0.
    pub ts: Vec<i64>,
    /// Whether the node whose history this is sent the edge.
    pub sent: Vec<bool>,
    /// The edge's row in the graph's input, or [`NONE`].
    pub row: Vec<i64>,
    /// `[links, neighbors, feature width]`
    pub features: Vec<f32>,
}

impl History {
    pub(crate) fn new(
        graph: &Snapshot,
        nodes: &[NodeId],
        times: &[Timestamp],
        options: &LoaderOptions,
        features: &Features,
    ) -> Result<Self> {
        let (length, lead) = (options.neighbors, options.lead.unwrap_or_default());
        let slots = nodes.len() * length;
        let mut history = Self {
            mask: vec![false; slots],
            node: vec![NONE; slots],
            ts: vec![0; slots],
            sent: vec![false; slots],
            row: vec![NONE; slots],
            features: Vec::new(),
        };
        let (mut filled, has_features) = (Vec::new(), features.width() > 0);
        let mut reader = HistoryReader::default();
        // With no neighbours asked for, there is no place to fill and nothing is looked up.
        let mut order = Vec::from_iter((0..nodes.len().min(slots)).map(|link| (nodes[link], link)));
        // A batch names each node many times, mostly with the same past.
        order.sort_unstable();
        for (node, link) in order {
            // An edge stored at a floored time may have happened up to a step later.
            let cutoff = graph.schema().stored_time(times[link] - lead);
            reader.read(graph, node, cutoff, options);
            let own = link * length..link * length + reader.edges.len();
            history.mask[own.clone()].fill(true);
            history.node[own.clone()].copy_from_slice(&reader.node);
            history.ts[own.clone()].copy_from_slice(&reader.ts);
            history.sent[own.clone()].copy_from_slice(&reader.sent);
            history.row[own.clone()].copy_from_slice(&reader.row);
            if has_features {
                filled.extend(own.zip(reader.edges.iter().map(|edge| edge.id)));
            }
        }
        history.features = features.table(graph, slots, &filled)?;
        Ok(history)
    }
}

/// The history that was read last, as edges and as the columns of a [`History`].
#[derive(Default)]
struct HistoryReader {
    asked: Option<(NodeId, Timestamp)>,
    edges: Vec<Edge>,
    last: Vec<Edge>,
    node: Vec<i64>,
    ts: Vec<i64>,
    sent: Vec<bool>,
    row: Vec<i64>,
}

impl HistoryReader {
    fn read(&mut self, graph: &Snapshot, node: NodeId, cutoff: Timestamp, options: &LoaderOptions) {
        let before = self.asked.replace((node, cutoff));
        if let Some((_, earlier)) = before.filter(|(other, _)| *other == node) {
            if earlier == cutoff {
                return;
            }
            graph.recent(node, options.direction, cutoff, 1, &mut self.last);
            if self.last.first() == self.edges.first() {
                return;
            }
        }
        graph.recent(
            node,
            options.direction,
            cutoff,
            options.neighbors,
            &mut self.edges,
        );
        let edges = &self.edges;
        refill(&mut self.node, edges, |edge| edge.other_end(node).0.into());
        refill(&mut self.ts, edges, |edge| edge.ts.0);
        refill(&mut self.sent, edges, |edge| edge.src == node);
        refill(&mut self.row, edges, |edge| graph.row_id(edge.id) as i64);
    }
}

fn refill<T>(column: &mut Vec<T>, edges: &[Edge], value: impl Fn(&Edge) -> T) {
    column.clear();
    column.extend(edges.iter().map(value));
}
