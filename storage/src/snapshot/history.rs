//! The edges of one node or one pair, looked up by time. Nothing here allocates.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};
use tidegraph_core::{TimeRange, Timestamp};

use super::{Cutoff, Snapshot, edge_at};
use crate::run::Run;
use crate::{Edge, EdgeId, NodeId};

/// Which of a node's edges make its history. A loop belongs to all three, once.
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

/// A list of edges that the indexes keep in time order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AdjacencyKey {
    /// From the node to others.
    Sent(NodeId),
    /// From others to the node.
    Received(NodeId),
    /// From the node to itself.
    SelfLoops(NodeId),
    /// From the first node to the second, which may be the same.
    Pair(NodeId, NodeId),
}

/// A run with its number.
type Numbered<'a> = (u32, &'a Run);

/// The edges that a [`AdjacencyKey`] picks.
#[derive(Clone, Copy)]
pub struct Timeline<'a> {
    snapshot: &'a Snapshot,
    selector: AdjacencyKey,
}

impl<'a> Timeline<'a> {
    #[inline]
    fn runs(self, range: TimeRange) -> impl DoubleEndedIterator<Item = Numbered<'a>> {
        let runs = self.snapshot.numbered_runs();
        runs.filter(move |(_, run)| run.overlaps(range))
    }

    /// The part of each run's list that is at or after `start` and strictly before `end`.
    #[inline]
    fn parts(self, start: Cutoff, end: Cutoff) -> impl Iterator<Item = (Numbered<'a>, &'a [u32])> {
        let runs = self.runs(TimeRange::new(start.ts, end.ts));
        runs.map(move |run| {
            let list = run.1.select(self.selector);
            let list = &list[..end.count_in(run, list)];
            (run, &list[start.count_in(run, list)..])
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
        let parts = self.parts(start.into(), end.into());
        parts.map(|(_, part)| part.len() as u64).sum()
    }

    /// The time of the first in `range`.
    #[inline]
    pub fn first(self, range: TimeRange) -> Option<Timestamp> {
        let mut first = range.end;
        for (_, run) in self.runs(range) {
            if run.facts.first_ts < first {
                let list = run.select(self.selector);
                let position = list.get(run.count_before(list, range.start));
                first = position.map_or(first, |at| first.min(run.time(*at)));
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
        for (number, run) in self.runs(TimeRange::before(end.ts)).rev() {
            if last < Some(run.facts.last_ts) {
                let list = run.select(self.selector);
                let position = list[..end.count_in((number, run), list)].last();
                last = last.max(position.map(|at| run.time(*at)));
            }
        }
        last
    }

    /// Replaces the contents of `newest` with the last `k` strictly before `end`, newest first.
    #[inline]
    pub fn recent<'b>(self, end: impl Into<Cutoff<'b>>, k: usize, newest: &mut Vec<Edge>) {
        let end = end.into();
        let (node, is_sender) = match self.selector {
            AdjacencyKey::Received(node) => (node, false),
            AdjacencyKey::Sent(node)
            | AdjacencyKey::SelfLoops(node)
            | AdjacencyKey::Pair(node, _) => (node, true),
        };
        newest.clear();
        for run in self.runs(TimeRange::before(end.ts)).rev() {
            if could_improve(newest, k, run.1)
                && let list @ [_, ..] = run.1.select(self.selector)
            {
                let earlier = list[..end.count_in(run, list)].iter().rev();
                let earlier = earlier.map(|position| (*position, is_sender));
                merge_newest(newest, k, run, node, earlier);
            }
        }
    }

    /// Those in `range`, in no particular order.
    pub fn edges(self, range: TimeRange) -> impl Iterator<Item = Edge> + 'a {
        let parts = self.parts(range.start.into(), range.end.into());
        parts.flat_map(|((number, run), part)| {
            (part.iter()).map(move |position| edge_at(number, run, *position))
        })
    }
}

impl Snapshot {
    /// The edges that `selector` picks.
    #[inline]
    pub fn timeline(&self, selector: AdjacencyKey) -> Timeline<'_> {
        Timeline {
            snapshot: self,
            selector,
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
        for (number, run) in self.numbered_runs().rev() {
            if run.facts.first_ts >= end.ts || !could_improve(newest, k, run) {
                continue;
            }
            let Some([sent, received, looped]) = run.lists(node) else {
                continue;
            };
            let lists = match direction {
                Direction::Out => [sent, &[], looped],
                Direction::In => [&[], received, looped],
                Direction::Both => [sent, received, looped],
            };
            let [mut sent, mut received, mut looped] = end.cut((number, run), lists);
            let descending = std::iter::from_fn(|| {
                // One more than each list's last position, so that an empty list never leads.
                let last = |list: &[u32]| list.last().map_or(0, |at| at + 1);
                let lasts = [last(sent), last(received), last(looped)];
                let latest = lasts[0].max(lasts[1]).max(lasts[2]);
                for (list, last) in [&mut sent, &mut received, &mut looped]
                    .into_iter()
                    .zip(lasts)
                {
                    *list = &list[..list.len().saturating_sub(usize::from(last == latest))];
                }
                Some((latest.checked_sub(1)?, latest != lasts[1]))
            });
            merge_newest(newest, k, (number, run), node, descending);
        }
    }

    /// Every loop in `range`, in no particular order.
    pub fn self_loops(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
        let runs = self
            .numbered_runs()
            .filter(move |(_, run)| run.overlaps(range));
        runs.flat_map(move |(number, run)| {
            let inside = run.positions(range);
            let loops = run.all_loops().iter().filter(move |at| inside.contains(at));
            loops.map(move |position| edge_at(number, run, *position))
        })
    }
}

/// Whether `run`, which arrived before the runs of `newest`, may hold one of the last `k`.
#[inline]
fn could_improve(newest: &[Edge], k: usize, run: &Run) -> bool {
    newest.len() < k
        || newest
            .last()
            .is_some_and(|edge| edge.ts < run.facts.last_ts)
}

/// Keeps the newest `k` of `newest` and of the edges of `node` at a run's `descending` positions.
/// Each comes with whether `node` is its sender, so that only the other end is read.
#[inline]
fn merge_newest(
    newest: &mut Vec<Edge>,
    k: usize,
    (number, run): Numbered,
    node: NodeId,
    descending: impl Iterator<Item = (u32, bool)>,
) {
    let held = newest.len();
    let ends = |is_sender, other| select_unpredictable(is_sender, (node, other), (other, node));
    // Positions first: the reads of the edges then do not wait for each other.
    newest.extend(descending.take(k).map(|(position, is_sender)| {
        let (src, dst) = ends(is_sender, NodeId::UNSEEN);
        let id = EdgeId {
            run: number,
            position,
        };
        let ts = Timestamp(0);
        Edge { ts, id, src, dst }
    }));
    for edge in &mut newest[held..] {
        let (position, is_sender) = (edge.id.position, edge.src == node);
        let others = select_unpredictable(is_sender, &run.dst, &run.src);
        (edge.src, edge.dst) = ends(is_sender, NodeId(others.get(position as usize)));
        edge.ts = run.time(position);
    }
    if held > 0
        && newest
            .get(held)
            .is_some_and(|edge| *edge > newest[held - 1])
    {
        newest.sort_unstable_by(|left, right| right.cmp(left));
    }
    newest.truncate(k);
}
