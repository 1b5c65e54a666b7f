//! The edges of one node or one pair, looked up by time. Nothing here allocates.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};
use tidegraph_core::{TimeRange, Timestamp};

use super::{Cutoff, Snapshot, WithOrdinal, edge_at};
use crate::segment::EdgeSegment;
use crate::{AdjacencyKey, Edge, EdgeId, NodeId};

/// Which of a node's edges form its history. A self-loop belongs to each direction, once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// Those that it sent.
    Out,
    /// Those that it received.
    In,
    /// All of them.
    #[default]
    Both,
}

/// The adjacency list of an [`AdjacencyKey`], across all segments.
#[derive(Clone, Copy)]
pub struct Timeline<'a> {
    snapshot: &'a Snapshot,
    key: AdjacencyKey,
}

impl<'a> Timeline<'a> {
    /// The part of each segment's list that is at or after `start` and strictly before `end`.
    #[inline]
    fn lists_between(
        self,
        start: Cutoff,
        end: Cutoff,
    ) -> impl Iterator<Item = (WithOrdinal<'a>, &'a [u32])> {
        let segments = self.snapshot.segments_in(TimeRange::new(start.ts, end.ts));
        segments.map(move |segment| {
            let list = segment.1.select(self.key);
            let list = &list[..end.count_in(segment, list)];
            (segment, &list[start.count_in(segment, list)..])
        })
    }

    /// How many lie in `range`.
    #[inline]
    pub fn count(self, range: TimeRange) -> u64 {
        self.count_between(range.start, range.end)
    }

    /// How many are at or after `start`, and strictly before `end`.
    #[inline]
    pub fn count_between<'b>(
        self,
        start: impl Into<Cutoff<'b>>,
        end: impl Into<Cutoff<'b>>,
    ) -> u64 {
        let lists_between = self.lists_between(start.into(), end.into());
        lists_between.map(|(_, list)| list.len() as u64).sum()
    }

    /// The time of the first in `range`.
    #[inline]
    pub fn first(self, range: TimeRange) -> Option<Timestamp> {
        let mut first = range.end;
        for (_, segment) in self.snapshot.segments_in(range) {
            if segment.stats.first_ts < first {
                let list = segment.select(self.key);
                let position = list.get(segment.count_before(list, range.start));
                first = position.map_or(first, |at| first.min(segment.time(*at)));
            }
        }
        (first < range.end).then_some(first)
    }

    /// The time of the last in `range`.
    #[inline]
    pub fn last(self, range: TimeRange) -> Option<Timestamp> {
        self.last_before(range.end).filter(|ts| *ts >= range.start)
    }

    /// The time of the last that is strictly before `end`.
    #[inline]
    pub fn last_before<'b>(self, end: impl Into<Cutoff<'b>>) -> Option<Timestamp> {
        let (end, mut last) = (end.into(), None);
        for (ordinal, segment) in self.snapshot.segments_in(TimeRange::before(end.ts)).rev() {
            if last < Some(segment.stats.last_ts) {
                let list = segment.select(self.key);
                let position = list[..end.count_in((ordinal, segment), list)].last();
                last = last.max(position.map(|at| segment.time(*at)));
            }
        }
        last
    }

    /// Replaces the contents of `newest` with the last `k` strictly before `end`, newest first.
    #[inline]
    pub fn recent<'b>(self, end: impl Into<Cutoff<'b>>, k: usize, newest: &mut Vec<Edge>) {
        let end = end.into();
        let is_sender = !matches!(self.key, AdjacencyKey::Received(_));
        newest.clear();
        for segment in self.snapshot.segments_in(TimeRange::before(end.ts)).rev() {
            if could_improve(newest, k, segment.1)
                && let list @ [_, ..] = segment.1.select(self.key)
            {
                let earlier = list[..end.count_in(segment, list)].iter().rev();
                let earlier = earlier.map(|position| (*position, is_sender));
                merge_newest(newest, k, segment, self.key.node(), earlier);
            }
        }
    }

    /// Replaces the contents of `earlier` and `later` with the `k` that come just before `edge` and
    /// the `k` just after it, nearest first. Only those strictly before `end` count.
    #[inline]
    pub fn around<'b>(
        self,
        edge: &Edge,
        end: impl Into<Cutoff<'b>>,
        k: usize,
        [earlier, later]: &mut [Vec<Edge>; 2],
    ) {
        let end = end.into();
        let split = |(ordinal, segment): WithOrdinal<'a>| {
            let list = segment.select(self.key);
            let list = &list[..end.count_in((ordinal, segment), list)];
            let (before, rest) = list.split_at(match ordinal.cmp(&edge.id.segment) {
                Ordering::Less => segment.count_before(list, edge.ts.next()),
                Ordering::Equal => list.partition_point(|at| *at < edge.id.position),
                Ordering::Greater => segment.count_before(list, edge.ts),
            });
            let is_itself = |at: &u32| EdgeId::new(ordinal, *at) == edge.id;
            let after = &rest[usize::from(rest.first().is_some_and(is_itself))..];
            (before, after)
        };
        earlier.clear();
        later.clear();
        let mut own = None;
        let until_edge = TimeRange::before(end.ts.min(edge.ts.next()));
        for (ordinal, segment) in self.snapshot.segments_in(until_edge).rev() {
            if could_improve(earlier, k, segment) {
                let ((before, after), existing) = (split((ordinal, segment)), earlier.len());
                own = own.or((ordinal == edge.id.segment).then_some(after));
                let positions = before.iter().rev().take(k);
                earlier.extend(positions.map(|at| edge_at(ordinal, segment, *at)));
                if existing > 0 {
                    earlier.sort_unstable_by(|left, right| right.cmp(left));
                    earlier.truncate(k);
                }
            }
        }
        for (ordinal, segment) in self.snapshot.segments_in(TimeRange::new(edge.ts, end.ts)) {
            let is_later = |last: &Edge| last.ts > segment.stats.first_ts;
            if later.len() < k || later.last().is_some_and(is_later) {
                let (own, existing) = (own.filter(|_| ordinal == edge.id.segment), later.len());
                let after = own.unwrap_or_else(|| split((ordinal, segment)).1);
                let positions = after.iter().take(k);
                later.extend(positions.map(|at| edge_at(ordinal, segment, *at)));
                if existing > 0 {
                    later.sort_unstable();
                    later.truncate(k);
                }
            }
        }
    }

    /// Those in `range`, in no particular order.
    pub fn edges(self, range: TimeRange) -> impl Iterator<Item = Edge> + 'a {
        let lists_between = self.lists_between(range.start.into(), range.end.into());
        lists_between.flat_map(|((ordinal, segment), list)| {
            (list.iter()).map(move |position| edge_at(ordinal, segment, *position))
        })
    }
}

impl Snapshot {
    /// The adjacency list of `key`.
    #[inline]
    pub fn timeline(&self, key: AdjacencyKey) -> Timeline<'_> {
        Timeline {
            snapshot: self,
            key,
        }
    }

    /// Whether (`src`, `dst`, `ts`) is an edge.
    pub fn contains(&self, src: NodeId, dst: NodeId, ts: Timestamp) -> bool {
        let pair = self.timeline(AdjacencyKey::Pair(src, dst));
        pair.first(TimeRange::at(ts)).is_some()
    }

    /// Replaces the contents of `newest` with the node's last `k` edges strictly before `end`, newest
    /// first.
    pub fn recent<'a>(
        &self,
        node: NodeId,
        direction: Direction,
        end: impl Into<Cutoff<'a>>,
        k: usize,
        newest: &mut Vec<Edge>,
    ) {
        let end = end.into();
        newest.clear();
        for (ordinal, segment) in self.enumerate_segments().rev() {
            if segment.stats.first_ts >= end.ts || !could_improve(newest, k, segment) {
                continue;
            }
            let Some([sent, received, self_loops]) = segment.lists(node) else {
                continue;
            };
            let lists = match direction {
                Direction::Out => [sent, &[], self_loops],
                Direction::In => [&[], received, self_loops],
                Direction::Both => [sent, received, self_loops],
            };
            let mut lists = end.cut((ordinal, segment), lists);
            let descending = std::iter::from_fn(|| {
                // Each list's last position plus one, so that an empty list is never the latest.
                let last = |list: &[u32]| list.last().map_or(0, |at| at + 1);
                let lasts = [last(lists[0]), last(lists[1]), last(lists[2])];
                let latest = lasts[0].max(lasts[1]).max(lasts[2]);
                for (list, last) in lists.iter_mut().zip(lasts) {
                    *list = &list[..list.len().saturating_sub(usize::from(last == latest))];
                }
                Some((latest.checked_sub(1)?, latest != lasts[1]))
            });
            merge_newest(newest, k, (ordinal, segment), node, descending);
        }
    }

    /// Every self-loop in `range`, in no particular order.
    pub fn self_loops(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
        self.segments_in(range).flat_map(move |(ordinal, segment)| {
            let (inside, loops) = (segment.positions(range), segment.self_loops());
            let loops = loops.filter(move |at| inside.contains(at));
            loops.map(move |position| edge_at(ordinal, segment, position))
        })
    }
}

/// Whether `segment`, which precedes the segments of `newest`, may hold one of the last `k`.
#[inline]
fn could_improve(newest: &[Edge], k: usize, segment: &EdgeSegment) -> bool {
    let is_older = |edge: &Edge| edge.ts < segment.stats.last_ts;
    newest.len() < k || newest.last().is_some_and(is_older)
}

/// Keeps the newest `k` of `newest` and of the edges of `node` at the `descending` positions. Each
/// position says whether `node` is the sender, so that only the other endpoint is read.
#[inline]
fn merge_newest(
    newest: &mut Vec<Edge>,
    k: usize,
    (ordinal, segment): WithOrdinal,
    node: NodeId,
    descending: impl Iterator<Item = (u32, bool)>,
) {
    let existing = newest.len();
    let endpoints =
        |is_sender, other| select_unpredictable(is_sender, (node, other), (other, node));
    // Positions are collected first, so that the reads of the edges can overlap.
    newest.extend(descending.take(k).map(|(position, is_sender)| {
        let (src, dst) = endpoints(is_sender, NodeId::UNSEEN);
        let id = EdgeId::new(ordinal, position);
        let ts = Timestamp(0);
        Edge { ts, id, src, dst }
    }));
    for edge in &mut newest[existing..] {
        let (position, is_sender) = (edge.id.position, edge.src == node);
        let others = select_unpredictable(is_sender, &segment.dst, &segment.src);
        (edge.src, edge.dst) = endpoints(is_sender, NodeId(others.get(position as usize)));
        edge.ts = segment.time(position);
    }
    if 0 < existing && existing < newest.len() && newest[existing] > newest[existing - 1] {
        newest.sort_unstable_by(|left, right| right.cmp(left));
    }
    newest.truncate(k);
}
