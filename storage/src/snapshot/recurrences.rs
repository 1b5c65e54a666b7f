//! The later edges of a batch's pairs, found along their chains.

use std::ops::Range;

use roaring::RoaringBitmap;
use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::index::{NO_POSITION, keep_from};
use crate::segment::EdgeSegment;
use crate::{Edge, EdgeId, NodeId};

impl Snapshot {
    /// The earliest edges after `batch` and before `end` whose directed pair occurs in `batch`: at
    /// most `limit`, in the graph's order. With `among`, only pairs inside that set count.
    pub fn recurrences(
        &self,
        batch: TimeRange,
        among: Option<&RoaringBitmap>,
        end: Timestamp,
        limit: usize,
    ) -> Vec<Edge> {
        let mut range = TimeRange::new(batch.end, end);
        let mut segments: Vec<_> = self.enumerate_segments().collect();
        segments.sort_by_key(|(_, segment)| segment.stats.first_ts);
        let mut earliest: Vec<Edge> = Vec::new();
        for (ordinal, segment) in segments {
            if limit == 0 || range.is_empty() || !segment.overlaps(range) {
                continue;
            }
            let inside = segment.positions(range);
            let Chains { mut heads, pairs } = self.chains(batch, ordinal, segment);
            if let Some(among) = among {
                let is_among = |pair: [NodeId; 2]| pair.iter().all(|node| among.contains(node.0));
                heads.retain(|head| is_among(pairs[head.pair()]));
            }
            let must_merge = !earliest.is_empty();
            let links = follow_chains(segment, heads, inside, limit);
            earliest.extend(links.iter().map(|link| {
                let (position, [src, dst]) = (link.position(), pairs[link.pair()]);
                let (ts, id) = (segment.time(position), EdgeId::new(ordinal, position));
                Edge { ts, id, src, dst }
            }));
            if must_merge {
                earliest.sort();
                earliest.truncate(limit);
            }
            if let Some(last) = earliest.get(limit - 1) {
                range.end = last.ts.next();
            }
        }
        earliest
    }

    /// The first edge after `batch` in `segment` of each of the batch's pairs.
    fn chains(&self, batch: TimeRange, ordinal: u32, segment: &EdgeSegment) -> Chains {
        let (mut heads, mut pairs, mut may_repeat) = (Vec::new(), Vec::new(), false);
        for (other_ordinal, other) in self.enumerate_segments() {
            let inside = other.positions(batch);
            let rows = inside.start as usize..inside.end as usize;
            let next = other.next_of(inside.clone());
            let link = |(row, next): (usize, &u32)| ChainLink::new(*next, pairs.len() + row);
            let mut links = Vec::from_iter(next.iter().enumerate().map(link));
            // A deleted edge gets a link into the batch, which is dropped below.
            for deleted in other.deleted_in(inside.clone()) {
                links[(deleted - inside.start) as usize] = ChainLink::new(*deleted, 0);
            }
            let endpoints = std::iter::zip(other.src.slice(rows.clone()), other.dst.slice(rows));
            pairs.extend(endpoints.map(|(src, dst)| [NodeId(*src), NodeId(*dst)]));
            // Only a pair's last edge in the batch points past the batch.
            keep(&mut links, |position| position >= inside.end);
            if other_ordinal != ordinal {
                may_repeat |= !links.is_empty();
                let wanted = Vec::from_iter(links.iter().map(|link| pairs[link.pair()]));
                let firsts = segment.first_of_pairs(&wanted, batch.end);
                for (link, first) in links.iter_mut().zip(firsts) {
                    *link = ChainLink::new(first, link.pair());
                }
                keep(&mut links, |position| position != NO_POSITION);
            }
            heads.append(&mut links);
        }
        if may_repeat {
            heads.sort_unstable();
            heads.dedup_by_key(|head| head.position());
        }
        Chains { heads, pairs }
    }
}

/// The heads of the chains to follow in one segment, and the pairs that they refer to.
struct Chains {
    heads: Vec<ChainLink>,
    pairs: Vec<[NodeId; 2]>,
}

/// A position, and the index of its pair in [`Chains`], which saves two random reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ChainLink(u64);

impl ChainLink {
    fn new(position: u32, pair: usize) -> Self {
        Self(u64::from(position) << 32 | pair as u64)
    }

    fn position(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn pair(self) -> usize {
        self.0 as u32 as usize
    }
}

/// The first `limit` links inside `positions` on the chains from `waiting`, ascending.
///
/// A window of positions that doubles keeps the reads local. Within it the chains are interleaved,
/// so that their reads overlap.
fn follow_chains(
    segment: &EdgeSegment,
    mut waiting: Vec<ChainLink>,
    positions: Range<u32>,
    limit: usize,
) -> Vec<ChainLink> {
    let (mut found, mut active) = (Vec::new(), Vec::new());
    let mut window = u32::try_from(limit).unwrap_or(u32::MAX);
    keep(&mut waiting, |position| position < positions.end);
    while found.len() < limit && !waiting.is_empty() {
        window = window.saturating_mul(2);
        let mut bound = positions.end.min(positions.start.saturating_add(window));
        let (sorted, room) = (found.len(), limit - found.len());
        extend_where(&mut active, &waiting, |position| position < bound);
        keep(&mut waiting, |position| position >= bound);
        while !active.is_empty() {
            found.extend_from_slice(&active);
            if found.len() - sorted > room.saturating_add(room / 2) {
                bound = found[sorted..].select_nth_unstable(room).1.position();
                found.truncate(limit);
            }
            for link in &mut active {
                *link = ChainLink::new(segment.next(link.position()), link.pair());
            }
            let beyond = bound..positions.end;
            extend_where(&mut waiting, &active, |position| beyond.contains(&position));
            keep(&mut active, |position| position < bound);
        }
        found[sorted..].sort_unstable();
    }
    found.truncate(limit);
    found
}

#[inline]
fn keep(links: &mut Vec<ChainLink>, wanted: impl Fn(u32) -> bool) {
    keep_from(links, 0, |link| wanted(link.position()));
}

#[inline]
fn extend_where(links: &mut Vec<ChainLink>, more: &[ChainLink], wanted: impl Fn(u32) -> bool) {
    links.extend_from_slice(more);
    let start = links.len() - more.len();
    keep_from(links, start, |link| wanted(link.position()));
}
