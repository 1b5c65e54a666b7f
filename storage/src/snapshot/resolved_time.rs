//! A time whose position in each index is found once, for the many look-ups that share it.

use tidegraph_core::Timestamp;

use super::{Snapshot, WithOrdinal};
use crate::Edge;
use crate::index::Lists;

/// A time in one snapshot. Look-ups that are given it in place of a [`Timestamp`] search less.
#[derive(Debug, Clone)]
pub struct ResolvedTime {
    ts: Timestamp,
    /// For each segment, how many of its edges are strictly before `ts`.
    ranks: Vec<u32>,
    /// The sum of those, without the deleted edges.
    edges_before: u64,
}

impl ResolvedTime {
    /// The time `ts` of `graph`, for use with that snapshot alone.
    pub fn new(graph: &Snapshot, ts: Timestamp) -> Self {
        let ranks = Vec::from_iter(graph.segments().iter().map(|segment| segment.rank(ts)));
        let live = (graph.segments().iter().zip(&ranks)).map(|(it, rank)| it.count_live(0..*rank));
        let edges_before = live.sum::<usize>() as u64;
        Self {
            ts,
            ranks,
            edges_before,
        }
    }

    /// The time.
    pub fn ts(&self) -> Timestamp {
        self.ts
    }

    /// How many edges are strictly before it.
    pub fn edges_before(&self) -> u64 {
        self.edges_before
    }
}

/// Where a look-up starts or stops: a [`Timestamp`] or a [`&ResolvedTime`](ResolvedTime).
#[derive(Debug, Clone, Copy)]
pub struct Cutoff<'a> {
    pub(super) ts: Timestamp,
    /// The ranks of a [`ResolvedTime`], or empty.
    ranks: &'a [u32],
}

impl From<Timestamp> for Cutoff<'_> {
    #[inline]
    fn from(ts: Timestamp) -> Self {
        Self { ts, ranks: &[] }
    }
}

impl<'a> From<&'a ResolvedTime> for Cutoff<'a> {
    #[inline]
    fn from(ResolvedTime { ts, ranks, .. }: &'a ResolvedTime) -> Self {
        Self { ts: *ts, ranks }
    }
}

impl Cutoff<'_> {
    /// How many of `list`, which belongs to this segment, are strictly before the cutoff.
    #[inline]
    pub(super) fn count_in(self, (ordinal, segment): WithOrdinal, list: &[u32]) -> usize {
        match self.ranks.get(ordinal as usize) {
            Some(rank) => segment.count_under(list, *rank),
            None => segment.count_before(list, self.ts),
        }
    }

    /// The part of each of `lists` that is strictly before it.
    #[inline(always)]
    pub(super) fn cut<'a>(
        self,
        (ordinal, segment): WithOrdinal,
        mut lists: Lists<'a>,
    ) -> Lists<'a> {
        let around = match self.ranks.get(ordinal as usize) {
            Some(rank) => *rank..*rank,
            None => segment.around(self.ts),
        };
        if (around.start as usize) < segment.ts.len() {
            for list in &mut lists {
                *list = segment.before(list, self.ts, &around);
            }
        }
        lists
    }
}

impl Snapshot {
    /// How many edges are strictly before the time of `edge`.
    #[inline]
    pub fn count_before(&self, edge: &Edge) -> u64 {
        let rank = |(ordinal, segment): WithOrdinal| {
            let position = edge.id.position;
            let is_first_of_its_time = ordinal == edge.id.segment
                && (position == 0 || segment.time(position - 1) < edge.ts);
            segment.count_live(match is_first_of_its_time {
                true => 0..position,
                false => 0..segment.rank(edge.ts),
            })
        };
        self.enumerate_segments().map(rank).sum::<usize>() as u64
    }
}
