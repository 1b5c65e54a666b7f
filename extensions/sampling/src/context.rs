//! The input of every sampler: a range of a graph's edges, split into batches.

use roaring::RoaringBitmap;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{BatchRange, Edge, NodeId, Snapshot};

use crate::{Error, Result, SamplerOptions};

/// The part of a graph to sample. Earlier edges still count as history; later ones are ignored.
#[derive(Debug, Clone)]
pub struct SampleRange {
    /// The times of the edges to make samples from.
    pub range: TimeRange,
    /// If given, no sample has a node outside this set. Batches and anchors count only the edges
    /// with both endpoints inside it, so there may be no batch at all.
    pub nodes: Option<RoaringBitmap>,
    /// Inductive pairs are first seen at or after this time; by default, the range's start.
    pub inductive_since: Option<Timestamp>,
}

impl From<TimeRange> for SampleRange {
    fn from(range: TimeRange) -> Self {
        Self {
            range,
            nodes: None,
            inductive_since: None,
        }
    }
}

impl SampleRange {
    /// Whether samples may have this node.
    #[inline]
    pub fn has_node(&self, node: NodeId) -> bool {
        let nodes = self.nodes.as_ref();
        nodes.is_none_or(|nodes| nodes.contains(node.0))
    }

    /// Whether they may have both nodes of this edge.
    #[inline]
    pub fn has_endpoints(&self, edge: &Edge) -> bool {
        self.has_node(edge.src) && self.has_node(edge.dst)
    }
}

/// Fails if `range` holds no edge, and says where the graph's edges lie.
pub fn check_range(graph: &Snapshot, range: TimeRange) -> Result<()> {
    last_time(graph, range).map(drop)
}

fn last_time(graph: &Snapshot, range: TimeRange) -> Result<Timestamp> {
    if let Some((_, last)) = graph.first_and_last(range) {
        return Ok(last);
    }
    let Some((first, last)) = graph.first_and_last(TimeRange::ALL) else {
        let message = "the graph has no edges; add some with INSERT or COPY";
        return Err(Error::EmptyRange(message.into()));
    };
    Err(Error::EmptyRange(format!(
        "the range {range} holds no edges; the graph's edges lie from {first} to {last}"
    )))
}

/// What every sampler reads.
pub(crate) struct SamplerContext {
    pub graph: Snapshot,
    pub scope: SampleRange,
    pub options: SamplerOptions,
    /// The time of the range's last edge.
    pub last_ts: Timestamp,
    pub batches: Vec<BatchRange>,
}

impl SamplerContext {
    pub fn new(graph: &Snapshot, scope: SampleRange, options: &SamplerOptions) -> Result<Self> {
        let last_ts = last_time(graph, scope.range)?;
        let batches = match scope.nodes {
            None => graph.batches(scope.range, options.batch_size).collect(),
            Some(_) => {
                let edges = graph
                    .edges(scope.range)
                    .filter(|edge| scope.has_endpoints(edge));
                split_into_batches(edges.map(|edge| edge.ts), options.batch_size)
            }
        };
        Ok(Self {
            graph: graph.clone(),
            scope,
            options: options.clone(),
            last_ts,
            batches,
        })
    }
}

/// The batches of edges with these ascending times.
fn split_into_batches(times: impl Iterator<Item = Timestamp>, size: usize) -> Vec<BatchRange> {
    let mut batches: Vec<BatchRange> = Vec::new();
    for (offset, ts) in (0..).zip(times) {
        match batches.last_mut() {
            Some(open) if open.len < size as u64 || ts < open.range.end => {
                open.len += 1;
                open.range.end = ts.next();
            }
            _ => batches.push(BatchRange {
                number: batches.len() as u64,
                range: TimeRange::at(ts),
                offset,
                len: 1,
            }),
        }
    }
    batches
}
