//! Walks a range of edges in the graph's order, merging runs that overlap in time.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::cast_slice;
use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::run::Run;
use crate::{Edge, EdgeId, NodeId, Side};

/// Fewer edges than this, side by side in one run, are merged with those that follow.
pub(super) const WORTH_SHARING: usize = 512;

/// Consecutive edges.
pub struct EdgeChunk<'a> {
    /// The first of them.
    pub(super) adjacent: Slice<'a>,
    /// The rest, which lie in several runs. Mostly there is none.
    pub(super) merged: Vec<Edge>,
}

impl<'a> EdgeChunk<'a> {
    /// The nodes at one end.
    pub fn endpoints(&self, side: Side) -> Cow<'a, [NodeId]> {
        let mut ends = Cow::from(self.adjacent.endpoints(side));
        if !self.merged.is_empty() {
            let end = |edge: &Edge| {
                if side == Side::Src {
                    edge.src
                } else {
                    edge.dst
                }
            };
            ends.to_mut().extend(self.merged.iter().map(end));
        }
        ends
    }

    /// The edges.
    #[inline]
    pub fn edges(self) -> impl Iterator<Item = Edge> + use<'a> {
        self.adjacent.edges().chain(self.merged)
    }
}

/// Edges that lie side by side in one run.
#[derive(Clone)]
pub(super) struct Slice<'a> {
    pub number: u32,
    pub run: &'a Run,
    pub positions: Range<usize>,
}

impl<'a> Slice<'a> {
    fn endpoints(&self, side: Side) -> &'a [NodeId] {
        let column = if side == Side::Src {
            &self.run.src
        } else {
            &self.run.dst
        };
        cast_slice(column.slice(self.positions.clone()))
    }

    #[inline]
    fn edges(&self) -> impl Iterator<Item = Edge> + use<'a> {
        let (run, times) = (self.number, self.run.ts.slice(self.positions.clone()));
        let columns = times
            .iter()
            .zip(self.endpoints(Side::Src))
            .zip(self.endpoints(Side::Dst));
        let rows = columns.zip(self.positions.start as u32..self.positions.end as u32);
        rows.map(move |(((&ts, &src), &dst), position)| {
            let (ts, id) = (Timestamp(ts), EdgeId { run, position });
            Edge { ts, id, src, dst }
        })
    }

    /// The time of the edge so many `steps` in.
    #[inline]
    fn time(&self, steps: usize) -> Timestamp {
        self.run.time((self.positions.start + steps) as u32)
    }
}

/// A number of edges, extended to the end of their last timestamp.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BatchRange {
    /// Its place among the batches of the range, from 0.
    pub number: u64,
    /// From its first edge's time to just after its last edge's. It holds every edge in between.
    pub range: TimeRange,
    /// How many edges of the range come before it.
    pub offset: u64,
    /// How many edges it has.
    pub len: u64,
}

/// What is left of a range in each run that had any of it.
#[derive(Clone)]
struct Cursor<'a>(Vec<Slice<'a>>);

impl<'a> Cursor<'a> {
    fn new(snapshot: &'a Snapshot, range: TimeRange) -> Self {
        let slices = snapshot.numbered_runs().map(|(number, run)| {
            let Range { start, end } = run.positions(range);
            let positions = start as usize..end as usize;
            Slice {
                number,
                run,
                positions,
            }
        });
        Self(slices.filter(|rest| !rest.positions.is_empty()).collect())
    }

    /// The runs that have edges left, with their places.
    fn rests(&self) -> impl Iterator<Item = (usize, &Slice<'a>)> {
        let all = self.0.iter().enumerate();
        all.filter(|(_, rest)| !rest.positions.is_empty())
    }

    /// The next edges that lie side by side, at most `most`.
    fn advance(&mut self, most: usize) -> Option<Slice<'a>> {
        let heads = || self.rests().map(|(place, rest)| (rest.time(0), place));
        let (_, leader) = heads().min()?;
        let rival = heads().filter(|(_, place)| *place != leader).min();
        let rest = &mut self.0[leader];
        let mut length = rest.positions.len().min(most);
        if let Some(rival) = rival {
            length = gallop(length, |step| (rest.time(step), leader) < rival);
        }
        let positions = rest.positions.start..rest.positions.start + length;
        rest.positions.start = positions.end;
        Some(Slice {
            positions,
            ..rest.clone()
        })
    }

    /// Passes the next `count` edges, or all if there are fewer, without looking at each. Gives
    /// their number and the latest of their times.
    fn pass(&mut self, count: usize) -> (usize, Timestamp) {
        let (mut passed, mut latest) = (0, Timestamp::MIN);
        while passed < count {
            // Of each run's share, that which ends first is sure to be among them.
            let share = (count - passed).div_ceil(self.rests().count().max(1));
            let shares = self.rests().map(|(place, rest)| {
                let length = share.min(rest.positions.len());
                (rest.time(length - 1), place, length)
            });
            let Some((ts, place, length)) = shares.min() else {
                break;
            };
            self.0[place].positions.start += length;
            (passed, latest) = (passed + length, latest.max(ts));
        }
        (passed, latest)
    }

    /// The next `count` edges, from whichever runs.
    fn merge(&mut self, count: usize) -> Vec<Edge> {
        let before = self.clone();
        let mut edges = Vec::with_capacity(self.pass(count).0);
        for (mut passed, rest) in before.0.into_iter().zip(&self.0) {
            passed.positions.end = rest.positions.start;
            edges.extend(passed.edges());
        }
        // Being stable, this leaves equal times in order of arrival.
        edges.sort_by_key(|edge| edge.ts);
        edges
    }

    /// Passes every edge before `end`, and returns their number.
    fn skip_to(&mut self, end: Timestamp) -> usize {
        let mut skipped = 0;
        for rest in &mut self.0 {
            let length = gallop(rest.positions.len(), |step| rest.time(step) < end);
            rest.positions.start += length;
            skipped += length;
        }
        skipped
    }
}

/// The first of `0..length` for which `holds` fails, at a cost that grows with the answer alone.
pub(super) fn gallop(length: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, 1);
    while high <= length && holds(high - 1) {
        (low, high) = (high, 2 * high);
    }
    let mut high = length.min(high - 1);
    while low < high {
        let middle = low.midpoint(high);
        match holds(middle) {
            true => low = middle + 1,
            false => high = middle,
        }
    }
    low
}

impl Snapshot {
    /// The edges of `range` in the graph's order, a stretch at a time.
    pub fn chunks(&self, range: TimeRange) -> impl Iterator<Item = EdgeChunk<'_>> {
        /// Short enough that reading a stretch checks few pages which the caller may not need.
        const MOST: usize = 1 << 16;
        let mut cursor = Cursor::new(self, range);
        std::iter::from_fn(move || {
            let adjacent = cursor.advance(MOST)?;
            let merged = match adjacent.positions.len() < WORTH_SHARING && cursor.0.len() > 1 {
                true => cursor.merge(2 * WORTH_SHARING),
                false => Vec::new(),
            };
            Some(EdgeChunk { adjacent, merged })
        })
    }

    /// The edges of `range` in the graph's order.
    pub fn edges(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
        self.chunks(range).flat_map(EdgeChunk::edges)
    }

    /// Cuts `range` into batches of `size` edges, each extended so that no timestamp is split.
    pub fn batches(&self, range: TimeRange, size: usize) -> impl Iterator<Item = BatchRange> {
        let mut cursor = Cursor::new(self, range);
        let (size, mut offset) = (size.max(1), 0);
        (0..).map_while(move |number| {
            let first = cursor.advance(size)?;
            let (first_ts, adjacent) = (first.time(0), first.positions.len());
            let (more, latest) = cursor.pass(size - adjacent);
            let end = latest.max(first.time(adjacent - 1)).next();
            let len = (adjacent + more + cursor.skip_to(end)) as u64;
            offset += len;
            Some(BatchRange {
                number,
                range: TimeRange::new(first_ts, end),
                offset: offset - len,
                len,
            })
        })
    }
}
