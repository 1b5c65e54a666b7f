//! The rules behind a link model's floors, by scans of a list of edges.

use tidegraph_core::{Span, Timestamp};

use crate::conformance::fixture::Event;

/// The first three also rank.
pub const RULES: [&str; 5] = [
    "the pair's last time, then the receiver's",
    "popular lately",
    "popular lately, and new to this sender",
    "the pair has occurred",
    "the pair is new",
];

/// Each rule's score for each of `asked`, of which the first is the first edge of the range.
pub fn rule_scores(events: &[Event], asked: &[Event], lead: Span) -> [Vec<f64>; 5] {
    let start = asked[0].2 - lead;
    let earlier = Vec::from_iter(events.iter().filter(|edge| edge.2 < start));
    let last_tenth = &earlier[earlier.len() - earlier.len().div_ceil(10)..];
    let lately = last_tenth.first().map(|edge| start - edge.2);
    let keys = Vec::from_iter(asked.iter().map(|&(src, dst, ts)| {
        let end = ts - lead;
        let received = Vec::from_iter(events.iter().filter(|it| it.1 == dst && it.2 < end));
        let recency = |last: Option<&&Event>| last.map_or(i64::MIN, |edge| (edge.2 - end).0);
        let pair = recency(received.iter().rfind(|edge| edge.0 == src));
        let since = lately.map_or(Timestamp::MIN, |lately| end - lately);
        let count = received.iter().filter(|edge| edge.2 >= since).count() as i64;
        let (receiver, is_new) = (recency(received.last()), i64::from(pair == i64::MIN));
        [
            [pair, receiver, 0],
            [count, receiver, 0],
            [is_new, count, receiver],
            [1 - is_new, 0, 0],
            [is_new, 0, 0],
        ]
    }));
    std::array::from_fn(|rule| {
        let mut sorted = Vec::from_iter(keys.iter().map(|of_link| of_link[rule]));
        sorted.sort_unstable();
        let place = |key| sorted.partition_point(|other| *other < key) as f64;
        keys.iter().map(|of_link| place(of_link[rule])).collect()
    })
}
