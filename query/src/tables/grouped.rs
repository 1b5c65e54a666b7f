//! A graph's edges, node after node and each node's in time order.

use tidegraph_core::TimeRange;
use tidegraph_storage::{AdjacencyKey, Edge, NodeId, Side, Snapshot};

use super::Partition;

/// Partitions take turns at blocks of this many nodes, as early nodes tend to have more edges.
const BLOCK_NODES: u32 = 64;
/// A chunk ends with the first node that brings it to this many edges.
const CHUNK_EDGES: usize = 8192;

/// The lists that hold the edges with `node` at `side`.
fn lists(side: Side, node: u32) -> [AdjacencyKey; 2] {
    let others = match side {
        Side::Src => AdjacencyKey::Sent,
        Side::Dst => AdjacencyKey::Received,
    };
    [others(NodeId(node)), AdjacencyKey::SelfLoops(NodeId(node))]
}

/// Whether each node is at `side` of at most `limit` edges.
pub fn degrees_fit(graph: &Snapshot, side: Side, limit: u64) -> bool {
    let count = |key| graph.timeline(key).count(TimeRange::ALL);
    let fits = |node| lists(side, node).map(count).iter().sum::<u64>() <= limit;
    graph.len() <= limit || (0..graph.node_bound()).all(fits)
}

/// The edges of this partition's nodes, in chunks of whole groups.
pub fn chunks(
    graph: Snapshot,
    side: Side,
    range: TimeRange,
    partition: Partition,
) -> impl Iterator<Item = Vec<Edge>> + Send {
    let bound = graph.node_bound();
    let starts = (0..bound).step_by(BLOCK_NODES as usize);
    let starts = starts.skip(partition.index).step_by(partition.count);
    let mut nodes =
        starts.flat_map(move |start| start..start.saturating_add(BLOCK_NODES).min(bound));
    std::iter::from_fn(move || {
        let edges = graph.grouped_edges(side, &mut (&mut nodes).map(NodeId), range, CHUNK_EDGES);
        (!edges.is_empty()).then_some(edges)
    })
}
