//! Iterates over a range of edges in the graph's order, merging segments that overlap in time.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::cast_slice;
use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::index::SegmentIndex;
use crate::{Edge, EdgeId, NodeId, Side};

/// A slice of fewer edges than this is merged with the edges that follow it.
pub(super) const MIN_SLICE_EDGES: usize = 512;

/// Consecutive edges.
pub struct EdgeChunk<'a> {
    /// The first edges, which are contiguous in one segment.
    pub(super) contiguous: SegmentSlice<'a>,
    /// The remaining edges, merged from several segments. Usually empty.
    pub(super) merged: Vec<Edge>,
}

impl<'a> EdgeChunk<'a> {
    /// The nodes at one endpoint.
    pub fn endpoints(&self, side: Side) -> Cow<'a, [NodeId]> {
        let mut endpoints = Cow::from(self.contiguous.endpoints(side));
        if !self.merged.is_empty() {
            let endpoint = |edge: &Edge| [edge.src, edge.dst][side as usize];
            endpoints.to_mut().extend(self.merged.iter().map(endpoint));
        }
        endpoints
    }

    /// The edges.
    #[inline]
    pub fn edges(self) -> impl Iterator<Item = Edge> + use<'a> {
        self.contiguous.edges().chain(self.merged)
    }
}

/// Contiguous edges of one segment.
#[derive(Clone)]
pub(super) struct SegmentSlice<'a> {
    pub ordinal: u32,
    pub segment: &'a SegmentIndex,
    pub positions: Range<usize>,
}

impl<'a> SegmentSlice<'a> {
    fn endpoints(&self, side: Side) -> &'a [NodeId] {
        let column = [&self.segment.src, &self.segment.dst][side as usize];
        cast_slice(column.slice(self.positions.clone()))
    }

    #[inline]
    fn edges(&self) -> impl Iterator<Item = Edge> + use<'a> {
        let (segment, times) = (self.ordinal, self.segment.ts.slice(self.positions.clone()));
        let [src, dst] = [Side::Src, Side::Dst].map(|side| self.endpoints(side));
        let columns = times.iter().zip(src).zip(dst);
        let rows = columns.zip(self.positions.start as u32..self.positions.end as u32);
        rows.map(move |(((&ts, &src), &dst), position)| {
            let (ts, id) = (Timestamp(ts), EdgeId { segment, position });
            Edge { ts, id, src, dst }
        })
    }

    /// The time of the edge at offset `steps`.
    #[inline]
    fn time(&self, steps: usize) -> Timestamp {
        self.segment.time((self.positions.start + steps) as u32)
    }
}

/// A batch of edges, extended to the end of its last timestamp.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct BatchRange {
    /// Its index among the batches of the range.
    pub number: u64,
    /// From its first edge's time to just after its last edge's. It holds every edge in between.
    pub range: TimeRange,
    /// How many edges of the range come before it.
    pub offset: u64,
    /// How many edges it has.
    pub len: u64,
}

/// The unread part of a range, in each segment that overlaps it.
#[derive(Clone)]
struct Cursor<'a>(Vec<SegmentSlice<'a>>);

impl<'a> Cursor<'a> {
    fn new(snapshot: &'a Snapshot, range: TimeRange) -> Self {
        let slices = snapshot.enumerate_segments().map(|(ordinal, segment)| {
            let Range { start, end } = segment.positions(range);
            let positions = start as usize..end as usize;
            SegmentSlice {
                ordinal,
                segment,
                positions,
            }
        });
        Self(slices.filter(|rest| !rest.positions.is_empty()).collect())
    }

    /// The slices that have edges left, with their indexes.
    fn remaining(&self) -> impl Iterator<Item = (usize, &SegmentSlice<'a>)> {
        let all = self.0.iter().enumerate();
        all.filter(|(_, rest)| !rest.positions.is_empty())
    }

    /// The next edges that are contiguous in one segment, at most `limit`.
    fn advance(&mut self, limit: usize) -> Option<SegmentSlice<'a>> {
        let heads = || self.remaining().map(|(index, rest)| (rest.time(0), index));
        let (_, first) = heads().min()?;
        let second = heads().filter(|(_, index)| *index != first).min();
        let rest = &mut self.0[first];
        let mut length = rest.positions.len().min(limit);
        if let Some(second) = second {
            length = gallop(length, |step| (rest.time(step), first) < second);
        }
        let mut slice = rest.clone();
        rest.positions.start += length;
        slice.positions.end = rest.positions.start;
        Some(slice)
    }

    /// Skips the next `count` edges, or all if there are fewer, without reading each. Returns their
    /// number and the latest of their times.
    fn skip(&mut self, count: usize) -> (usize, Timestamp) {
        let (mut skipped, mut latest) = (0, Timestamp::MIN);
        while skipped < count {
            // Take an equal share from each segment. The share that ends first can be skipped.
            let share = (count - skipped).div_ceil(self.remaining().count().max(1));
            let shares = self.remaining().map(|(index, rest)| {
                let length = share.min(rest.positions.len());
                (rest.time(length - 1), index, length)
            });
            let Some((ts, index, length)) = shares.min() else {
                break;
            };
            self.0[index].positions.start += length;
            (skipped, latest) = (skipped + length, latest.max(ts));
        }
        (skipped, latest)
    }

    /// The next `count` edges, merged from all segments.
    fn merge(&mut self, count: usize) -> Vec<Edge> {
        let before = self.clone();
        let mut edges = Vec::with_capacity(self.skip(count).0);
        for (mut skipped, rest) in before.0.into_iter().zip(&self.0) {
            skipped.positions.end = rest.positions.start;
            edges.extend(skipped.edges());
        }
        // The sort is stable, so equal times stay in order of insertion.
        edges.sort_by_key(|edge| edge.ts);
        edges
    }

    /// Skips every edge before `end`, and returns their number.
    fn skip_before(&mut self, end: Timestamp) -> usize {
        let mut skipped = 0;
        for rest in &mut self.0 {
            let length = gallop(rest.positions.len(), |step| rest.time(step) < end);
            rest.positions.start += length;
            skipped += length;
        }
        skipped
    }
}

/// Exponential search: the first of `0..length` for which `predicate` is false.
pub(super) fn gallop(length: usize, predicate: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, 1);
    while high <= length && predicate(high - 1) {
        (low, high) = (high, 2 * high);
    }
    let mut high = length.min(high - 1);
    while low < high {
        let middle = low.midpoint(high);
        match predicate(middle) {
            true => low = middle + 1,
            false => high = middle,
        }
    }
    low
}

impl Snapshot {
    /// The edges of `range` in the graph's order, a chunk at a time.
    pub fn chunks(&self, range: TimeRange) -> impl Iterator<Item = EdgeChunk<'_>> {
        /// Small enough that a caller who stops early has verified few pages in vain.
        const MAX_CHUNK_EDGES: usize = 1 << 16;
        let mut cursor = Cursor::new(self, range);
        std::iter::from_fn(move || {
            let contiguous = cursor.advance(MAX_CHUNK_EDGES)?;
            let merged = match contiguous.positions.len() < MIN_SLICE_EDGES && cursor.0.len() > 1 {
                true => cursor.merge(2 * MIN_SLICE_EDGES),
                false => Vec::new(),
            };
            Some(EdgeChunk { contiguous, merged })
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
            let (first_ts, contiguous) = (first.time(0), first.positions.len());
            let (more, latest) = cursor.skip(size - contiguous);
            let end = latest.max(first.time(contiguous - 1)).next();
            let len = (contiguous + more + cursor.skip_before(end)) as u64;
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
