//! Searches an index for many pairs at once. The searches are interleaved to hide cache misses.

use std::hint::select_unpredictable;

use tidegraph_core::Timestamp;

use super::{EdgeIndex, NO_POSITION};
use crate::{AdjacencyKey, NodeId};

/// How far a pair's chain is followed before its list is searched instead.
const MAX_STEPS: usize = 8;

/// A binary search for a pair's receiver among those of its sender.
#[derive(Clone, Copy)]
struct PairSearch {
    /// The pair's index in the request.
    pair: u32,
    receiver: u32,
    /// The receiver's first entry, if it has one, is among the `length` from `start`.
    start: u32,
    length: u32,
}

impl EdgeIndex {
    /// The position of the first edge from `src` to `dst` at or after `since`, or [`NO_POSITION`].
    pub fn stored_first_of_pair(&self, [src, dst]: [NodeId; 2], since: Timestamp) -> u32 {
        let list = self.stored_list(AdjacencyKey::Pair(src, dst));
        let first = list.get(self.count_before(list, since));
        first.copied().unwrap_or(NO_POSITION)
    }

    /// [`stored_first_of_pair`](Self::stored_first_of_pair) for each of `pairs`.
    pub fn stored_first_of_pairs(&self, pairs: &[[NodeId; 2]], since: Timestamp) -> Vec<u32> {
        let mut firsts = vec![NO_POSITION; pairs.len()];
        let mut searches = Vec::with_capacity(pairs.len());
        for (pair, &[src, dst]) in (0..).zip(pairs) {
            if src == dst {
                firsts[pair as usize] = self.stored_first_of_pair([src, dst], since);
            } else if let Some(local_id) = self.local_id(src)
                && self.local_id(dst).is_some()
            {
                searches.push(PairSearch {
                    pair,
                    receiver: dst.0,
                    start: local_id as u32,
                    length: 0,
                });
            }
        }
        for search in &mut searches {
            let local_id = search.start as usize;
            search.start = self.starts.get(3 * local_id);
            search.length = self.starts.get(3 * local_id + 3) - search.start;
        }
        searches.retain(|search| search.length > 0);
        self.bisect(&mut searches);
        keep_where(&mut searches, |search| {
            self.pair_dst.get(search.start as usize) == search.receiver
        });
        for PairSearch { pair, start, .. } in searches {
            firsts[pair as usize] = self.pair_position.get(start as usize);
        }
        self.skip_before(since, pairs, &mut firsts);
        firsts
    }

    /// Advances `firsts` along their chains to `since`, interleaved. Most chains are short.
    fn skip_before(&self, since: Timestamp, pairs: &[[NodeId; 2]], firsts: &mut [u32]) {
        let bound = self.rank(since);
        let mut early = Vec::from_iter(0..pairs.len());
        for _ in 0..MAX_STEPS {
            keep_where(&mut early, |pair| firsts[pair] < bound);
            for pair in &early {
                firsts[*pair] = self.stored_next.get(firsts[*pair] as usize);
            }
        }
        keep_where(&mut early, |pair| firsts[pair] < bound);
        for pair in early {
            firsts[pair] = self.stored_first_of_pair(pairs[pair], since);
        }
    }

    /// Halves every search until it has one entry left.
    fn bisect(&self, searches: &mut [PairSearch]) {
        let mut unfinished = Vec::from_iter(0..searches.len());
        loop {
            keep_where(&mut unfinished, |index| searches[index].length > 1);
            if unfinished.is_empty() {
                return;
            }
            for index in &unfinished {
                let search = &mut searches[*index];
                let half = search.length / 2;
                let last = self.pair_dst.get((search.start + half - 1) as usize);
                (search.start, search.length) = select_unpredictable(
                    last < search.receiver,
                    (search.start + half, search.length - half),
                    (search.start, half),
                );
            }
        }
    }
}

/// As `retain`, but with no branch to mispredict.
#[inline]
fn keep_where<T: Copy>(items: &mut Vec<T>, is_wanted: impl Fn(T) -> bool) {
    keep_from(items, 0, is_wanted);
}

/// As [`keep_where`], for the items from `start` on.
#[inline]
pub(crate) fn keep_from<T: Copy>(items: &mut Vec<T>, start: usize, is_wanted: impl Fn(T) -> bool) {
    let mut kept = start;
    for index in start..items.len() {
        let item = items[index];
        items[kept] = item;
        kept += usize::from(is_wanted(item));
    }
    items.truncate(kept);
}
