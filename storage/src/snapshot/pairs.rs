//! The earlier and later edges of an edge's pair, found along the pair's chain.

use roaring::RoaringBitmap;

use super::{Selector, Snapshot, edge_at};
use crate::run::{NO_POSITION, Run};
use crate::{Edge, NodeId, TimeRange, Timestamp};

impl Snapshot {
    /// Passes to `visit` the times strictly between `edge` and `end` at which its pair occurs, in no
    /// particular order and perhaps repeated.
    ///
    /// It gives up after `most` edges and returns false; a [`Timeline`](super::Timeline) serves a
    /// pair that busy better. Within that bound it is much faster than one.
    #[inline]
    pub fn visit_later_times(
        &self,
        edge: &Edge,
        end: Timestamp,
        most: usize,
        mut visit: impl FnMut(Timestamp),
    ) -> bool {
        let range = TimeRange::new(edge.ts.next(), end);
        let mut budget = most;
        for (number, run) in self.numbered_runs().filter(|(_, run)| run.overlaps(range)) {
            let mut position = match number == edge.id.run {
                true => run.next.get(edge.id.position as usize),
                false => first_of_pair(run, edge.src, edge.dst, range.start),
            };
            while position != NO_POSITION {
                let ts = run.time(position);
                if ts >= end {
                    break;
                }
                if budget == 0 {
                    return false;
                }
                budget -= 1;
                if ts > edge.ts {
                    visit(ts);
                }
                position = run.next.get(position as usize);
            }
        }
        true
    }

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
            let mut heads = self.chain_heads(batch, number, run, inside.start);
            heads.retain(|head| *head < inside.end);
            if let Some(among) = among {
                heads.retain(|head| {
                    let edge = edge_at(number, run, *head);
                    among.contains(edge.src.0) && among.contains(edge.dst.0)
                });
            }
            let found = follow_chains(run, heads, inside.end, limit);
            let must_merge = !earliest.is_empty();
            earliest.extend(found.into_iter().map(|at| edge_at(number, run, at)));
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

    /// The edges of `range` that are the first of their directed pair, in the graph's order.
    pub fn debuts(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
        let repeats = Vec::from_iter(self.runs().iter().map(|run| {
            let end = run.rank(range.end) as usize;
            let mut repeats = vec![false; end + 1];
            for next in run.next.slice(0..end) {
                repeats[end.min(*next as usize)] = true;
            }
            repeats
        }));
        let has_earlier_elsewhere = |edge: &Edge| {
            let runs = self.numbered_runs();
            runs.filter(|(number, run)| *number != edge.id.run && run.facts.first_ts <= edge.ts)
                .any(|(number, run)| {
                    let first = run.select(Selector::Pair(edge.src, edge.dst)).first();
                    first.is_some_and(|first| (run.time(*first), number) < (edge.ts, edge.id.run))
                })
        };
        self.edges(range).filter(move |edge| {
            !repeats[edge.id.run as usize][edge.id.position as usize]
                && !has_earlier_elsewhere(edge)
        })
    }

    /// For each pair of `batch`, once: its first position in `run` from `start`, where `batch` ends.
    fn chain_heads(&self, batch: TimeRange, number: u32, run: &Run, start: u32) -> Vec<u32> {
        let (mut heads, mut may_repeat) = (Vec::new(), false);
        for (other_number, other) in self.numbered_runs() {
            let inside = other.positions(batch);
            let next = other.next.slice(inside.start as usize..inside.end as usize);
            if other_number == number {
                // Only a pair's last edge in the batch points past the batch.
                heads.extend(next.iter().filter(|next| **next >= start));
                continue;
            }
            for (position, _) in inside
                .clone()
                .zip(next)
                .filter(|(_, next)| **next >= inside.end)
            {
                let edge = edge_at(other_number, other, position);
                heads.push(first_of_pair(run, edge.src, edge.dst, batch.end));
                may_repeat = true;
            }
        }
        if may_repeat {
            heads.sort_unstable();
            heads.dedup();
        }
        heads
    }
}

fn first_of_pair(run: &Run, src: NodeId, dst: NodeId, since: Timestamp) -> u32 {
    let list = run.select(Selector::Pair(src, dst));
    let first = list.get(run.count_before(list, since));
    first.copied().unwrap_or(NO_POSITION)
}

/// The `limit` smallest positions under `bound` on the chains from `heads`, ascending.
///
/// All chains advance in step, so that their reads overlap, and the bound tightens on the way.
fn follow_chains(run: &Run, mut heads: Vec<u32>, mut bound: u32, limit: usize) -> Vec<u32> {
    let mut found = Vec::new();
    while !heads.is_empty() {
        found.extend_from_slice(&heads);
        if found.len() > limit.saturating_add(limit / 2) {
            bound = *found.select_nth_unstable(limit).1;
            found.truncate(limit);
        }
        for head in &mut heads {
            *head = run.next.get(*head as usize);
        }
        heads.retain(|head| *head < bound);
    }
    found.sort_unstable();
    found.truncate(limit);
    found
}
