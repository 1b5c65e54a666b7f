//! The later edges of a batch's pairs, found along their chains.

use std::ops::Range;

use roaring::RoaringBitmap;
use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::run::{NO_POSITION, Run, keep_from};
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
        let mut runs: Vec<_> = self.numbered_runs().collect();
        runs.sort_by_key(|(_, run)| run.facts.first_ts);
        let mut earliest: Vec<Edge> = Vec::new();
        for (number, run) in runs {
            if limit == 0 || range.is_empty() || !run.overlaps(range) {
                continue;
            }
            let inside = run.positions(range);
            let Chains { mut heads, pairs } = self.chains(batch, number, run);
            if let Some(among) = among {
                let is_among = |pair: [NodeId; 2]| pair.iter().all(|node| among.contains(node.0));
                heads.retain(|head| is_among(pairs[head.pair()]));
            }
            let must_merge = !earliest.is_empty();
            earliest.extend(follow_chains(run, heads, inside, limit).iter().map(|link| {
                let (position, [src, dst]) = (link.position(), pairs[link.pair()]);
                let id = EdgeId {
                    run: number,
                    position,
                };
                Edge {
                    ts: run.time(position),
                    id,
                    src,
                    dst,
                }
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

    /// Where the pairs of `batch` go on in `run`.
    fn chains(&self, batch: TimeRange, number: u32, run: &Run) -> Chains {
        let (mut heads, mut pairs, mut may_repeat) = (Vec::new(), Vec::new(), false);
        for (other_number, other) in self.numbered_runs() {
            let inside = other.positions(batch);
            let rows = inside.start as usize..inside.end as usize;
            let next = other.next.slice(rows.clone()).iter().enumerate();
            let mut links =
                Vec::from_iter(next.map(|(row, next)| Link::new(*next, pairs.len() + row)));
            let ends = other
                .src
                .slice(rows.clone())
                .iter()
                .zip(other.dst.slice(rows));
            pairs.extend(ends.map(|(src, dst)| [NodeId(*src), NodeId(*dst)]));
            // Only a pair's last edge in the batch points past the batch.
            keep(&mut links, |position| position >= inside.end);
            if other_number != number {
                may_repeat |= !links.is_empty();
                let asked = Vec::from_iter(links.iter().map(|link| pairs[link.pair()]));
                for (link, first) in links.iter_mut().zip(run.first_of_pairs(&asked, batch.end)) {
                    *link = Link::new(first, link.pair());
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

/// The first later edge in one run of each pair of a batch.
struct Chains {
    heads: Vec<Link>,
    pairs: Vec<[NodeId; 2]>,
}

/// A position, and the place of its pair in [`Chains`], which spares two reads from far away.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Link(u64);

impl Link {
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
/// A reach that doubles keeps the reads near, and within it all chains advance in step, so that
/// their reads overlap.
fn follow_chains(
    run: &Run,
    mut waiting: Vec<Link>,
    positions: Range<u32>,
    limit: usize,
) -> Vec<Link> {
    let (mut found, mut moving) = (Vec::new(), Vec::new());
    let mut reach = u32::try_from(limit).unwrap_or(u32::MAX);
    keep(&mut waiting, |position| position < positions.end);
    while found.len() < limit && !waiting.is_empty() {
        reach = reach.saturating_mul(2);
        let mut bound = positions.end.min(positions.start.saturating_add(reach));
        let (settled, room) = (found.len(), limit - found.len());
        extend_where(&mut moving, &waiting, |position| position < bound);
        keep(&mut waiting, |position| position >= bound);
        while !moving.is_empty() {
            found.extend_from_slice(&moving);
            if found.len() - settled > room.saturating_add(room / 2) {
                bound = found[settled..].select_nth_unstable(room).1.position();
                found.truncate(limit);
            }
            for link in &mut moving {
                *link = Link::new(run.next.get(link.position() as usize), link.pair());
            }
            let beyond = bound..positions.end;
            extend_where(&mut waiting, &moving, |position| beyond.contains(&position));
            keep(&mut moving, |position| position < bound);
        }
        found[settled..].sort_unstable();
    }
    found.truncate(limit);
    found
}

#[inline]
fn keep(links: &mut Vec<Link>, wanted: impl Fn(u32) -> bool) {
    keep_from(links, 0, |link| wanted(link.position()));
}

#[inline]
fn extend_where(links: &mut Vec<Link>, more: &[Link], wanted: impl Fn(u32) -> bool) {
    links.extend_from_slice(more);
    let start = links.len() - more.len();
    keep_from(links, start, |link| wanted(link.position()));
}
