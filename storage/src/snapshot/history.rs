//! The edges of one node or one pair, looked up by time. Nothing here allocates.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::{Snapshot, edge_at};
use crate::run::Run;
use crate::{Edge, EdgeId, NodeId, TimeRange, Timestamp};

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
pub enum Selector {
    /// From the node to others.
    Sent(NodeId),
    /// From others to the node.
    Received(NodeId),
    /// From the node to itself.
    Loops(NodeId),
    /// From the first node to the second, which may be the same.
    Pair(NodeId, NodeId),
}

/// The edges that a [`Selector`] picks.
#[derive(Clone, Copy)]
pub struct Timeline<'a> {
    snapshot: &'a Snapshot,
    selector: Selector,
    /// The list in the first run, which is the only run or the largest, found once.
    first: &'a [u32],
}

impl<'a> Timeline<'a> {
    /// The lists, whole, of the runs that overlap `range`.
    #[inline]
    fn lists(self, range: TimeRange) -> impl DoubleEndedIterator<Item = (u32, &'a Run, &'a [u32])> {
        let runs = self.snapshot.numbered_runs();
        runs.filter(move |(_, run)| run.overlaps(range))
            .map(move |(number, run)| match number {
                0 => (number, run, self.first),
                _ => (number, run, run.select(self.selector)),
            })
            .filter(|(.., list)| !list.is_empty())
    }

    /// How many lie in `range`.
    #[inline]
    pub fn count(self, range: TimeRange) -> u64 {
        let lists = self.lists(range);
        lists
            .map(|(_, run, list)| run.within(list, range).len() as u64)
            .sum()
    }

    /// The time of the first in `range`.
    #[inline]
    pub fn first(self, range: TimeRange) -> Option<Timestamp> {
        let firsts = self.lists(range).filter_map(|(_, run, list)| {
            Some(run.time(*list.get(run.count_before(list, range.start))?))
        });
        firsts.min().filter(|ts| *ts < range.end)
    }

    /// The time of the last in `range`.
    #[inline]
    pub fn last(self, range: TimeRange) -> Option<Timestamp> {
        let lasts = self.lists(range).filter_map(|(_, run, list)| {
            Some(run.time(*list[..run.count_before(list, range.end)].last()?))
        });
        lasts.max().filter(|ts| *ts >= range.start)
    }

    /// Replaces the contents of `newest` with the last `k` strictly before `ts`, newest first.
    #[inline]
    pub fn recent(self, ts: Timestamp, k: usize, newest: &mut Vec<Edge>) {
        newest.clear();
        for (number, run, list) in self.lists(TimeRange::before(ts)).rev() {
            if could_improve(newest, k, run) {
                let earlier = list[..run.count_before(list, ts)].iter().rev();
                let (node, is_sender) = match self.selector {
                    Selector::Received(node) => (node, false),
                    Selector::Sent(node) | Selector::Loops(node) | Selector::Pair(node, _) => {
                        (node, true)
                    }
                };
                let earlier = earlier.map(|position| (*position, is_sender));
                merge_newest(newest, k, (number, run), node, earlier);
            }
        }
    }

    /// Those in `range`, in no particular order.
    pub fn edges(self, range: TimeRange) -> impl Iterator<Item = Edge> + 'a {
        self.lists(range).flat_map(move |(number, run, list)| {
            let inside = run.within(list, range).iter();
            inside.map(move |position| edge_at(number, run, *position))
        })
    }
}

impl Snapshot {
    /// The edges that `selector` picks.
    #[inline]
    pub fn timeline(&self, selector: Selector) -> Timeline<'_> {
        Timeline {
            snapshot: self,
            selector,
            first: self.runs().first().map_or(&[], |run| run.select(selector)),
        }
    }

    /// Whether (`src`, `dst`, `ts`) is an edge.
    pub fn contains(&self, src: NodeId, dst: NodeId, ts: Timestamp) -> bool {
        let pair = self.timeline(Selector::Pair(src, dst));
        pair.first(TimeRange::at(ts)).is_some()
    }

    /// Replaces the contents of `newest` with the node's last `k` edges strictly before `ts`, newest
    /// first.
    pub fn recent(
        &self,
        node: NodeId,
        direction: Direction,
        ts: Timestamp,
        k: usize,
        newest: &mut Vec<Edge>,
    ) {
        newest.clear();
        for (number, run) in self.numbered_runs().rev() {
            if run.facts.first_ts >= ts || !could_improve(newest, k, run) {
                continue;
            }
            let all = run.lists(node);
            let lists = match direction {
                Direction::Out => [all.sent, &[], all.looped],
                Direction::In => [&[], all.received, all.looped],
                Direction::Both => [all.sent, all.received, all.looped],
            };
            if lists.iter().all(|list| list.is_empty()) {
                continue;
            }
            let around = run.around(ts);
            let mut lists = lists.map(|list| run.before(list, ts, &around));
            let descending = std::iter::from_fn(|| {
                // One more than each list's last position, so that an empty list never leads.
                let [sent, received, looped] = lists.map(|list| list.last().map_or(0, |at| at + 1));
                let latest = sent.max(received).max(looped);
                for (list, last) in lists.iter_mut().zip([sent, received, looped]) {
                    *list = &list[..list.len().saturating_sub(usize::from(last == latest))];
                }
                Some((latest.checked_sub(1)?, latest != received))
            });
            merge_newest(newest, k, (number, run), node, descending);
        }
    }

    /// Every loop in `range`, in no particular order.
    pub fn loops(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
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
    (number, run): (u32, &Run),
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
