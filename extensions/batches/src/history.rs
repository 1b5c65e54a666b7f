//! The last edges of many nodes, each as of its own time.

use tidegraph_storage::{NodeId, Snapshot, Timestamp};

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
        let places = nodes.len() * length;
        let mut history = Self {
            mask: vec![false; places],
            node: vec![NONE; places],
            ts: vec![0; places],
            sent: vec![false; places],
            row: vec![NONE; places],
            features: Vec::new(),
        };
        let (mut newest, mut filled, has_features) = (Vec::new(), Vec::new(), features.width() > 0);
        // With no neighbours asked for, there is no place to fill and nothing is looked up.
        for (link, (&node, &ts)) in nodes.iter().zip(times).enumerate().take(places) {
            // An edge stored at a floored time may have happened up to a step later.
            let horizon = graph.schema().stored_time(ts - lead);
            graph.recent(node, options.direction, horizon, length, &mut newest);
            for (place, edge) in (link * length..).zip(&newest) {
                history.mask[place] = true;
                history.node[place] = edge.other_end(node).0.into();
                history.ts[place] = edge.ts.0;
                history.sent[place] = edge.src == node;
                history.row[place] = graph.arrival(edge.id) as i64;
                filled.extend(has_features.then_some((place, edge.id)));
            }
        }
        history.features = features.table(graph, places, &filled)?;
        Ok(history)
    }
}
