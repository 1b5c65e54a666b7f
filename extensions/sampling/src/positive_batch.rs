//! The positive edges of one batch, from which its samples are made.

use std::cell::OnceCell;

use tidegraph_core::Timestamp;
use tidegraph_storage::{BatchRange, Edge, NodeId, Snapshot};

use crate::context::SamplerContext;
use crate::samples::Sample;

/// The edges of one batch, in the graph's order.
pub(crate) struct PositiveBatch<'a> {
    pub context: &'a SamplerContext,
    pub batch: BatchRange,
    pub edges: Vec<Edge>,
    bloom_filter: OnceCell<Vec<u64>>,
}

impl<'a> PositiveBatch<'a> {
    pub fn new(context: &'a SamplerContext, batch: BatchRange) -> Self {
        let mut edges = Vec::with_capacity(batch.len as usize);
        for chunk in context.graph.chunks(batch.range) {
            match context.scope.nodes {
                None => edges.extend(chunk.edges()),
                Some(_) => edges.extend(
                    chunk
                        .edges()
                        .filter(|edge| context.scope.has_endpoints(edge)),
                ),
            }
        }
        Self {
            context,
            batch,
            edges,
            bloom_filter: OnceCell::new(),
        }
    }

    /// The edges, as samples of themselves.
    #[inline]
    pub fn samples(&self) -> impl Iterator<Item = Sample> + Clone {
        let (offset, edges) = (self.batch.offset, self.edges.iter().enumerate());
        edges.map(move |(index, edge)| Sample::of(edge, offset + index as u64))
    }

    /// The batch's edges as a set.
    pub fn edge_set(&self) -> EdgeSet<'_> {
        let bloom_filter = self.bloom_filter.get_or_init(|| {
            let mut bloom_filter = vec![0; self.edges.len().next_power_of_two()];
            for edge in &self.edges {
                let (word, bits) = bloom_bits(edge.src, edge.dst, edge.ts, bloom_filter.len());
                bloom_filter[word] |= bits;
            }
            bloom_filter
        });
        let graph = &self.context.graph;
        EdgeSet {
            graph,
            bloom_filter,
        }
    }
}

/// An exact test of whether a candidate with the batch's times and nodes is an edge.
///
/// A Bloom filter of the batch rejects all but a few in a thousand without reading the graph.
#[derive(Clone, Copy)]
pub(crate) struct EdgeSet<'a> {
    graph: &'a Snapshot,
    bloom_filter: &'a [u64],
}

impl EdgeSet<'_> {
    #[inline]
    pub fn contains(self, src: NodeId, dst: NodeId, ts: Timestamp) -> bool {
        let (word, bits) = bloom_bits(src, dst, ts, self.bloom_filter.len());
        self.bloom_filter[word] & bits == bits && self.graph.contains(src, dst, ts)
    }
}

/// An edge's word in a Bloom filter of `words`, a power of two, and its two bits in that word.
#[inline]
fn bloom_bits(src: NodeId, dst: NodeId, ts: Timestamp, words: usize) -> (usize, u64) {
    let pair = u64::from(src.0) << 32 | u64::from(dst.0);
    let product =
        u128::from(pair ^ 0x243f_6a88_85a3_08d3) * u128::from(ts.0 as u64 ^ 0x9e37_79b9_7f4a_7c15);
    let hash = product as u64 ^ (product >> 64) as u64;
    let bits = 1 << (hash >> 58) | 1 << (hash >> 52 & 63);
    ((hash >> 16) as usize & (words - 1), bits)
}
