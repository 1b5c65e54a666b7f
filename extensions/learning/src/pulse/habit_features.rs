//! The features of habit: whether a sender returns to its receivers, and when a pair does.

use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, Edge, NodeId};

use super::extract::LinkStats;
use super::features::{FeatureSink, QueryTime, circular_distance, put};
use super::node_stats::{GraphAsOf, NodeStats, RecentEdges, SHALLOW_DEPTH};
use super::time_scales::fast_log1p;

/// Shares of a sender's latest edges.
#[derive(Default)]
pub struct SenderHabits {
    /// Those whose pair had occurred before.
    repeats: f32,
    /// Those whose receiver had sent to it before.
    replies: f32,
    /// Those with the same receiver as the edge before.
    stays: f32,
}

impl SenderHabits {
    pub fn read(view: GraphAsOf, sender: &NodeStats) -> Self {
        let edges = &sender.sent.edges;
        let latest = &edges[..edges.len().min(SHALLOW_DEPTH)];
        let share = |pair: fn(&Edge) -> AdjacencyKey| {
            let first = |it: &Edge| {
                view.graph
                    .timeline(pair(it))
                    .first(TimeRange::before(it.ts))
            };
            latest.iter().filter_map(first).count() as f32 / (latest.len() + 1) as f32
        };
        let stays = edges.windows(2).filter(|two| two[0].dst == two[1].dst);
        Self {
            repeats: share(|edge| AdjacencyKey::Pair(edge.src, edge.dst)),
            replies: share(|edge| AdjacencyKey::Pair(edge.dst, edge.src)),
            stays: stays.count() as f32 / (edges.len() + 1) as f32,
        }
    }

    pub fn features(&self, row: &mut impl FeatureSink) {
        put!(row, "habits.repeats" => self.repeats);
        put!(row, "habits.replies" => self.replies);
        put!(row, "habits.stays" => self.stays);
    }
}

/// How many edges `from` has sent, and `to` has received, after the last of `pair`.
pub fn edges_since(view: GraphAsOf, from: NodeId, to: NodeId, pair: &RecentEdges) -> [u64; 2] {
    [AdjacencyKey::Sent(from), AdjacencyKey::Received(to)].map(|key| {
        let count = |last: Timestamp| {
            view.graph
                .timeline(key)
                .count_between(last.next(), view.now)
        };
        pair.time(1).map_or(0, count)
    })
}

pub fn habit_features(stats: &LinkStats, now: QueryTime, row: &mut impl FeatureSink) {
    let sent = stats.src.node_stats.sent.edges.iter();
    let run = sent.take_while(|edge| edge.dst == stats.dst.node_stats.node);
    put!(row, "habits.run" => fast_log1p(run.count() as f32));
    let pairs = [("forward", &stats.forward), ("backward", &stats.backward)];
    for ((direction, pair), [sent, received]) in pairs.into_iter().zip(stats.since_pair) {
        put!(row, "habits.{direction}.sent_since" => fast_log1p(sent as f32));
        put!(row, "habits.{direction}.received_since" => fast_log1p(received as f32));
        let ages = || pair.edges.iter().map(|edge| now.ts - edge.ts);
        for (name, period) in [("hour", Span::DAY), ("weekday", Span::WEEK)] {
            let nearness = |age| (1.0 - 8.0 * circular_distance(age, Span(0), period)).max(0.0);
            let earlier = ages().filter(|age| *age > Span::HOUR * 12);
            put!(row, "habits.{direction}.usual_{name}" => earlier.map(nearness).sum());
        }
        put!(row, "habits.{direction}.last8" => now.recency(pair.time(8)));
        put!(row, "habits.{direction}.times" => pair.edges.len() as f32);
    }
}
