//! The later times of an edge's pair, found along the pair's chain in each segment.

use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::Edge;
use crate::index::NO_POSITION;
use crate::segment::EdgeSegment;

/// For each of some edges, the first position of its (src, dst) pair in the other segments.
pub struct PairSuccessors<'a> {
    graph: &'a Snapshot,
    edges: &'a [Edge],
    /// For each segment, the first position of each edge's pair. Empty where none is needed.
    heads: Vec<Vec<u32>>,
}

impl PairSuccessors<'_> {
    /// [`Snapshot::visit_later_times`] for the edge at `index`. `end` must not be later than the
    /// one given to [`Snapshot::pair_successors`].
    #[inline]
    pub fn visit(
        &self,
        index: usize,
        end: Timestamp,
        limit: usize,
        visit: impl FnMut(Timestamp),
    ) -> bool {
        let head = |ordinal: u32, _: &EdgeSegment| self.heads[ordinal as usize][index];
        (self.graph).follow_pair(&self.edges[index], end, limit, head, visit)
    }
}

impl Snapshot {
    /// Passes to `visit` the times strictly between `edge` and `end` at which its pair occurs, in no
    /// particular order and perhaps repeated.
    ///
    /// It gives up after `limit` edges and returns false. Up to that limit it is much faster than a
    /// [`Timeline`](super::Timeline), which suits a more frequent pair better.
    pub fn visit_later_times(
        &self,
        edge: &Edge,
        end: Timestamp,
        limit: usize,
        visit: impl FnMut(Timestamp),
    ) -> bool {
        let head =
            |_, segment: &EdgeSegment| segment.first_of_pair([edge.src, edge.dst], edge.ts.next());
        self.follow_pair(edge, end, limit, head, visit)
    }

    /// Prepares the same for many `edges`, which are in order, so that their searches overlap.
    pub fn pair_successors<'a>(&'a self, edges: &'a [Edge], end: Timestamp) -> PairSuccessors<'a> {
        let range = TimeRange::new(edges.first().map_or(end, |first| first.ts.next()), end);
        let heads = self.enumerate_segments().map(|(ordinal, segment)| {
            let is_elsewhere = |edge: &&Edge| edge.id.segment != ordinal;
            let elsewhere = || edges.iter().filter(is_elsewhere);
            if !segment.overlaps(range) || elsewhere().next().is_none() {
                return Vec::new();
            }
            let pairs = Vec::from_iter(elsewhere().map(|edge| [edge.src, edge.dst]));
            let mut firsts = segment.first_of_pairs(&pairs, range.start).into_iter();
            let head = |edge| is_elsewhere(&edge).then(|| firsts.next()).flatten();
            Vec::from_iter(edges.iter().map(head).map(|it| it.unwrap_or(NO_POSITION)))
        });
        let (graph, heads) = (self, heads.collect());
        PairSuccessors {
            graph,
            edges,
            heads,
        }
    }

    /// `head` gives the first position to read in a segment other than the edge's own.
    #[inline]
    fn follow_pair(
        &self,
        edge: &Edge,
        end: Timestamp,
        mut budget: usize,
        head: impl Fn(u32, &EdgeSegment) -> u32,
        mut visit: impl FnMut(Timestamp),
    ) -> bool {
        let range = TimeRange::new(edge.ts.next(), end);
        for (ordinal, segment) in self.segments_in(range) {
            let mut position = match ordinal == edge.id.segment {
                true => segment.next(edge.id.position),
                false => head(ordinal, segment),
            };
            while position != NO_POSITION && segment.time_at_least(position) < end {
                let ts = segment.time(position);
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
                position = segment.next(position);
            }
        }
        true
    }
}
