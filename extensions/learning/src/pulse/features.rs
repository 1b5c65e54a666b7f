//! PULSE's features: the numbers that describe a possible edge, each beside its name.
//!
//! Stored models refer to features by name. Add features freely, but never change what one means.

use std::fmt::Arguments;

use tidegraph_core::{Span, Timestamp};
use tidegraph_storage::NodeId;

use super::clock::{Clock, Decayed, SCALES, add, squash, squash_weight};
use super::evidence::{Evidence, Surroundings};
use super::profile::{Contact, Profile, Recent, SLOW, WalkEnd};

const WAYS: [&str; 2] = ["sent", "received"];

/// Takes features in their fixed order, and keeps either their values or their names.
pub trait Row {
    fn put(&mut self, name: Arguments, value: f32);
}

impl Row for Vec<f32> {
    #[inline(always)]
    fn put(&mut self, _name: Arguments, value: f32) {
        self.push(value);
    }
}

impl Row for Vec<String> {
    fn put(&mut self, name: Arguments, _value: f32) {
        self.push(name.to_string());
    }
}

macro_rules! put {
    ($row:expr, $name:literal => $value:expr) => {
        $row.put(format_args!($name), $value)
    };
}

/// The names of all features, in the order of their [`values`].
pub fn names(clock: &Clock) -> Vec<String> {
    let (mut names, ts) = (Vec::new(), Timestamp(0));
    describe(&Evidence::default(), Now { clock, ts }, &mut names);
    names
}

/// Appends the features of a link at `ts` to `row`.
pub fn values(evidence: &Evidence, clock: &Clock, ts: Timestamp, row: &mut Vec<f32>) {
    describe(evidence, Now { clock, ts }, row);
}

/// The time of a query.
#[derive(Clone, Copy)]
struct Now<'a> {
    clock: &'a Clock,
    ts: Timestamp,
}

impl Now<'_> {
    #[inline]
    fn recency(self, then: Option<Timestamp>) -> f32 {
        self.clock.recency(then.map(|then| self.ts - then))
    }
}

fn describe(evidence: &Evidence, now: Now, row: &mut impl Row) {
    let (src, dst) = (&evidence.src.profile, &evidence.dst.profile);
    for (name, end) in [("src", &evidence.src), ("dst", &evidence.dst)] {
        activity(name, &end.profile, now, row);
        habits(name, &end.profile, now, row);
        surroundings(name, &end.latest, now, row);
    }
    for (way, edges) in [
        ("forward", &evidence.forward),
        ("backward", &evidence.backward),
    ] {
        list("pair", way, edges, &[1, 2, 3], now, row);
        put!(row, "pair.{way}.first" => now.recency(edges.first));
        let today = edges.since(Some(now.ts - Span::DAY));
        put!(row, "pair.{way}.in_a_day" => squash(today as f32));
    }
    turns(evidence, row);
    put!(row, "pair.is_loop" => f32::from(src.node == dst.node));
    standing("src", src, dst.node, row);
    standing("dst", dst, src.node, row);
    two_steps(src, dst, now, row);
    three_steps(&evidence.walks, dst, row);
    for scale in 0..2 {
        let [short, long] = [scale, scale + 1].map(|at| squash(evidence.traffic[at] as f32));
        put!(row, "graph.surge{scale}" => short - long);
    }
    for (name, hours) in [("midnight", 0), ("morning", 6)] {
        let distance = apart(now.ts - Timestamp(0), Span::HOUR * hours, Span::DAY);
        put!(row, "clock.from_{name}" => distance);
    }
}

/// How far two lengths are apart on a circle of length `period`, from 0 to 1.
#[inline]
fn apart(left: Span, right: Span, period: Span) -> f32 {
    let ahead = left.0.wrapping_sub(right.0).rem_euclid(period.0);
    2.0 * ahead.min(period.0 - ahead) as f32 / period.0 as f32
}

#[inline]
fn list(of: &str, way: &str, edges: &Recent, places: &[usize], now: Now, row: &mut impl Row) {
    put!(row, "{of}.{way}.count" => squash(edges.count as f32));
    for &place in places {
        put!(row, "{of}.{way}.last{place}" => now.recency(edges.time(place)));
    }
    for (scale, count) in SLOW.into_iter().zip(edges.within) {
        put!(row, "{of}.{way}.within{scale}" => squash(count as f32));
    }
    let freshness = |traffic: u64| squash(65536.0 / (traffic + 1) as f32);
    put!(row, "{of}.{way}.freshness" => edges.traffic_since.map_or(0.0, freshness));
    for (scale, weight) in edges.decayed.into_iter().enumerate() {
        put!(row, "{of}.{way}.decayed{scale}" => squash_weight(weight));
    }
}

/// What has happened since the pair's last edge each way: whose turn it is.
fn turns(evidence: &Evidence, row: &mut impl Row) {
    let (src, dst) = (&evidence.src.profile, &evidence.dst.profile);
    let (forward, backward) = (&evidence.forward, &evidence.backward);
    for (name, edges, since) in [
        ("backward_since_forward", backward, forward),
        ("forward_since_backward", forward, backward),
        ("dst_loops_since_forward", &dst.loops, forward),
        ("dst_sent_since_forward", &dst.sent, forward),
        ("src_sent_since_backward", &src.sent, backward),
        ("src_loops_since_backward", &src.loops, backward),
    ] {
        let count = since.time(1).map_or(0, |last| edges.since(Some(last)));
        put!(row, "pair.{name}" => squash(count as f32));
    }
    let is_due = backward.time(1) > forward.time(1);
    put!(row, "pair.answer_is_due" => f32::from(is_due));
}

/// How much a node did, how lately, and in which order.
fn activity(end: &str, node: &Profile, now: Now, row: &mut impl Row) {
    let (sent, received, loops) = (&node.sent, &node.received, &node.loops);
    list(end, "sent", sent, &[1, 2, 4, 16], now, row);
    list(end, "received", received, &[1, 2, 4, 16], now, row);
    list(end, "loops", loops, &[1, 2], now, row);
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
        put!(row, "{end}.{name}" => squash(edges.since(since.time(1)) as f32));
    }
}

/// Whom a node deals with, whether it answers, and at which hours.
fn habits(end: &str, node: &Profile, now: Now, row: &mut impl Row) {
    let (mut answered, mut was_answered) = (0, 0);
    let mut unanswered = Decayed::default();
    for partner in &node.partners {
        let [to, from] = &partner.contacts;
        answered += u32::from(from.last.is_some() && to.last >= from.last);
        was_answered += u32::from(to.last.is_some() && from.last >= to.last);
        if from.last > to.last {
            add(&mut unanswered, from.decayed);
        }
    }
    let [receivers, senders] = node.distinct.map(|count| count as f32);
    put!(row, "{end}.answered" => answered as f32 / (senders + 1.0));
    put!(row, "{end}.was_answered" => was_answered as f32 / (receivers + 1.0));
    put!(row, "{end}.unanswered" => squash_weight(unanswered[1]));
    for (way, edges, partners) in [
        ("sent", &node.sent, receivers),
        ("received", &node.received, senders),
    ] {
        put!(row, "{end}.{way}.variety" => partners / (edges.edges.len() + 1) as f32);
    }
    let (mut near, mut earlier) = (0.0, 0.0);
    for edge in node.sent.edges.iter().chain(&node.loops.edges) {
        let gap = now.ts - edge.ts;
        if gap > Span::HOUR * 12 {
            near += (1.0 - 4.0 * apart(gap, Span(0), Span::DAY)).max(0.0);
            earlier += 1.0;
        }
    }
    put!(row, "{end}.usual_hour" => (near + 0.5) / (earlier + 4.0));
}

fn surroundings(end: &str, latest: &[Surroundings; 2], now: Now, row: &mut impl Row) {
    for (way, partner) in WAYS.into_iter().zip(latest) {
        put!(row, "{end}.{way}.partner.last_sent" => now.recency(partner.last_sent));
        put!(row, "{end}.{way}.partner.last_received" => now.recency(partner.last_received));
        put!(row, "{end}.{way}.partner.last_loop" => now.recency(partner.last_loop));
        let lately = partner.received_lately as f32;
        put!(row, "{end}.{way}.partner.received_lately" => squash(lately));
    }
}

/// Where `other` stands among a node's latest partners.
fn standing(end: &str, node: &Profile, other: NodeId, row: &mut impl Row) {
    let contacts = node.partner(other).map(|partner| partner.contacts);
    let contacts: [Contact; 2] = contacts.unwrap_or_default();
    for ((way, contact), all) in WAYS
        .into_iter()
        .zip(contacts)
        .zip([&node.sent, &node.received])
    {
        let place = contact
            .last
            .map_or(0.0, |_| 1.0 / (contact.place + 1) as f32);
        put!(row, "{end}.{way}.other.place" => place);
        let share = contact.decayed[SCALES - 1] / (all.decayed[SCALES - 1] + 0.01);
        put!(row, "{end}.{way}.other.share" => share);
    }
}

/// The partners that both ends have, for each way in which the two edges can point.
fn two_steps(src: &Profile, dst: &Profile, now: Now, row: &mut impl Row) {
    #[derive(Default, Clone, Copy)]
    struct Shared {
        count: u32,
        weight: f32,
        /// The last time at which one partner had met both ends since.
        both: Option<Timestamp>,
    }
    let (mut shared, mut together) = ([[Shared::default(); 2]; 2], 0u32);
    let mut latest = [0f32; 2];
    for theirs in dst.partners.iter().filter(|_| src.node != dst.node) {
        let Some(ours) = src.partner(theirs.node) else {
            continue;
        };
        for (shared, ours) in shared.iter_mut().zip(&ours.contacts) {
            for (shared, theirs) in shared.iter_mut().zip(&theirs.contacts) {
                if ours.last.is_some() && theirs.last.is_some() {
                    shared.count += 1;
                    shared.weight += (ours.decayed[2] * theirs.decayed[2]).sqrt();
                    shared.both = shared.both.max(ours.last.min(theirs.last));
                    together += u32::from(ours.last == theirs.last);
                    latest[0] = latest[0].max(1.0 / (ours.place + 1) as f32);
                    latest[1] = latest[1].max(1.0 / (theirs.place + 1) as f32);
                }
            }
        }
    }
    for (ours, shared) in WAYS.into_iter().zip(shared) {
        for (theirs, shared) in WAYS.into_iter().zip(shared) {
            put!(row, "shared.{ours}.{theirs}.count" => squash(shared.count as f32));
            put!(row, "shared.{ours}.{theirs}.weight" => squash_weight(shared.weight));
            put!(row, "shared.{ours}.{theirs}.last" => now.recency(shared.both));
        }
    }
    put!(row, "shared.at_once" => squash(together as f32));
    put!(row, "shared.src_place" => latest[0]);
    put!(row, "shared.dst_place" => latest[1]);
}

/// Walks from the sender to the receiver over two other nodes: all that links a user to a new item.
fn three_steps(walks: &[WalkEnd], dst: &Profile, row: &mut impl Row) {
    let (mut count, mut sums) = (0u32, Decayed::default());
    for walk in walks {
        if let Some(partner) = dst.partner(walk.node) {
            let [to, from] = partner.contacts.map(|contact| contact.decayed);
            let last_step = |scale: usize| (to[scale] + from[scale]).min(1.0);
            add(
                &mut sums,
                std::array::from_fn(|at| walk.weights[at] * last_step(at)),
            );
            count += 1;
        }
    }
    put!(row, "walks.count" => squash(count as f32));
    put!(row, "walks.share" => count as f32 / (walks.len() + 4) as f32);
    for (scale, sum) in sums.into_iter().enumerate().skip(1) {
        put!(row, "walks.decayed{scale}" => squash_weight(sum));
    }
}
