//! The live edges of one segment of a graph.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use roaring::RoaringBitmap;
use tidegraph_core::{Span, TimeRange, Timestamp};

use super::deleted::LiveLists;
use super::{DeletedRows, SegmentReader};
use crate::index::{EdgeIndex, Lists, Role, pair_range, step};
use crate::search::gallop;
use crate::{AdjacencyKey, NodeId};

/// A segment's edge index without its deleted edges.
///
/// Positions and the bounds in `stats` are those of the index, to which it dereferences. The parts
/// of the index that would show deleted edges have names that start with `stored`.
pub(crate) struct EdgeSegment {
    index: Arc<EdgeIndex>,
    deleted: Option<Arc<DeletedRows>>,
}

impl Deref for EdgeSegment {
    type Target = EdgeIndex;

    #[inline(always)]
    fn deref(&self) -> &EdgeIndex {
        &self.index
    }
}

impl EdgeSegment {
    /// `None` for a segment of a table.
    pub fn new(segment: &SegmentReader) -> Option<Self> {
        let (index, deleted) = (segment.index.edges()?.clone(), segment.deleted.clone());
        Some(Self { index, deleted })
    }

    #[inline]
    pub fn is_live(&self, position: u32) -> bool {
        (self.deleted.as_ref()).is_none_or(|deleted| !deleted.positions.contains(position))
    }

    /// The deleted ones among `positions`.
    #[inline]
    pub fn deleted_in(&self, positions: Range<u32>) -> &[u32] {
        (self.deleted.as_ref()).map_or(&[], |deleted| deleted.positions.within(positions))
    }

    /// How many of `positions` are live.
    #[inline]
    pub fn count_live(&self, positions: Range<u32>) -> usize {
        positions.len() - self.deleted_in(positions).len()
    }

    /// The maximal ranges of live positions inside `positions`.
    pub fn live_runs(&self, positions: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        DeletedRows::live_runs(self.deleted.as_deref(), positions)
    }

    /// `positions` from the first live one to the last.
    #[inline]
    pub fn trim(&self, Range { start, end }: Range<u32>) -> Range<u32> {
        if start == end || (self.is_live(start) && self.is_live(end - 1)) {
            return start..end;
        }
        let holes = self.deleted_in(start..end);
        let leading = gallop(holes.len(), |index| holes[index] == start + index as u32);
        let is_trailing = |index| holes[holes.len() - 1 - index] == end - 1 - index as u32;
        start + leading as u32..end - gallop(holes.len() - leading, is_trailing) as u32
    }

    /// The positions from the first live edge in `range` to the last.
    pub fn live_positions(&self, range: TimeRange) -> Range<u32> {
        self.trim(self.positions(range))
    }

    /// The lists of `node`, unless it has never had an edge here.
    #[inline(always)]
    pub fn lists(&self, node: NodeId) -> Option<Lists<'_>> {
        let Some((deleted, lists)) = self.affected(node) else {
            return self.stored_lists(node);
        };
        let stored = |index: usize| self.stored_lists(node).unwrap_or_default()[index];
        Some([0, 1, 2].map(|index| lists.list(index, deleted, || stored(index))))
    }

    /// The positions of the edges that `key` picks.
    #[inline(always)]
    pub fn select(&self, key: AdjacencyKey) -> &[u32] {
        match self.affected(key.node()) {
            None => self.stored_list(key),
            Some(_) => self.select_affected(key),
        }
    }

    fn select_affected(&self, key: AdjacencyKey) -> &[u32] {
        let (deleted, lists) = self.affected(key.node()).expect("the caller has checked");
        let index = match key {
            AdjacencyKey::Sent(_) => 0,
            AdjacencyKey::Received(_) => 1,
            AdjacencyKey::Pair(src, dst) if src != dst => {
                let (receivers, positions) = lists.pairs(deleted, || self.stored_pairs_of(src));
                return &positions[pair_range(receivers, dst)];
            }
            AdjacencyKey::SelfLoops(_) | AdjacencyKey::Pair(..) => 2,
        };
        lists.list(index, deleted, || self.stored_list(key))
    }

    /// The receivers and the positions of the edges that `node` sent to others, sorted by receiver.
    #[inline]
    pub fn pairs_of(&self, node: NodeId) -> (&[u32], &[u32]) {
        match self.affected(node) {
            None => self.stored_pairs_of(node),
            Some((deleted, lists)) => lists.pairs(deleted, || self.stored_pairs_of(node)),
        }
    }

    #[inline(always)]
    fn affected(&self, node: NodeId) -> Option<(&DeletedRows, &LiveLists)> {
        let deleted = self.deleted.as_deref()?;
        Some((deleted, deleted.lists(node)?))
    }

    fn affected_nodes(&self) -> impl Iterator<Item = NodeId> {
        let nodes = self.deleted.iter().flat_map(|it| it.nodes.members());
        nodes.copied().map(NodeId)
    }

    /// The position of the next edge of the same pair, or `NO_POSITION`.
    #[inline]
    pub fn next(&self, position: u32) -> u32 {
        self.skip_along_pair(self.stored_next.get(position as usize))
    }

    /// [`next`](Self::next) for each of `positions`, whether live or not.
    pub fn next_of(&self, positions: Range<u32>) -> Cow<'_, [u32]> {
        let stored = (self.stored_next).slice(positions.start as usize..positions.end as usize);
        match self.deleted {
            None => stored.into(),
            Some(_) => stored.iter().map(|at| self.skip_along_pair(*at)).collect(),
        }
    }

    /// The position of the first edge of `pair` at or after `since`, or `NO_POSITION`.
    pub fn first_of_pair(&self, pair: [NodeId; 2], since: Timestamp) -> u32 {
        self.skip_along_pair(self.stored_first_of_pair(pair, since))
    }

    /// [`first_of_pair`](Self::first_of_pair) for each of `pairs`.
    pub fn first_of_pairs(&self, pairs: &[[NodeId; 2]], since: Timestamp) -> Vec<u32> {
        let mut firsts = self.stored_first_of_pairs(pairs, since);
        (firsts.iter_mut()).for_each(|first| *first = self.skip_along_pair(*first));
        firsts
    }

    #[inline]
    fn skip_along_pair(&self, position: u32) -> u32 {
        (self.deleted.as_ref()).map_or(position, |it| it.skip_along_pair(position, &self.index))
    }

    /// The position of every self-loop, grouped by node.
    pub fn self_loops(&self) -> impl Iterator<Item = u32> {
        let stored = self.stored_self_loops().iter().copied();
        stored.filter(|position| self.is_live(*position))
    }

    pub fn count_self_loops(&self) -> u64 {
        match self.deleted {
            None => self.stats.loops,
            Some(_) => self.self_loops().count() as u64,
        }
    }

    /// The number of distinct directed pairs, without self-loops.
    pub fn count_pairs(&self) -> u64 {
        let count = |(receivers, _): (&[u32], _)| receivers.chunk_by(u32::eq).count() as u64;
        let lost = |node| count(self.stored_pairs_of(node)) - count(self.pairs_of(node));
        self.stats.pairs - self.affected_nodes().map(lost).sum::<u64>()
    }

    pub fn nodes_in(&self, role: Role) -> RoaringBitmap {
        let has_role = |node: &NodeId| {
            let lists = self.stored_lists(*node).unwrap_or_default();
            self.any_live(lists[role as usize]) || self.any_live(lists[Role::SelfLoop as usize])
        };
        let lost = self.affected_nodes().filter(|node| !has_role(node));
        self.stored_nodes_in(role) - RoaringBitmap::from_iter(lost.map(|node| node.0))
    }

    /// Whether `node` is an endpoint of one of its edges.
    pub fn touches(&self, node: NodeId) -> bool {
        match &self.deleted {
            Some(deleted) if deleted.nodes.contains(node.0) => {
                // One of the first edges is nearly always live, which spares filtering a hub's lists.
                let stored = self.stored_lists(node).unwrap_or_default();
                let has_edge = |lists: Lists| lists.iter().any(|list| !list.is_empty());
                (stored.iter()).any(|list| self.any_live(&list[..list.len().min(8)]))
                    || self.lists(node).is_some_and(has_edge)
            }
            _ => self.local_id(node).is_some(),
        }
    }

    fn any_live(&self, list: &[u32]) -> bool {
        list.iter().any(|position| self.is_live(*position))
    }

    /// The greatest common divisor of the time deltas of the edges strictly before `end`.
    pub fn step_before(&self, end: Timestamp) -> Span {
        const CHUNK_SIZE: usize = 4096;
        let positions = self.live_positions(TimeRange::before(end));
        if self.count_live(positions.clone()) == self.ts.len() {
            return self.stats.step;
        }
        let mut found = Span(0);
        for run in self.live_runs(positions.clone()) {
            for start in (run.start as usize..run.end as usize).step_by(CHUNK_SIZE) {
                let times = (self.ts).slice(start..(run.end as usize).min(start + CHUNK_SIZE));
                let offset = Timestamp(times[0]) - self.time(positions.start);
                found = found.gcd(offset).gcd(step(times));
                // No subset has a finer step than the segment, and most reach it within a few edges.
                if found == self.stats.step {
                    return found;
                }
            }
        }
        found
    }
}
