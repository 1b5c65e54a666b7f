//! The index of a graph's segment: its edges by time, by node and by pair.
//!
//! Every adjacency list holds ascending positions, so one search turns a time into a bound for all
//! lists. The index knows nothing of deletions, and what would show deleted edges is called `stored`.

use std::ops::Range;
use std::sync::OnceLock;

use roaring::RoaringBitmap;
use tidegraph_core::{TimeRange, Timestamp};

use super::column::{Column, SectionReader};
use super::{IndexStats, NameIndex, rank_bitmap};
use crate::{AdjacencyKey, NodeId};

/// In `stored_next`: the pair has no later edge in this segment.
pub(crate) const NO_POSITION: u32 = u32::MAX;
/// `fences` samples one time in this many, so that a search touches few pages.
pub(super) const FENCE_STRIDE: usize = 256;

/// A set of nodes for which an index keeps a bitmap.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Sender,
    Receiver,
    SelfLoop,
}

pub(crate) struct EdgeIndex {
    pub stats: IndexStats,
    pub ts: Column<i64>,
    pub src: Column<u32>,
    pub dst: Column<u32>,
    /// Each edge's index in the segment's blocks.
    pub rows: Column<u32>,
    is_in_row_order: OnceLock<bool>,
    /// The position of the next edge of the same pair.
    pub stored_next: Column<u32>,
    fences: Column<i64>,
    /// The endpoints of its edges, ascending. A node's index here is its *local id*.
    nodes: Column<u32>,
    /// `nodes` as a [`rank_bitmap`]. Empty if they are dense, or very few of the graph's nodes.
    ranks: Column<u64>,
    /// For each local id, and one more: where its lists start in `sent`, `received` and
    /// `self_loops`.
    pub(super) starts: Column<u32>,
    sent: Column<u32>,
    received: Column<u32>,
    self_loops: Column<u32>,
    /// `sent` with each node's list sorted by receiver, and those receivers.
    pub(super) pair_position: Column<u32>,
    pub(super) pair_dst: Column<u32>,
    roles: [Column<u8>; 3],
    pub names: NameIndex,
}

/// The positions of a node's sent edges, received edges and self-loops. The lists are disjoint.
pub(crate) type Lists<'a> = [&'a [u32]; 3];

impl EdgeIndex {
    pub(super) fn new(first_node: NodeId, stats: IndexStats, sections: &mut SectionReader) -> Self {
        Self {
            stats,
            ts: sections.take(),
            src: sections.take(),
            dst: sections.take(),
            rows: sections.take(),
            is_in_row_order: OnceLock::new(),
            stored_next: sections.take(),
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
            names: NameIndex::new(first_node, sections),
        }
    }

    #[inline]
    pub fn time(&self, position: u32) -> Timestamp {
        Timestamp(self.ts.get(position as usize))
    }

    /// Whether the edges were inserted in time order, as in most segments.
    #[inline]
    pub fn is_in_row_order(&self) -> bool {
        *(self.is_in_row_order).get_or_init(|| self.rows.all().is_sorted())
    }

    /// The index of an edge in the segment's blocks.
    #[inline]
    pub fn stored_row(&self, position: u32) -> u32 {
        match self.is_in_row_order() {
            true => position,
            false => self.rows.get(position as usize),
        }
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
    pub fn stored_lists(&self, node: NodeId) -> Option<Lists<'_>> {
        let [sent, received, self_loops] = self.list_ranges(node)?;
        Some([
            self.sent.slice(sent),
            self.received.slice(received),
            self.self_loops.slice(self_loops),
        ])
    }

    /// The positions of the edges that `key` picks.
    #[inline(always)]
    pub fn stored_list(&self, key: AdjacencyKey) -> &[u32] {
        let Some([sent, received, self_loops]) = self.list_ranges(key.node()) else {
            return &[];
        };
        match key {
            AdjacencyKey::Sent(_) => self.sent.slice(sent),
            AdjacencyKey::Received(_) => self.received.slice(received),
            AdjacencyKey::Pair(src, dst) if src != dst => {
                let pair = pair_range(self.pair_dst.slice(sent.clone()), dst);
                (self.pair_position).slice(sent.start + pair.start..sent.start + pair.end)
            }
            AdjacencyKey::SelfLoops(_) | AdjacencyKey::Pair(..) => {
                self.self_loops.slice(self_loops)
            }
        }
    }

    /// The receivers and the positions of the edges that `node` sent to others, sorted by receiver.
    #[inline]
    pub fn stored_pairs_of(&self, node: NodeId) -> (&[u32], &[u32]) {
        let sent = self.list_ranges(node).map_or(0..0, |[sent, ..]| sent);
        let receivers = self.pair_dst.slice(sent.clone());
        (receivers, self.pair_position.slice(sent))
    }

    /// The position of every self-loop, grouped by node.
    pub fn stored_self_loops(&self) -> &[u32] {
        self.self_loops.all()
    }

    pub fn stored_nodes_in(&self, role: Role) -> RoaringBitmap {
        let bytes = self.roles[role as usize].all();
        RoaringBitmap::deserialize_from(bytes).expect("the bytes passed their checksum")
    }

    #[inline(always)]
    pub fn local_id(&self, node: NodeId) -> Option<usize> {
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

/// Where `dst` is in a sender's sorted `receivers`.
#[inline(always)]
pub(crate) fn pair_range(receivers: &[u32], dst: NodeId) -> Range<usize> {
    let start = receivers.partition_point(|other| *other < dst.0);
    if receivers.get(start) != Some(&dst.0) {
        return 0..0;
    }
    start..start + receivers[start..].partition_point(|other| *other == dst.0)
}
