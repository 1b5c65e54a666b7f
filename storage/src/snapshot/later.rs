//! The later times of an edge's pair, found along the pair's chain in each run.

use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::Edge;
use crate::run::{NO_POSITION, Run};

/// Some edges, and where their pairs go on in other runs than their own.
pub struct PairSuccessors<'a> {
    graph: &'a Snapshot,
    edges: &'a [Edge],
    /// For each run, the first position of each edge's pair. Empty where none is needed.
    heads: Vec<Vec<u32>>,
}

impl PairSuccessors<'_> {
    /// [`Snapshot::visit_later_times`] for the edge at `place`, up to no later an `end` than these
    /// were found for.
    #[inline]
    pub fn visit(
        &self,
        place: usize,
        end: Timestamp,
        most: usize,
        visit: impl FnMut(Timestamp),
    ) -> bool {
        let head = |number: u32, _: &Run| self.heads[number as usize][place];
        (self.graph).follow_pair(&self.edges[place], end, most, head, visit)
    }
}

impl Snapshot {
    /// Passes to `visit` the times strictly between `edge` and `end` at which its pair occurs, in no
    /// particular order and perhaps repeated.
    ///
    /// It gives up after `most` edges and returns false; a [`Timeline`](super::Timeline) serves a
    /// pair that busy better. Within that bound it is much faster than one.
    pub fn visit_later_times(
        &self,
        edge: &Edge,
        end: Timestamp,
        most: usize,
        visit: impl FnMut(Timestamp),
    ) -> bool {
        let head = |_, run: &Run| run.first_of_pair([edge.src, edge.dst], edge.ts.next());
        self.follow_pair(edge, end, most, head, visit)
    }

    /// Prepares the same for many `edges`, which are in order, so that their searches overlap.
    pub fn pair_successors<'a>(&'a self, edges: &'a [Edge], end: Timestamp) -> PairSuccessors<'a> {
        let range = TimeRange::new(edges.first().map_or(end, |first| first.ts.next()), end);
        let heads = self.numbered_runs().map(|(number, run)| {
            let is_foreign = |edge: &&Edge| edge.id.run != number;
            let foreign = || edges.iter().filter(is_foreign);
            if !run.overlaps(range) || foreign().next().is_none() {
                return Vec::new();
            }
            let pairs = Vec::from_iter(foreign().map(|edge| [edge.src, edge.dst]));
            let mut firsts = run.first_of_pairs(&pairs, range.start).into_iter();
            let head = |edge| is_foreign(&edge).then(|| firsts.next()).flatten();
            Vec::from_iter(edges.iter().map(head).map(|it| it.unwrap_or(NO_POSITION)))
        });
        let (graph, heads) = (self, heads.collect());
        PairSuccessors {
            graph,
            edges,
            heads,
        }
    }

    /// `head` tells where to start in a run that is not the edge's own.
    #[inline]
    fn follow_pair(
        &self,
        edge: &Edge,
        end: Timestamp,
        mut budget: usize,
        head: impl Fn(u32, &Run) -> u32,
        mut visit: impl FnMut(Timestamp),
    ) -> bool {
        let range = TimeRange::new(edge.ts.next(), end);
        for (number, run) in self.numbered_runs().filter(|(_, run)| run.overlaps(range)) {
            let mut position = match number == edge.id.run {
                true => run.next.get(edge.id.position as usize),
                false => head(number, run),
            };
            while position != NO_POSITION && run.time_at_least(position) < end {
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
}
