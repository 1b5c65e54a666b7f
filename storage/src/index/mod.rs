//! The immutable index of one segment.
//!
//! Edges are sorted by (time, row id), and an edge's index in that order is its *position*. Every
//! adjacency list holds ascending positions, so one search turns a time into a bound for all lists.

mod build;
mod column;
mod file;
mod names;
mod pair_search;
mod properties;
mod rank_bitmap;

use std::ops::Range;
use std::sync::OnceLock;

use arrow::buffer::Buffer;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tidegraph_core::{Span, TimeRange, Timestamp};

use crate::catalog::SegmentMeta;
use crate::{AdjacencyKey, NodeId, Result};
pub(crate) use column::Column;
use column::SectionReader;
pub(crate) use file::{IndexFile, map};
pub(crate) use names::NameIndex;
pub(crate) use pair_search::keep_from;
pub(crate) use properties::{CHUNK_ROWS, PropertyChunks};

/// In `next`: the pair has no later edge in this segment.
pub(crate) const NO_POSITION: u32 = u32::MAX;
/// `fences` samples one time in this many, so that a search touches few pages.
const FENCE_STRIDE: usize = 256;

/// Statistics of a segment, kept in the footer of its index file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexStats {
    pub first_ts: Timestamp,
    pub last_ts: Timestamp,
    /// The greatest common divisor of the time deltas; zero if there is one distinct time.
    pub step: Span,
    pub loops: u64,
    /// The number of distinct directed pairs, without self-loops.
    pub pairs: u64,
    /// Whether its nodes are 0, 1, 2, ..., so that a node's internal id is also its local id.
    dense: bool,
}

/// The sections of an index that has just been built.
pub(crate) struct IndexSections {
    stats: IndexStats,
    columns: Vec<Buffer>,
    chunks: properties::PendingChunks,
}

impl IndexSections {
    /// In the order in which [`SegmentIndex::new`] takes them.
    fn sections(&self) -> impl Iterator<Item = Result<Buffer>> {
        let columns = self.columns.iter().cloned();
        columns.map(Ok).chain(self.chunks.sections())
    }
}

/// A set of nodes for which an index keeps a bitmap.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Sender,
    Receiver,
    SelfLoop,
}

pub(crate) struct SegmentIndex {
    pub meta: SegmentMeta,
    pub stats: IndexStats,
    pub ts: Column<i64>,
    pub src: Column<u32>,
    pub dst: Column<u32>,
    /// Each edge's row id, relative to the segment's first row.
    pub rows: Column<u32>,
    is_in_row_order: OnceLock<bool>,
    /// The position of the next edge of the same pair.
    pub next: Column<u32>,
    fences: Column<i64>,
    /// The endpoints of its edges, ascending. A node's index here is its *local id*.
    nodes: Column<u32>,
    /// `nodes` as a [`rank_bitmap`]. Empty if they are dense, or very few of the graph's nodes.
    ranks: Column<u64>,
    /// For each local id, and one more: where its lists start in `sent`, `received` and
    /// `self_loops`.
    starts: Column<u32>,
    sent: Column<u32>,
    received: Column<u32>,
    self_loops: Column<u32>,
    /// `sent` with each node's list sorted by receiver, and those receivers.
    pair_position: Column<u32>,
    pair_dst: Column<u32>,
    roles: [Column<u8>; 3],
    pub names: NameIndex,
    pub properties: PropertyChunks,
}

/// The positions of a node's sent edges, received edges and self-loops. The lists are disjoint.
pub(crate) type Lists<'a> = [&'a [u32]; 3];

impl SegmentIndex {
    pub fn in_memory(meta: SegmentMeta, built: IndexSections) -> Result<Self> {
        let sections = SectionReader::in_memory(built.sections().collect::<Result<_>>()?);
        Ok(Self::new(meta, built.stats, sections))
    }

    /// An index over a mapped file. `rebuild` is called if a page is found damaged.
    pub fn mapped(
        meta: SegmentMeta,
        file: IndexFile,
        rebuild: impl Fn() -> Result<IndexSections> + Send + Sync + 'static,
    ) -> Self {
        let rebuild = Box::new(move || rebuild()?.sections().collect());
        let sections = SectionReader::mapped(file.sections, rebuild);
        Self::new(meta, file.stats, sections)
    }

    fn new(meta: SegmentMeta, stats: IndexStats, mut sections: SectionReader) -> Self {
        Self {
            meta,
            stats,
            ts: sections.take(),
            src: sections.take(),
            dst: sections.take(),
            rows: sections.take(),
            is_in_row_order: OnceLock::new(),
            next: sections.take(),
            fences: sections.take(),
            nodes: sections.take(),
            ranks: sections.take(),
            starts: sections.take(),
            sent: sections.take(),
            received: sections.take(),
            self_loops: sections.take(),
            pair_position: sections.take(),
            pair_dst: sections.take(),
            roles: std::array::from_fn(|_| sections.take()),
            names: NameIndex::new(NodeId(meta.first_node), &mut sections),
            properties: PropertyChunks::new(sections),
        }
    }

    #[inline]
    pub fn time(&self, position: u32) -> Timestamp {
        Timestamp(self.ts.get(position as usize))
    }

    /// The row id of an edge. Most segments were inserted in time order, which saves a read.
    #[inline]
    pub fn row(&self, position: u32) -> u64 {
        let is_sorted = || self.rows.all().is_sorted();
        let row = match self.is_in_row_order.get_or_init(is_sorted) {
            true => position,
            false => self.rows.get(position as usize),
        };
        self.meta.first_row + u64::from(row)
    }

    /// A time at or shortly before that of `position`, from a table small enough to stay in cache.
    #[inline]
    pub fn time_at_least(&self, position: u32) -> Timestamp {
        Timestamp(self.fences.get(position as usize / FENCE_STRIDE))
    }

    /// Whether any of its edges could lie in `range`.
    #[inline]
    pub fn overlaps(&self, range: TimeRange) -> bool {
        range.start <= self.stats.last_ts && self.stats.first_ts < range.end
    }

    /// The number of edges strictly before `ts`: the position of the first at or after it.
    #[inline]
    pub fn rank(&self, ts: Timestamp) -> u32 {
        let Range { start, end } = self.around(ts);
        let between = self.ts.slice(start as usize..end as usize);
        start + between.partition_point(|time| *time < ts.0) as u32
    }

    /// A short range of positions, found in the fences alone. Every edge before the range is
    /// strictly before `ts`, and no edge after the range is.
    #[inline]
    pub fn around(&self, ts: Timestamp) -> Range<u32> {
        let edges = self.ts.len() as u32;
        if ts <= self.stats.first_ts {
            return 0..0;
        }
        if ts > self.stats.last_ts {
            return edges..edges;
        }
        let fence = self.fences.all().partition_point(|time| *time < ts.0) - 1;
        let start = (fence * FENCE_STRIDE) as u32;
        start..edges.min(start + FENCE_STRIDE as u32)
    }

    /// The part of `list` strictly before `ts`, given the positions [`around`](Self::around) that.
    ///
    /// Most lists have none of those positions, and then no time is read at all.
    #[inline(always)]
    pub fn before<'a>(&self, list: &'a [u32], ts: Timestamp, around: &Range<u32>) -> &'a [u32] {
        let earlier = list.partition_point(|position| *position < around.start);
        let candidates = list[earlier..].iter().take_while(|at| **at < around.end);
        let candidates = &list[earlier..earlier + candidates.count()];
        &list[..earlier + candidates.partition_point(|position| self.time(*position) < ts)]
    }

    pub fn positions(&self, range: TimeRange) -> Range<u32> {
        let start = self.rank(range.start);
        start..self.rank(range.end).max(start)
    }

    /// [`IndexStats::step`] of the edges strictly before `end`.
    pub fn step_before(&self, end: Timestamp) -> Span {
        const CHUNK_SIZE: usize = 4096;
        let (count, mut step) = (self.rank(end) as usize, Span(0));
        if count == self.ts.len() {
            return self.stats.step;
        }
        for start in (0..count).step_by(CHUNK_SIZE) {
            let times = self.ts.slice(start..count.min(start + CHUNK_SIZE + 1));
            step = step.gcd(build::step(times));
            // No prefix has a finer step than the segment, and most reach it within a few edges.
            if step == self.stats.step {
                break;
            }
        }
        step
    }

    /// How many of `list` are strictly before `ts`.
    #[inline]
    pub fn count_before(&self, list: &[u32], ts: Timestamp) -> usize {
        /// Up to here, reading the list's own times takes fewer steps than searching all times.
        const SHORT: usize = 256;
        let is_inside = self.stats.first_ts < ts && ts <= self.stats.last_ts;
        match is_inside && list.len() <= SHORT {
            true => list.partition_point(|position| self.time(*position) < ts),
            false => self.count_under(list, self.rank(ts)),
        }
    }

    /// How many of `list` are under the position `bound`. The list is not read if that is 0 or all.
    #[inline]
    pub fn count_under(&self, list: &[u32], bound: u32) -> usize {
        match bound {
            0 => 0,
            _ if bound as usize == self.ts.len() => list.len(),
            _ => list.partition_point(|position| *position < bound),
        }
    }

    /// The lists of `node`, if it has an edge here.
    #[inline(always)]
    pub fn lists(&self, node: NodeId) -> Option<Lists<'_>> {
        let [sent, received, self_loops] = self.list_ranges(node)?;
        Some([
            self.sent.slice(sent),
            self.received.slice(received),
            self.self_loops.slice(self_loops),
        ])
    }

    /// The positions of the edges that `key` picks.
    #[inline(always)]
    pub fn select(&self, key: AdjacencyKey) -> &[u32] {
        let Some([sent, received, self_loops]) = self.list_ranges(key.node()) else {
            return &[];
        };
        match key {
            AdjacencyKey::Sent(_) => self.sent.slice(sent),
            AdjacencyKey::Received(_) => self.received.slice(received),
            AdjacencyKey::Pair(src, dst) if src != dst => {
                let receivers = self.pair_dst.slice(sent.clone());
                let start = receivers.partition_point(|other| *other < dst.0);
                if receivers.get(start) != Some(&dst.0) {
                    return &[];
                }
                let length = receivers[start..].partition_point(|other| *other == dst.0);
                let start = sent.start + start;
                self.pair_position.slice(start..start + length)
            }
            AdjacencyKey::SelfLoops(_) | AdjacencyKey::Pair(..) => {
                self.self_loops.slice(self_loops)
            }
        }
    }

    /// The receivers and the positions of the edges that `node` sent to others, sorted by receiver.
    #[inline]
    pub fn pairs_of(&self, node: NodeId) -> (&[u32], &[u32]) {
        let sent = self.list_ranges(node).map_or(0..0, |[sent, ..]| sent);
        let receivers = self.pair_dst.slice(sent.clone());
        (receivers, self.pair_position.slice(sent))
    }

    /// The position of every self-loop, grouped by node.
    pub fn all_self_loops(&self) -> &[u32] {
        self.self_loops.all()
    }

    pub fn nodes_in(&self, role: Role) -> RoaringBitmap {
        let bytes = self.roles[role as usize].all();
        RoaringBitmap::deserialize_from(bytes).expect("the bytes passed their checksum")
    }

    /// Whether `node` is an endpoint of one of its edges.
    #[inline]
    pub fn touches(&self, node: NodeId) -> bool {
        self.local_id(node).is_some()
    }

    #[inline(always)]
    fn local_id(&self, node: NodeId) -> Option<usize> {
        if self.stats.dense {
            return Some(node.index()).filter(|local_id| *local_id < self.nodes.len());
        }
        if self.ranks.len() == 0 {
            return self.nodes.search(node.0);
        }
        let word = Some(rank_bitmap::word_of(node.0)).filter(|word| *word < self.ranks.len())?;
        let word = self.ranks.get(word);
        rank_bitmap::contains(word, node.0).then(|| rank_bitmap::rank(word, node.0) as usize)
    }

    #[inline(always)]
    fn list_ranges(&self, node: NodeId) -> Option<[Range<usize>; 3]> {
        let local_id = self.local_id(node)?;
        let starts = self.starts.slice(3 * local_id..3 * local_id + 6);
        let list_range = |list: usize| starts[list] as usize..starts[list + 3] as usize;
        Some([list_range(0), list_range(1), list_range(2)])
    }
}
