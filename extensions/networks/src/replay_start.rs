//! Where a model's memory starts.

use serde::{Deserialize, Serialize};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_learning::fingerprint::checksum;
use tidegraph_storage::Snapshot;

use crate::memory_cache::ReplayKey;
use crate::micro_batches::Query;
use crate::nn::DeviceWeights;

/// The first edge of the training range, and a way to know its graph again.
///
/// A graph is known by its content, so the scores of a model do not change when the model and the
/// edges move to another database.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReplayStart {
    /// The time of the training range's first edge.
    pub start: Timestamp,
    /// The time of the graph's first edge.
    first_ts: Timestamp,
    /// A checksum of the ids of that edge's ends.
    first_ends: u32,
}

impl ReplayStart {
    pub fn new(graph: &Snapshot, train: TimeRange) -> Self {
        let first = graph.edges(TimeRange::ALL).next();
        Self {
            start: (graph.first_and_last(train)).map_or(train.start, |(first, _)| first),
            first_ts: first.map_or(train.start, |edge| edge.ts),
            first_ends: first.map_or(0, |edge| checksum(graph, &edge)),
        }
    }

    /// Parts `queries`, which are in time order, by where their memory starts: at the training
    /// range or, before that and in another graph, at the first edge.
    pub fn replays<'a>(
        &self,
        graph: &Snapshot,
        weights: &DeviceWeights,
        queries: &'a [Query],
    ) -> [(ReplayKey, &'a [Query]); 2] {
        let (early, late) = queries.split_at(match self.is_in(graph) {
            true => queries.partition_point(|(link, _)| link.ts < self.start),
            false => queries.len(),
        });
        let weights = weights.id();
        [(self.first_time(graph), early), (self.start, late)]
            .map(|(start, part)| (ReplayKey { weights, start }, part))
    }

    /// When the memory of the newest edges of `graph` starts.
    pub fn latest_start(&self, graph: &Snapshot) -> Timestamp {
        match self.is_in(graph) {
            true => self.start,
            false => self.first_time(graph),
        }
    }

    fn first_time(&self, graph: &Snapshot) -> Timestamp {
        (graph.first_and_last(TimeRange::ALL)).map_or(self.start, |(first, _)| first)
    }

    /// Whether `graph` is the one that the model was trained on, perhaps with more edges.
    fn is_in(&self, graph: &Snapshot) -> bool {
        let mut edges = graph.edges(TimeRange::at(self.first_ts));
        edges.any(|edge| checksum(graph, &edge) == self.first_ends)
    }
}
