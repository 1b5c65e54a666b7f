//! PULSE's features: the numbers that describe a possible edge, each beside its name.
//!
//! Stored models refer to features by name. Add features freely, but never change what one means.

use std::fmt::Arguments;

use tidegraph_core::{Span, Timestamp};
use tidegraph_storage::NodeId;

use super::extract::{LinkStats, NeighborActivity};
use super::habit_features::habit_features;
use super::node_stats::{NeighborEdges, NodeStats, RecentEdges, SLOW_SCALES, WalkEnd};
use super::time_scales::{Decayed, SCALES, TimeScales, add, fast_log1p, fast_log1p_weight};
use super::walk_features::walk_features;

const DIRECTIONS: [&str; 2] = ["sent", "received"];

/// Takes features in their fixed order, and keeps either their values or their names.
pub trait FeatureSink {
    fn put(&mut self, name: Arguments, value: f32);
}

impl FeatureSink for Vec<f32> {
    #[inline(always)]
    fn put(&mut self, _name: Arguments, value: f32) {
        self.push(value);
    }
}

impl FeatureSink for Vec<String> {
    fn put(&mut self, name: Arguments, _value: f32) {
        self.push(name.to_string());
    }
}

macro_rules! put {
    ($row:expr, $name:literal => $value:expr) => {
        $row.put(format_args!($name), $value)
    };
}
pub(super) use put;

/// The names of the features, with or without those of the walks, in the order of their [`values`].
pub fn names(scales: &TimeScales, with_walks: bool) -> Vec<String> {
    let (mut names, ts) = (Vec::new(), Timestamp(0));
    let stats = LinkStats {
        walks: with_walks.then(Default::default),
        ..LinkStats::default()
    };
    all_features(&stats, QueryTime { scales, ts }, &mut names);
    names
}

/// Appends the features of a link at `ts` to `row`.
pub fn values(stats: &LinkStats, scales: &TimeScales, ts: Timestamp, row: &mut Vec<f32>) {
    all_features(stats, QueryTime { scales, ts }, row);
}

/// The time of a query.
#[derive(Clone, Copy)]
pub struct QueryTime<'a> {
    pub scales: &'a TimeScales,
    pub ts: Timestamp,
}

impl QueryTime<'_> {
    #[inline]
    pub fn recency(self, then: Option<Timestamp>) -> f32 {
        self.scales.recency(then.map(|then| self.ts - then))
    }
}

fn all_features(stats: &LinkStats, now: QueryTime, row: &mut impl FeatureSink) {
    let (src, dst) = (&stats.src.node_stats, &stats.dst.node_stats);
    for (name, end) in [("src", &stats.src), ("dst", &stats.dst)] {
        activity_features(name, &end.node_stats, now, row);
        behaviour_features(name, &end.node_stats, now, row);
        neighbor_activity_features(name, &end.latest, now, row);
    }
    for (direction, edges) in [("forward", &stats.forward), ("backward", &stats.backward)] {
        edge_list_features("pair", direction, edges, &[1, 2, 3], now, row);
        put!(row, "pair.{direction}.first" => now.recency(edges.first));
        let today = edges.since(Some(now.ts - Span::DAY));
        put!(row, "pair.{direction}.in_a_day" => fast_log1p(today as f32));
    }
    reciprocity_features(stats, row);
    put!(row, "pair.is_loop" => f32::from(src.node == dst.node));
    neighbor_rank_features("src", src, dst.node, row);
    neighbor_rank_features("dst", dst, src.node, row);
    common_neighbor_features(src, dst, now, row);
    short_walk_features(&stats.walk_ends, dst, row);
    for scale in 0..2 {
        let [short, long] = [scale, scale + 1].map(|at| fast_log1p(stats.graph_edges[at] as f32));
        put!(row, "graph.surge{scale}" => short - long);
    }
    for (name, hours) in [("midnight", 0), ("morning", 6)] {
        let distance = circular_distance(now.ts - Timestamp(0), Span::HOUR * hours, Span::DAY);
        put!(row, "clock.from_{name}" => distance);
    }
    habit_features(stats, now, row);
    if let Some(walks) = &stats.walks {
        walk_features(walks, src.node, dst, now, row);
    }
}

/// How far two lengths are apart on a circle of length `period`, from 0 to 1.
#[inline]
pub fn circular_distance(left: Span, right: Span, period: Span) -> f32 {
    let ahead = left.0.wrapping_sub(right.0).rem_euclid(period.0);
    2.0 * ahead.min(period.0 - ahead) as f32 / period.0 as f32
}

#[inline]
fn edge_list_features(
    of: &str,
    direction: &str,
    edges: &RecentEdges,
    ranks: &[usize],
    now: QueryTime,
    row: &mut impl FeatureSink,
) {
    put!(row, "{of}.{direction}.count" => fast_log1p(edges.count as f32));
    for &rank in ranks {
        put!(row, "{of}.{direction}.last{rank}" => now.recency(edges.time(rank)));
    }
    for (scale, count) in SLOW_SCALES.into_iter().zip(edges.within) {
        put!(row, "{of}.{direction}.within{scale}" => fast_log1p(count as f32));
    }
    let freshness = |graph_edges: u64| fast_log1p(65536.0 / (graph_edges + 1) as f32);
    put!(row, "{of}.{direction}.freshness" => edges.graph_edges_since.map_or(0.0, freshness));
    for (scale, weight) in edges.decayed.into_iter().enumerate() {
        put!(row, "{of}.{direction}.decayed{scale}" => fast_log1p_weight(weight));
    }
}

/// What has happened since the pair's last edge each way: whose turn it is.
fn reciprocity_features(stats: &LinkStats, row: &mut impl FeatureSink) {
    let (src, dst) = (&stats.src.node_stats, &stats.dst.node_stats);
    let (forward, backward) = (&stats.forward, &stats.backward);
    for (name, edges, since) in [
        ("backward_since_forward", backward, forward),
        ("forward_since_backward", forward, backward),
        ("dst_loops_since_forward", &dst.loops, forward),
        ("dst_sent_since_forward", &dst.sent, forward),
        ("src_sent_since_backward", &src.sent, backward),
        ("src_loops_since_backward", &src.loops, backward),
    ] {
        let count = since.time(1).map_or(0, |last| edges.since(Some(last)));
        put!(row, "pair.{name}" => fast_log1p(count as f32));
    }
    let is_due = backward.time(1) > forward.time(1);
    put!(row, "pair.answer_is_due" => f32::from(is_due));
}

/// How much a node did, how lately, and in which order.
fn activity_features(end: &str, node: &NodeStats, now: QueryTime, row: &mut impl FeatureSink) {
    let (sent, received, loops) = (&node.sent, &node.received, &node.loops);
    edge_list_features(end, "sent", sent, &[1, 2, 4, 16], now, row);
    edge_list_features(end, "received", received, &[1, 2, 4, 16], now, row);
    edge_list_features(end, "loops", loops, &[1, 2], now, row);
    let first = [sent.first, received.first, loops.first]
        .into_iter()
        .flatten();
    put!(row, "{end}.first" => now.recency(first.min()));
    let last = sent.time(1).max(received.time(1)).max(loops.time(1));
    put!(row, "{end}.last" => now.recency(last));
    put!(row, "{end}.is_unseen" => f32::from(last.is_none()));
    for (name, edges, since) in [
        ("received_since_loop", received, loops),
        ("received_since_sent", received, sent),
        ("sent_since_loop", sent, loops),
        ("sent_since_received", sent, received),
        ("sent_at_once", sent, sent),
    ] {
        put!(row, "{end}.{name}" => fast_log1p(edges.since(since.time(1)) as f32));
    }
}

/// Whom a node deals with, whether it answers, and at which hours.
fn behaviour_features(end: &str, node: &NodeStats, now: QueryTime, row: &mut impl FeatureSink) {
    let (mut answered, mut was_answered) = (0, 0);
    let mut unanswered = Decayed::default();
    for neighbor in &node.neighbors {
        let [to, from] = &neighbor.contacts;
        answered += u32::from(from.last.is_some() && to.last >= from.last);
        was_answered += u32::from(to.last.is_some() && from.last >= to.last);
        if from.last > to.last {
            add(&mut unanswered, from.decayed);
        }
    }
    let [receivers, senders] = node.distinct.map(|count| count as f32);
    put!(row, "{end}.answered" => answered as f32 / (senders + 1.0));
    put!(row, "{end}.was_answered" => was_answered as f32 / (receivers + 1.0));
    put!(row, "{end}.unanswered" => fast_log1p_weight(unanswered[1]));
    for (direction, edges, neighbors) in [
        ("sent", &node.sent, receivers),
        ("received", &node.received, senders),
    ] {
        put!(row, "{end}.{direction}.variety" => neighbors / (edges.edges.len() + 1) as f32);
    }
    let (mut near, mut earlier) = (0.0, 0.0);
    for edge in node.sent.edges.iter().chain(&node.loops.edges) {
        let delta = now.ts - edge.ts;
        if delta > Span::HOUR * 12 {
            near += (1.0 - 4.0 * circular_distance(delta, Span(0), Span::DAY)).max(0.0);
            earlier += 1.0;
        }
    }
    put!(row, "{end}.usual_hour" => (near + 0.5) / (earlier + 4.0));
}

fn neighbor_activity_features(
    end: &str,
    latest: &[NeighborActivity; 2],
    now: QueryTime,
    row: &mut impl FeatureSink,
) {
    for (direction, neighbor) in DIRECTIONS.into_iter().zip(latest) {
        put!(row, "{end}.{direction}.partner.last_sent" => now.recency(neighbor.last_sent));
        put!(row, "{end}.{direction}.partner.last_received" => now.recency(neighbor.last_received));
        put!(row, "{end}.{direction}.partner.last_loop" => now.recency(neighbor.last_loop));
        let lately = neighbor.received_recently as f32;
        put!(row, "{end}.{direction}.partner.received_lately" => fast_log1p(lately));
    }
}

/// Where `other` stands among a node's latest partners.
fn neighbor_rank_features(end: &str, node: &NodeStats, other: NodeId, row: &mut impl FeatureSink) {
    let contacts = node.neighbor(other).map(|neighbor| neighbor.contacts);
    let contacts: [NeighborEdges; 2] = contacts.unwrap_or_default();
    for ((direction, contact), all) in DIRECTIONS
        .into_iter()
        .zip(contacts)
        .zip([&node.sent, &node.received])
    {
        let rank = contact
            .last
            .map_or(0.0, |_| 1.0 / (contact.rank + 1) as f32);
        put!(row, "{end}.{direction}.other.place" => rank);
        let share = contact.decayed[SCALES - 1] / (all.decayed[SCALES - 1] + 0.01);
        put!(row, "{end}.{direction}.other.share" => share);
    }
}

/// The partners that both ends have, for each way in which the two edges can point.
fn common_neighbor_features(
    src: &NodeStats,
    dst: &NodeStats,
    now: QueryTime,
    row: &mut impl FeatureSink,
) {
    #[derive(Default, Clone, Copy)]
    struct Shared {
        count: u32,
        weight: f32,
        /// The last time at which one partner had met both ends since.
        both: Option<Timestamp>,
    }
    let (mut shared, mut together) = ([[Shared::default(); 2]; 2], 0u32);
    let mut latest = [0f32; 2];
    for theirs in dst.neighbors.iter().filter(|_| src.node != dst.node) {
        let Some(ours) = src.neighbor(theirs.node) else {
            continue;
        };
        for (shared, ours) in shared.iter_mut().zip(&ours.contacts) {
            for (shared, theirs) in shared.iter_mut().zip(&theirs.contacts) {
                if ours.last.is_some() && theirs.last.is_some() {
                    shared.count += 1;
                    shared.weight += (ours.decayed[2] * theirs.decayed[2]).sqrt();
                    shared.both = shared.both.max(ours.last.min(theirs.last));
                    together += u32::from(ours.last == theirs.last);
                    latest[0] = latest[0].max(1.0 / (ours.rank + 1) as f32);
                    latest[1] = latest[1].max(1.0 / (theirs.rank + 1) as f32);
                }
            }
        }
    }
    for (ours, shared) in DIRECTIONS.into_iter().zip(shared) {
        for (theirs, shared) in DIRECTIONS.into_iter().zip(shared) {
            put!(row, "shared.{ours}.{theirs}.count" => fast_log1p(shared.count as f32));
            put!(row, "shared.{ours}.{theirs}.weight" => fast_log1p_weight(shared.weight));
            put!(row, "shared.{ours}.{theirs}.last" => now.recency(shared.both));
        }
    }
    put!(row, "shared.at_once" => fast_log1p(together as f32));
    put!(row, "shared.src_place" => latest[0]);
    put!(row, "shared.dst_place" => latest[1]);
}

/// Walks from the sender to the receiver over two other nodes: all that links a user to a new item.
fn short_walk_features(walks: &[WalkEnd], dst: &NodeStats, row: &mut impl FeatureSink) {
    let (mut count, mut sums) = (0u32, Decayed::default());
    for walk in walks {
        if let Some(neighbor) = dst.neighbor(walk.node) {
            let [to, from] = neighbor.contacts.map(|contact| contact.decayed);
            let last_step = |scale: usize| (to[scale] + from[scale]).min(1.0);
            add(
                &mut sums,
                std::array::from_fn(|at| walk.weights[at] * last_step(at)),
            );
            count += 1;
        }
    }
    put!(row, "walks.count" => fast_log1p(count as f32));
    put!(row, "walks.share" => count as f32 / (walks.len() + 4) as f32);
    for (scale, sum) in sums.into_iter().enumerate().skip(1) {
        put!(row, "walks.decayed{scale}" => fast_log1p_weight(sum));
    }
}
