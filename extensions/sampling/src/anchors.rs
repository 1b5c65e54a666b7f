//! The edges of one batch, from which its samples are made.

use std::cell::OnceCell;

use tidegraph_core::Timestamp;
use tidegraph_storage::{BatchRange, Edge, NodeId, Snapshot};

use crate::frame::Frame;
use crate::samples::Sample;

/// The edges of one batch, in the graph's order.
pub(crate) struct Anchors<'a> {
    pub frame: &'a Frame,
    pub batch: BatchRange,
    pub edges: Vec<Edge>,
    sieve: OnceCell<Vec<u64>>,
}

impl<'a> Anchors<'a> {
    pub fn new(frame: &'a Frame, batch: BatchRange) -> Self {
        let mut edges = Vec::with_capacity(batch.len as usize);
        for stretch in frame.graph.chunks(batch.range) {
            match frame.scope.nodes {
                None => edges.extend(stretch.edges()),
                Some(_) => edges.extend(stretch.edges().filter(|edge| frame.scope.has_ends(edge))),
            }
        }
        Self {
            frame,
            batch,
            edges,
            sieve: OnceCell::new(),
        }
    }

    /// The edges, as samples of themselves.
    #[inline]
    pub fn samples(&self) -> impl Iterator<Item = Sample> + Clone {
        let offset = self.batch.offset;
        let edges = self.edges.iter().enumerate();
        edges.map(move |(place, &Edge { src, dst, ts, .. })| Sample {
            src,
            dst,
            ts,
            anchor: offset + place as u64,
        })
    }

    /// The batch's edges as a set.
    pub fn edge_set(&self) -> EdgeSet<'_> {
        let sieve = self.sieve.get_or_init(|| {
            let mut sieve = vec![0; self.edges.len().next_power_of_two()];
            for edge in &self.edges {
                let (word, bits) = marks(edge.src, edge.dst, edge.ts, sieve.len());
                sieve[word] |= bits;
            }
            sieve
        });
        let graph = &self.frame.graph;
        EdgeSet { graph, sieve }
    }
}

/// Says exactly whether a candidate inside a batch's times and scope is an edge.
///
/// A Bloom filter of the batch clears all but a few in a thousand without a look at the graph.
#[derive(Clone, Copy)]
pub(crate) struct EdgeSet<'a> {
    graph: &'a Snapshot,
    sieve: &'a [u64],
}

impl EdgeSet<'_> {
    #[inline]
    pub fn contains(self, src: NodeId, dst: NodeId, ts: Timestamp) -> bool {
        let (word, bits) = marks(src, dst, ts, self.sieve.len());
        self.sieve[word] & bits == bits && self.graph.contains(src, dst, ts)
    }
}

/// Which of a power of two of `words` stands for an edge, and which two bits of that word.
#[inline]
fn marks(src: NodeId, dst: NodeId, ts: Timestamp, words: usize) -> (usize, u64) {
    let pair = u64::from(src.0) << 32 | u64::from(dst.0);
    let product =
        u128::from(pair ^ 0x243f_6a88_85a3_08d3) * u128::from(ts.0 as u64 ^ 0x9e37_79b9_7f4a_7c15);
    let hash = product as u64 ^ (product >> 64) as u64;
    let bits = 1 << (hash >> 58) | 1 << (hash >> 52 & 63);
    ((hash >> 16) as usize & (words - 1), bits)
}
