//! The arrays of a batch.

use tidegraph_core::Timestamp;
use tidegraph_storage::{Edge, NodeId, Snapshot};

use crate::error::Result;
use crate::inputs::{Features, Histories};

/// Stands for a missing node, row id or anchor.
pub const NONE: i64 = -1;

/// Some edges, the links to score for them, and the history of each link.
#[derive(Debug, Clone, PartialEq)]
pub struct Batch {
    /// The batch's edges. They are also its first links.
    pub edges: Edges,
    /// The senders' internal ids.
    pub src: Vec<i64>,
    /// The receivers' internal ids.
    pub dst: Vec<i64>,
    /// The times, in microseconds since 1970.
    pub ts: Vec<i64>,
    /// 1 for an edge of the graph or a positive sample of a label, and otherwise 0.
    pub label: Vec<f32>,
    /// Indices into [`LinkSource::kinds`](super::LinkSource::kinds).
    pub kind: Vec<i64>,
    /// The index in `edges` of the edge that each link was made from, or [`NONE`].
    pub anchor: Vec<i64>,
    /// That edge's row id, or [`NONE`].
    pub row: Vec<i64>,
    /// The senders' edges strictly before each link's time.
    pub src_history: HistoryArrays,
    /// The receivers' edges strictly before each link's time.
    pub dst_history: HistoryArrays,
    /// For a label, what else is known of each sample.
    pub samples: Option<SampleArrays>,
}

/// What a label model may read of each sample besides its row and its histories.
#[derive(Debug, Clone, PartialEq)]
pub struct SampleArrays {
    /// `[samples, activity inputs]`. They are not standardised, and a gap to no row is 0.
    pub activity: Vec<f32>,
    /// `[samples, neighbors]`: the senders of a message's in-edges, the heaviest first, then [`NONE`].
    pub in_nodes: Vec<i64>,
    /// The weights of those edges, then 0.
    pub in_weights: Vec<f32>,
}

/// Edges, as columns.
#[derive(Debug, Clone, PartialEq)]
pub struct Edges {
    /// The senders' internal ids.
    pub src: Vec<i64>,
    /// The receivers' internal ids.
    pub dst: Vec<i64>,
    /// The times, in microseconds since 1970.
    pub ts: Vec<i64>,
    /// Each edge's row id: its position in the graph's input, from 0.
    pub row: Vec<i64>,
    /// `[edges, feature width]`
    pub features: Vec<f32>,
}

impl Edges {
    /// The columns of `edges`, which come from `graph`.
    pub fn new(graph: &Snapshot, edges: &[Edge], features: &Features) -> Result<Self> {
        Ok(Self {
            src: edges.iter().map(|edge| edge.src.0.into()).collect(),
            dst: edges.iter().map(|edge| edge.dst.0.into()).collect(),
            ts: edges.iter().map(|edge| edge.ts.0).collect(),
            row: edges.iter().map(|it| graph.row_id(it.id) as i64).collect(),
            features: features.rows(graph, &Vec::from_iter(edges.iter().map(|edge| edge.id)))?,
        })
    }
}

/// For each link, the latest edges of one of its endpoints, newest first. Every array but `features`
/// is `[links, neighbors]`. A short history is padded at its end.
#[derive(Debug, Clone, PartialEq)]
pub struct HistoryArrays {
    /// Whether the slot holds an edge.
    pub mask: Vec<bool>,
    /// The edge's other endpoint, or [`NONE`].
    pub node: Vec<i64>,
    /// The edge's time in microseconds since 1970, or 0.
    pub ts: Vec<i64>,
    /// Whether the node whose history this is sent the edge.
    pub sent: Vec<bool>,
    /// The edge's row id, or [`NONE`].
    pub row: Vec<i64>,
    /// `[links, neighbors, feature width]`
    pub features: Vec<f32>,
}

impl HistoryArrays {
    /// The histories of `nodes`, each before its time. `histories` starts empty and reads `length` edges.
    pub(super) fn new(
        graph: &Snapshot,
        nodes: &[(NodeId, Timestamp)],
        (mut histories, length): (Histories, usize),
        features: &Features,
    ) -> Result<Self> {
        let (slots, width) = (nodes.len() * length, features.width());
        // Sorted by node, most links find their edges in the history that was read last.
        let mut order = Vec::from_iter(nodes.iter().map(|it| it.0).zip(0..).take(slots));
        order.sort_unstable();
        let mut indices = vec![0; order.len()];
        for (node, link) in order {
            indices[link] = histories.add(node, nodes[link].1);
        }
        let columns = Edges::new(graph, histories.edges(), features)?;
        let mut arrays = Self {
            mask: vec![false; slots],
            node: vec![NONE; slots],
            ts: vec![0; slots],
            sent: vec![false; slots],
            row: vec![NONE; slots],
            features: vec![0.0; slots * width],
        };
        for (link, index) in indices.into_iter().enumerate() {
            let history = histories.get(index);
            let [from, to] = [history.offset, link * length].map(|it| it..it + history.edges.len());
            arrays.features[to.start * width..to.end * width]
                .copy_from_slice(&columns.features[from.start * width..from.end * width]);
            arrays.ts[to.clone()].copy_from_slice(&columns.ts[from.clone()]);
            arrays.row[to.clone()].copy_from_slice(&columns.row[from]);
            arrays.mask[to.clone()].fill(true);
            let slots = arrays.node[to.clone()].iter_mut().zip(&mut arrays.sent[to]);
            for ((node, sent), edge) in slots.zip(history.edges) {
                (*node, *sent) = (
                    edge.other_end(history.node).0.into(),
                    edge.src == history.node,
                );
            }
        }
        Ok(arrays)
    }
}
