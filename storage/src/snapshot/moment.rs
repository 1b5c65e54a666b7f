//! A time whose place in the indexes is found once, for the many look-ups that share it.

use tidegraph_core::Timestamp;

use super::Snapshot;
use crate::Edge;
use crate::run::{Lists, Run};

/// A time in one snapshot. Look-ups that are given it in place of a [`Timestamp`] search less.
#[derive(Debug, Clone)]
pub struct ResolvedTime {
    ts: Timestamp,
    /// For each run, how many of its edges are strictly before `ts`.
    ranks: Vec<u32>,
}

impl ResolvedTime {
    /// The time `ts` of `graph`, for use with that snapshot alone.
    pub fn new(graph: &Snapshot, ts: Timestamp) -> Self {
        let ranks = graph.runs().iter().map(|run| run.rank(ts)).collect();
        Self { ts, ranks }
    }

    /// The time.
    pub fn ts(&self) -> Timestamp {
        self.ts
    }

    /// How many edges are strictly before it.
    pub fn edges_before(&self) -> u64 {
        self.ranks.iter().copied().map(u64::from).sum()
    }
}

/// Where a look-up starts or stops: a [`Timestamp`] or a [`&ResolvedTime`](ResolvedTime).
#[derive(Debug, Clone, Copy)]
pub struct Cutoff<'a> {
    pub(super) ts: Timestamp,
    /// Empty unless they are known.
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
    fn from(ResolvedTime { ts, ranks }: &'a ResolvedTime) -> Self {
        Self { ts: *ts, ranks }
    }
}

impl Cutoff<'_> {
    /// How many of `list`, which belongs to the run with this number, are strictly before it.
    #[inline]
    pub(super) fn count_in(self, (number, run): (u32, &Run), list: &[u32]) -> usize {
        match self.ranks.get(number as usize) {
            Some(rank) => run.count_under(list, *rank),
            None => run.count_before(list, self.ts),
        }
    }

    /// The part of each of `lists` that is strictly before it.
    #[inline(always)]
    pub(super) fn cut<'a>(self, (number, run): (u32, &Run), mut lists: Lists<'a>) -> Lists<'a> {
        let around = match self.ranks.get(number as usize) {
            Some(rank) => *rank..*rank,
            None => run.around(self.ts),
        };
        if u64::from(around.start) < run.segment.edges {
            for list in &mut lists {
                *list = run.before(list, self.ts, &around);
            }
        }
        lists
    }
}

impl Snapshot {
    /// How many edges are strictly before the time of `edge`.
    #[inline]
    pub fn count_before(&self, edge: &Edge) -> u64 {
        let rank = |(number, run): (u32, &Run)| {
            let position = edge.id.position;
            let is_first_of_its_time =
                number == edge.id.run && (position == 0 || run.time(position - 1) < edge.ts);
            match is_first_of_its_time {
                true => position,
                false => run.rank(edge.ts),
            }
        };
        self.numbered_runs().map(rank).map(u64::from).sum()
    }
}
