//! The features that come from a sender's [`Walks`]. They cost as much as all others together, so
//! only a network that ranks receivers reads them.

use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, EdgeId, NodeId};

use super::features::{FeatureSink, QueryTime, put};
use super::habit_features::SenderHabits;
use super::node_stats::{GraphAsOf, NodeStats};
use super::time_scales::{Decayed, SCALES, add, fast_log1p, fast_log1p_weight};
use crate::error::Result;
use crate::inputs::Features;
use crate::inputs::walks::{GROUPS, SimilarSender, WalkLimits, Walks};

const LIMITS: WalkLimits = WalkLimits {
    read: [96, 48, 24],
    followed: [48, 16, 4],
    reach: 4,
};

/// What describes a receiver at a time: its edges in all, its first, its edges within the slowest
/// time scale, its last, and its last loop.
const PROFILE: [&str; 5] = ["popularity", "age", "trend", "idle", "loop"];

type Profile = [f32; PROFILE.len()];

/// The walks from a link's sender.
#[derive(Default)]
pub struct WalkStats {
    walks: Walks,
    /// Each start's receiver as it was when the sender chose it.
    chosen: Vec<Profile>,
    habits: SenderHabits,
}

impl WalkStats {
    pub fn read(
        &mut self,
        view: GraphAsOf,
        sender: &NodeStats,
        properties: &Features,
    ) -> Result<()> {
        (self.walks).read(
            view.graph,
            view.now,
            &sender.sent.edges,
            &LIMITS,
            properties,
        )?;
        self.habits = SenderHabits::read(view, sender);
        self.chosen.clear();
        let starts = self.walks.starts.iter();
        (self.chosen).extend(starts.map(|edge| profile_at(view, edge.dst, edge.ts)));
        Ok(())
    }

    /// The sender's latest edge whose receiver leads to `dst`, or else shares a sender with it.
    pub fn related_edge(&self, dst: &NodeStats) -> Option<EdgeId> {
        let direct = self.walks.transitions.get(&dst.node).map(|it| it.starts);
        let shared = || (self.shared_senders(dst)).fold(0, |all, (_, it)| all | it.starts);
        let starts = direct.filter(|starts| *starts != 0).unwrap_or_else(shared);
        Some(self.walks.starts.get(starts.trailing_zeros() as usize)?.id)
    }

    /// The similar senders among the latest of `dst`, each with the time of its last edge to it.
    fn shared_senders(&self, dst: &NodeStats) -> impl Iterator<Item = (Timestamp, &SimilarSender)> {
        let senders = dst.neighbors.iter();
        senders.filter_map(|it| Some((it.contacts[1].last?, self.walks.senders.get(&it.node)?)))
    }
}

fn profile_at(view: GraphAsOf, node: NodeId, ts: Timestamp) -> Profile {
    let received = view.graph.timeline(AdjacencyKey::Received(node));
    let loops = view.graph.timeline(AdjacencyKey::SelfLoops(node));
    let (scales, lately) = (view.scales, ts - view.scales.spans[SCALES - 1]);
    profile(
        QueryTime { scales, ts },
        [Timestamp::MIN, lately].map(|since| received.count_between(since, ts)),
        [
            received.first(TimeRange::before(ts)),
            received.last_before(ts),
            loops.last_before(ts),
        ],
    )
}

fn profile(now: QueryTime, counts: [u64; 2], times: [Option<Timestamp>; 3]) -> Profile {
    let [all, lately] = counts.map(|count| fast_log1p(count as f32));
    let [first, last, last_loop] = times.map(|then| now.recency(then));
    [all, first, lately, last, last_loop]
}

pub fn walk_features(
    stats: &WalkStats,
    src: NodeId,
    dst: &NodeStats,
    now: QueryTime,
    row: &mut impl FeatureSink,
) {
    transition_features(&stats.walks, dst.node, row);
    shared_sender_features(stats, dst, now, row);
    let latest = dst.received.edges.iter().find(|edge| edge.src != src);
    let latest = latest.and_then(|edge| stats.walks.senders.get(&edge.src));
    let (weight, followed) = latest.map_or((0.0, 0), |it| (it.weight(), it.followed));
    put!(row, "senders.latest.weight" => fast_log1p_weight(weight));
    put!(row, "senders.latest.followed" => fast_log1p(followed as f32));
    profile_features(&stats.chosen, dst, now, row);
    stats.habits.features(row);
}

/// What others, and the sender itself, chose near the sender's latest receivers.
fn transition_features(walks: &Walks, dst: NodeId, row: &mut impl FeatureSink) {
    let found = walks.transitions.get(&dst).copied().unwrap_or_default();
    let scaled = |share: f32| fast_log1p(256.0 * share);
    for group in 0..GROUPS {
        put!(row, "transitions.next{group}" => scaled(found.next[group]));
        put!(row, "transitions.after{group}" => scaled(found.after[group]));
        put!(row, "transitions.alike{group}" => scaled(found.alike[group]));
        put!(row, "transitions.before{group}" => scaled(found.before[group]));
    }
    put!(row, "transitions.own_next" => fast_log1p_weight(found.own_next));
    put!(row, "transitions.own_after" => fast_log1p_weight(found.own_after));
    put!(row, "transitions.starts" => found.starts.count_ones() as f32);
}

/// The senders that the receiver shares with the sender's latest receivers.
fn shared_sender_features(
    stats: &WalkStats,
    dst: &NodeStats,
    now: QueryTime,
    row: &mut impl FeatureSink,
) {
    let (mut weights, [mut near, mut decayed]) = ([0.0; GROUPS], [Decayed::default(); 2]);
    let (mut count, mut strongest, mut starts) = (0.0, 0f32, 0u32);
    for (last, sender) in stats.shared_senders(dst) {
        let (weight, gap) = (sender.weight(), last.max(sender.ts) - last.min(sender.ts));
        weights = std::array::from_fn(|group| weights[group] + sender.weights[group]);
        for (sums, span) in [(&mut near, gap), (&mut decayed, now.ts - last)] {
            add(sums, now.scales.decay(span).map(|it| it * weight));
        }
        (count, strongest) = (count + 1.0, strongest.max(weight));
        starts |= sender.starts;
    }
    let senders = (dst.distinct[1] + 2) as f32;
    for (group, weight) in weights.into_iter().enumerate() {
        put!(row, "senders.cosine{group}" => fast_log1p_weight(weight / senders.sqrt()));
    }
    for scale in 0..SCALES - 1 {
        put!(row, "senders.near{scale}" => fast_log1p_weight(near[scale] / senders.sqrt()));
        put!(row, "senders.decayed{scale}" => fast_log1p_weight(decayed[scale]));
    }
    put!(row, "senders.count" => fast_log1p(count));
    put!(row, "senders.share" => count / senders);
    put!(row, "senders.strongest" => strongest);
    put!(row, "senders.starts" => starts.count_ones() as f32);
}

/// How the receiver compares with those that the sender has `chosen` lately.
fn profile_features(
    chosen: &[Profile],
    dst: &NodeStats,
    now: QueryTime,
    row: &mut impl FeatureSink,
) {
    let (received, count) = (&dst.received, chosen.len().max(1) as f32);
    let times = [received.first, received.time(1), dst.loops.time(1)];
    let own = profile(now, [received.count, received.within[1]], times);
    for (index, name) in PROFILE.into_iter().enumerate() {
        let values = || chosen.iter().map(|profile| profile[index]);
        let gaps = || values().map(|value| (value - own[index]).abs());
        let (last_gap, least_gap) = (gaps().next(), gaps().reduce(f32::min));
        put!(row, "profile.{name}.last" => values().next().unwrap_or(0.0));
        put!(row, "profile.{name}.mean" => values().sum::<f32>() / count);
        put!(row, "profile.{name}.last_gap" => fast_log1p(8.0 * last_gap.unwrap_or(0.0)));
        put!(row, "profile.{name}.mean_gap" => fast_log1p(8.0 * gaps().sum::<f32>() / count));
        put!(row, "profile.{name}.least_gap" => fast_log1p(32.0 * least_gap.unwrap_or(0.0)));
    }
}
