//! Iterates over a range of edges in the graph's order, merging segments that overlap in time.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::cast_slice;
use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::search::gallop;
use crate::segment::EdgeSegment;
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
        let slice = &self.contiguous;
        if self.merged.is_empty() && !slice.has_deleted() {
            return slice.endpoints(side).into();
        }
        let mut endpoints = Vec::with_capacity(slice.positions.len() + self.merged.len());
        (slice.live_runs()).for_each(|run| endpoints.extend_from_slice(run.endpoints(side)));
        endpoints.extend((self.merged.iter()).map(|edge| [edge.src, edge.dst][side as usize]));
        endpoints.into()
    }

    /// The edges.
    #[inline]
    pub fn edges(mut self) -> impl Iterator<Item = Edge> + use<'a> {
        // Filtering here keeps the iterator's length known, which makes collecting it fast.
        if self.contiguous.has_deleted() {
            let mut live = Vec::with_capacity(self.contiguous.positions.len() + self.merged.len());
            self.contiguous.append_live_edges(&mut live);
            live.append(&mut self.merged);
            (self.contiguous.positions, self.merged) = (0..0, live);
        }
        self.contiguous.stored_edges().chain(self.merged)
    }
}

/// Contiguous positions of one segment. The first is live, and others may be deleted.
#[derive(Clone)]
pub(super) struct SegmentSlice<'a> {
    pub ordinal: u32,
    pub segment: &'a EdgeSegment,
    pub positions: Range<u32>,
}

impl<'a> SegmentSlice<'a> {
    pub fn append_live_edges(&self, edges: &mut Vec<Edge>) {
        (self.live_runs()).for_each(|run| edges.extend(run.stored_edges()));
    }

    /// Its maximal parts without a deleted edge.
    pub fn live_runs(&self) -> impl Iterator<Item = Self> {
        let runs = self.segment.live_runs(self.positions.clone());
        runs.map(|positions| Self { positions, ..*self })
    }

    fn has_deleted(&self) -> bool {
        self.count_live() < self.positions.len()
    }

    fn count_live(&self) -> usize {
        self.segment.count_live(self.positions.clone())
    }

    /// Removes and returns the first `length` positions. Deleted ones that follow are dropped.
    fn split_off_front(&mut self, length: usize) -> Self {
        let (Range { start, end }, length) = (self.positions.clone(), length as u32);
        self.positions = self.segment.trim(start + length..end);
        let positions = start..start + length;
        Self { positions, ..*self }
    }

    fn indexes(&self) -> Range<usize> {
        self.positions.start as usize..self.positions.end as usize
    }

    fn endpoints(&self, side: Side) -> &'a [NodeId] {
        let column = [&self.segment.src, &self.segment.dst][side as usize];
        cast_slice(column.slice(self.indexes()))
    }

    #[inline]
    fn stored_edges(&self) -> impl Iterator<Item = Edge> + use<'a> {
        let (segment, times) = (self.ordinal, self.segment.ts.slice(self.indexes()));
        let [src, dst] = [Side::Src, Side::Dst].map(|side| self.endpoints(side));
        let rows = times.iter().zip(src).zip(dst).zip(self.positions.clone());
        rows.map(move |(((&ts, &src), &dst), position)| {
            let (ts, id) = (Timestamp(ts), EdgeId { segment, position });
            Edge { ts, id, src, dst }
        })
    }

    /// The time at this offset.
    #[inline]
    fn time(&self, offset: usize) -> Timestamp {
        self.segment.time(self.positions.start + offset as u32)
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

/// The unread part of a range, in each segment that overlaps it. Each part starts and ends with a
/// live edge. Its counts and limits are of positions, whether live or not.
#[derive(Clone)]
pub(super) struct Cursor<'a>(Vec<SegmentSlice<'a>>);

impl<'a> Cursor<'a> {
    pub fn new(snapshot: &'a Snapshot, range: TimeRange) -> Self {
        let slices = snapshot
            .segments_in(range)
            .map(|(ordinal, segment)| SegmentSlice {
                ordinal,
                segment,
                positions: segment.live_positions(range),
            });
        Self(slices.filter(|rest| !rest.positions.is_empty()).collect())
    }

    /// The slices that have edges left, with their indexes.
    fn remaining(&self) -> impl Iterator<Item = (usize, &SegmentSlice<'a>)> {
        let all = self.0.iter().enumerate();
        all.filter(|(_, rest)| !rest.positions.is_empty())
    }

    /// The next edges that are contiguous in one segment, at most `limit` of the first position.
    pub fn advance(&mut self, limit: impl FnOnce(u32) -> usize) -> Option<SegmentSlice<'a>> {
        let heads = || self.remaining().map(|(index, rest)| (rest.time(0), index));
        let (_, first) = heads().min()?;
        let second = heads().filter(|(_, index)| *index != first).min();
        let rest = &mut self.0[first];
        let mut length = rest.positions.len().min(limit(rest.positions.start));
        if let Some(second) = second {
            length = gallop(length, |step| (rest.time(step), first) < second);
        }
        Some(rest.split_off_front(length))
    }

    /// Skips the next `count` positions, or all if there are fewer, without reading each. Returns
    /// how many of them were live, and the latest of their times.
    fn skip(&mut self, count: usize) -> (usize, Timestamp) {
        let (mut skipped, mut live, mut latest) = (0, 0, Timestamp::MIN);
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
            live += self.0[index].split_off_front(length).count_live();
            (skipped, latest) = (skipped + length, latest.max(ts));
        }
        (live, latest)
    }

    /// The next `count` edges, merged from all segments.
    pub fn merge(&mut self, count: usize) -> Vec<Edge> {
        let before = self.clone();
        let mut edges = Vec::with_capacity(self.skip(count).0);
        for (mut skipped, rest) in before.0.into_iter().zip(&self.0) {
            skipped.positions.end = rest.positions.start;
            skipped.append_live_edges(&mut edges);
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
            skipped += rest.split_off_front(length).count_live();
        }
        skipped
    }
}

impl Snapshot {
    /// The edges of `range` in the graph's order, a chunk at a time.
    pub fn chunks(&self, range: TimeRange) -> impl Iterator<Item = EdgeChunk<'_>> {
        /// Small enough that a caller who stops early has verified few pages in vain.
        const MAX_CHUNK_EDGES: usize = 1 << 16;
        let mut cursor = Cursor::new(self, range);
        std::iter::from_fn(move || {
            let contiguous = cursor.advance(|_| MAX_CHUNK_EDGES)?;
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
            let (mut len, mut first_ts, mut latest) = (0, None, Timestamp::MIN);
            // Each round skips as many positions as edges are missing, so the last ends on an edge.
            while len < size
                && let Some(slice) = cursor.advance(|_| size - len)
            {
                let (more, more_latest) = cursor.skip(size - len - slice.positions.len());
                first_ts.get_or_insert(slice.time(0));
                latest = slice.time(slice.positions.len() - 1).max(more_latest);
                len += slice.count_live() + more;
            }
            let (first_ts, end) = (first_ts?, latest.next());
            let len = (len + cursor.skip_before(end)) as u64;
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
