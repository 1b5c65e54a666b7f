//! Where TGN's memory starts.

use serde::{Deserialize, Serialize};
use tidegraph_storage::{Edge, Snapshot, TimeRange, Timestamp};

/// The first edge of the training range, and a way to know its graph again.
///
/// A graph is known by its content, so the scores of a model do not change when the model and the
/// edges move to another database.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    /// The time of the training range's first edge.
    pub start: Timestamp,
    /// The time of the graph's first edge.
    first_ts: Timestamp,
    /// A digest of the ids of that edge's ends.
    first_ends: u32,
}

impl Origin {
    pub fn new(graph: &Snapshot, train: TimeRange) -> Self {
        let first = graph.edges(TimeRange::ALL).next();
        Self {
            start: (graph.first_and_last(train)).map_or(train.start, |(first, _)| first),
            first_ts: first.map_or(train.start, |edge| edge.ts),
            first_ends: first.map_or(0, |edge| digest(graph, &edge)),
        }
    }

    /// Whether `graph` is the one that the model was trained on, perhaps with more edges.
    pub fn is_in(&self, graph: &Snapshot) -> bool {
        let mut edges = graph.edges(TimeRange::at(self.first_ts));
        edges.any(|edge| digest(graph, &edge) == self.first_ends)
    }
}

fn digest(graph: &Snapshot, edge: &Edge) -> u32 {
    let ends = [graph.name(edge.src), graph.name(edge.dst)];
    crc32fast::hash(ends.join("\0").as_bytes())
}
