//! Recognises the edges that a model learned from by their content, in any graph of any database.

use serde::{Deserialize, Serialize};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{Edge, Snapshot};

/// The most edges in a fingerprint.
const MAX_EDGES: u64 = 64;
/// Enough bits of a checksum to tell graphs apart, and too few to recover two ids from.
const CHECKSUM_MASK: u32 = (1 << 20) - 1;

/// The time and a short checksum of a few edges, spread evenly over a range.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Fingerprint(Vec<(Timestamp, u32)>);

impl Fingerprint {
    pub fn new(graph: &Snapshot, range: TimeRange) -> Self {
        let stride = graph.count(range).div_ceil(MAX_EDGES);
        let batches = graph.batches(range, stride as usize);
        let edges = batches.filter_map(|batch| graph.edges(batch.range).next());
        let entries = edges.map(|edge| (edge.ts, checksum(graph, &edge) & CHECKSUM_MASK));
        Self(entries.collect())
    }

    /// Adds the edges of `other`.
    pub fn with(mut self, other: Option<&Self>) -> Self {
        self.0.extend(other.iter().flat_map(|it| &it.0));
        self
    }

    /// Whether `graph` holds the same data, or a part of it.
    ///
    /// Only the times at which it has edges count, so a slice of the data matches. A quarter of
    /// those must hold the right edge: a filtered copy passes, and a chance likeness does not.
    pub fn matches(&self, graph: &Snapshot) -> bool {
        let (mut compared, mut found) = (0, 0);
        for &(ts, expected) in &self.0 {
            let mut edges = graph.edges(TimeRange::at(ts)).peekable();
            compared += u32::from(edges.peek().is_some());
            found += u32::from(edges.any(|it| checksum(graph, &it) & CHECKSUM_MASK == expected));
        }
        found > 0 && 4 * found >= compared
    }
}

/// A checksum of the ids of an edge's ends. Models store it, so it must never vary.
pub fn checksum(graph: &Snapshot, edge: &Edge) -> u32 {
    let endpoints = [graph.name(edge.src), graph.name(edge.dst)];
    crc32fast::hash(endpoints.join("\0").as_bytes())
}
