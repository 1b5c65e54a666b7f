//! Walks a range of edges in the graph's order, merging runs that overlap in time.

use std::ops::Range;

use bytemuck::cast_slice;

use super::Snapshot;
use crate::run::Run;
use crate::{Edge, EdgeId, NodeId, TimeRange, Timestamp};

/// Consecutive edges that lie side by side in memory.
#[derive(Clone)]
pub struct Stretch<'a> {
    pub(super) number: u32,
    pub(super) run: &'a Run,
    pub(super) positions: Range<usize>,
}

impl<'a> Stretch<'a> {
    /// The senders.
    pub fn src(&self) -> &'a [NodeId] {
        cast_slice(self.run.src.slice(self.positions.clone()))
    }

    /// The receivers.
    pub fn dst(&self) -> &'a [NodeId] {
        cast_slice(self.run.dst.slice(self.positions.clone()))
    }

    /// The times.
    pub fn ts(&self) -> &'a [Timestamp] {
        cast_slice(self.run.ts.slice(self.positions.clone()))
    }

    /// The edges.
    #[inline]
    pub fn edges(&self) -> impl ExactSizeIterator<Item = Edge> + use<'a> {
        let run = self.number;
        let columns = self.ts().iter().zip(self.src()).zip(self.dst());
        let rows = columns.zip(self.positions.start as u32..self.positions.end as u32);
        rows.map(move |(((&ts, &src), &dst), position)| {
            let id = EdgeId { run, position };
            Edge { ts, id, src, dst }
        })
    }
}

/// A number of edges, extended to the end of their last timestamp.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Batch {
    /// Its place among the batches of the range, from 0.
    pub number: u64,
    /// From its first edge's time to just after its last edge's. It holds every edge in between.
    pub range: TimeRange,
    /// How many edges of the range come before it.
    pub offset: u64,
    /// How many edges it has.
    pub len: u64,
}

/// What is left of a range in each run.
struct Cursor<'a>(Vec<Stretch<'a>>);

impl<'a> Cursor<'a> {
    fn new(snapshot: &'a Snapshot, range: TimeRange) -> Self {
        let stretches = snapshot.numbered_runs().map(|(number, run)| {
            let Range { start, end } = run.positions(range);
            let positions = start as usize..end as usize;
            Stretch {
                number,
                run,
                positions,
            }
        });
        Self(
            stretches
                .filter(|rest| !rest.positions.is_empty())
                .collect(),
        )
    }

    /// The next stretch, of at most `most` edges.
    fn advance(&mut self, most: usize) -> Option<Stretch<'a>> {
        let head =
            |(index, rest): (usize, &Stretch)| (rest.run.ts.get(rest.positions.start), index);
        let heads = || self.0.iter().enumerate().map(head);
        let (_, leader) = heads().min()?;
        let rival = heads().filter(|(_, index)| *index != leader).min();
        let rest = &mut self.0[leader];
        let start = rest.positions.start;
        let mut length = rest.positions.len().min(most);
        if let Some(rival) = rival {
            length = gallop(length, |step| {
                (rest.run.ts.get(start + step), leader) < rival
            });
        }
        rest.positions.start += length;
        let positions = start..start + length;
        let stretch = Stretch {
            positions,
            ..rest.clone()
        };
        if rest.positions.is_empty() {
            self.0.remove(leader);
        }
        Some(stretch)
    }

    /// Passes every edge before `end`, and returns their number.
    fn skip_to(&mut self, end: Timestamp) -> usize {
        let mut skipped = 0;
        for rest in &mut self.0 {
            let start = rest.positions.start;
            let length = gallop(rest.positions.len(), |step| {
                rest.run.ts.get(start + step) < end.0
            });
            rest.positions.start += length;
            skipped += length;
        }
        self.0.retain(|rest| !rest.positions.is_empty());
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
    /// The edges of `range` in the graph's order, as stretches of columns.
    pub fn stretches(&self, range: TimeRange) -> impl Iterator<Item = Stretch<'_>> {
        /// Short enough that reading a stretch checks few pages which the caller may not need.
        const MOST: usize = 1 << 16;
        let mut cursor = Cursor::new(self, range);
        std::iter::from_fn(move || cursor.advance(MOST))
    }

    /// The edges of `range` in the graph's order.
    pub fn edges(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
        self.stretches(range).flat_map(|stretch| stretch.edges())
    }

    /// Cuts `range` into batches of `size` edges, each extended so that no timestamp is split.
    pub fn batches(&self, range: TimeRange, size: usize) -> impl Iterator<Item = Batch> {
        let mut cursor = Cursor::new(self, range);
        let (size, mut offset) = (size.max(1), 0);
        (0..).map_while(move |number| {
            let mut last = cursor.advance(size)?;
            let first_ts = last.run.time(last.positions.start as u32);
            let mut len = last.positions.len();
            while len < size {
                let Some(stretch) = cursor.advance(size - len) else {
                    break;
                };
                len += stretch.positions.len();
                last = stretch;
            }
            let end = last.run.time(last.positions.end as u32 - 1).next();
            let len = (len + cursor.skip_to(end)) as u64;
            offset += len;
            Some(Batch {
                number,
                range: TimeRange::new(first_ts, end),
                offset: offset - len,
                len,
            })
        })
    }
}
