//! The deleted rows of a segment, and its adjacency lists without them.
//!
//! A node with a deleted edge is *affected*. Each of its lists is filtered once, when it is first
//! read, so look-ups never skip deleted edges and a deletion does no work for the lists of hubs.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use roaring::RoaringBitmap;

use super::RankedSet;
use crate::index::{EdgeIndex, NO_POSITION, keep_from};
use crate::{Error, NodeId, Result};

pub(crate) struct DeletedRows {
    /// The stored form of `positions`, `rows` and `nodes`. The last two could be derived from the
    /// index, but opening a graph would then read pages all over it.
    bitmaps: [RoaringBitmap; 3],
    pub positions: Arc<RankedSet>,
    /// The same rows, by their index in the blocks.
    pub rows: Arc<RankedSet>,
    /// The affected nodes.
    pub nodes: RankedSet,
    /// One for each of `nodes`.
    lists: Vec<OnceLock<Arc<LiveLists>>>,
    /// For each of `positions`, the next live edge of the same pair.
    next_live: OnceLock<Vec<u32>>,
}

/// The adjacency lists of an affected node.
#[derive(Default)]
pub(super) struct LiveLists {
    /// Its sent edges, received edges and self-loops.
    lists: [OnceLock<Box<[u32]>>; 3],
    pairs: OnceLock<(Vec<u32>, Vec<u32>)>,
}

impl DeletedRows {
    fn new(bitmaps: [RoaringBitmap; 3]) -> Self {
        let ranked = |bitmap: &RoaringBitmap| RankedSet::new(bitmap.iter().collect());
        let (positions, nodes) = (Arc::new(ranked(&bitmaps[0])), ranked(&bitmaps[2]));
        let rows = match bitmaps[0] == bitmaps[1] {
            true => positions.clone(),
            false => Arc::new(ranked(&bitmaps[1])),
        };
        Self {
            lists: vec![OnceLock::new(); nodes.len()],
            next_live: OnceLock::new(),
            bitmaps,
            positions,
            rows,
            nodes,
        }
    }

    /// The rows of `earlier` and those at the live `positions`. A table has no `edges`.
    pub fn extended(earlier: Option<&Self>, positions: &[u32], edges: Option<&EdgeIndex>) -> Self {
        let row = |at: &u32| edges.map_or(*at, |edges| edges.stored_row(*at));
        let endpoints = edges.into_iter().flat_map(|edges| [&edges.src, &edges.dst]);
        let nodes = endpoints.flat_map(|it| positions.iter().map(|at| it.get(*at as usize)));
        let rows = positions.iter().map(row).collect();
        let added = [positions.to_vec(), rows, nodes.collect()].map(|mut members| {
            members.sort_unstable();
            members.dedup();
            RoaringBitmap::from_sorted_iter(members).expect("they ascend")
        });
        let Some(earlier) = earlier else {
            return Self::new(added);
        };
        let mut deleted = Self::new([0, 1, 2].map(|set| &earlier.bitmaps[set] | &added[set]));
        for (node, lists) in earlier.nodes.members().iter().zip(&earlier.lists) {
            if lists.get().is_some() && !added[2].contains(*node) {
                deleted.lists[deleted.nodes.rank(*node) as usize] = lists.clone();
            }
        }
        deleted
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for bitmap in &self.bitmaps {
            (bitmap.serialize_into(&mut bytes)).expect("writing to memory cannot fail");
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self> {
        let mut next = || RoaringBitmap::deserialize_from(&mut bytes).map_err(Error::damaged);
        Ok(Self::new([next()?, next()?, next()?]))
    }

    /// The maximal ranges inside `positions` that have no `deleted` position.
    pub fn live_runs(
        deleted: Option<&Self>,
        positions: Range<u32>,
    ) -> impl Iterator<Item = Range<u32>> {
        let holes = deleted.map_or(&[][..], |it| it.positions.within(positions.clone()));
        let (ends, mut start) = (holes.iter().copied(), positions.start);
        let runs = ends
            .chain([positions.end])
            .map(move |end| std::mem::replace(&mut start, end + 1)..end);
        runs.filter(|run| !run.is_empty())
    }

    /// The lists of `node`, if it is affected.
    #[inline]
    pub(super) fn lists(&self, node: NodeId) -> Option<&LiveLists> {
        let index = self.nodes.index_of(node.0)?;
        Some(self.lists[index].get_or_init(Arc::default))
    }

    /// `position` if that is live, and otherwise the next live edge of its pair or [`NO_POSITION`].
    #[inline]
    pub(super) fn skip_along_pair(&self, position: u32, edges: &EdgeIndex) -> u32 {
        match self.positions.index_of(position) {
            None => position,
            Some(index) => self.next_live.get_or_init(|| self.find_next_live(edges))[index],
        }
    }

    #[cold]
    fn find_next_live(&self, edges: &EdgeIndex) -> Vec<u32> {
        let mut next_live = vec![NO_POSITION; self.positions.len()];
        for (index, position) in self.positions.members().iter().enumerate().rev() {
            let next = edges.stored_next.get(*position as usize);
            next_live[index] = (self.positions.index_of(next)).map_or(next, |it| next_live[it]);
        }
        next_live
    }
}

impl LiveLists {
    /// The live positions of the list with this index, whose `stored` positions are read only once.
    #[inline]
    pub fn list<'a>(
        &self,
        index: usize,
        deleted: &DeletedRows,
        stored: impl FnOnce() -> &'a [u32],
    ) -> &[u32] {
        self.lists[index].get_or_init(|| {
            let mut list = stored().to_vec();
            keep_from(&mut list, 0, |position| {
                !deleted.positions.contains(position)
            });
            list.into()
        })
    }

    /// Likewise for the receivers and the positions of its sent edges, sorted by receiver.
    #[inline]
    pub fn pairs<'a>(
        &self,
        deleted: &DeletedRows,
        stored: impl FnOnce() -> (&'a [u32], &'a [u32]),
    ) -> (&[u32], &[u32]) {
        let (receivers, positions) = self.pairs.get_or_init(|| {
            let (receivers, positions) = stored();
            let pairs = receivers.iter().zip(positions);
            pairs
                .filter(|(_, at)| !deleted.positions.contains(**at))
                .unzip()
        });
        (receivers, positions)
    }
}
