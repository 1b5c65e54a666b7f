//! A graph's time step, self-loops and bipartiteness, judged from the edges before some time.
//!
//! No answer depends on a later edge. The whole graph's node sets only narrow the search.

use tidegraph_core::{Span, TimeRange, Timestamp};

use super::Snapshot;
use crate::{AdjacencyKey, NodeId};

impl Snapshot {
    /// The step of the times before `end`: the graph's resolution, or else the greatest common
    /// divisor of their deltas. There is none without a resolution or two different times.
    pub fn step_before(&self, end: Timestamp) -> Option<Span> {
        self.schema().resolution.or_else(|| {
            let range = TimeRange::before(end);
            let (origin, _) = self.first_and_last(range)?;
            let steps = self.segments_in(range).filter_map(|(_, segment)| {
                let first = segment.time(segment.live_positions(range).next()?);
                Some(segment.step_before(end).gcd(first - origin))
            });
            steps.reduce(Span::gcd).filter(|step| step.0 > 0)
        })
    }

    /// Whether some edge before `end` is a self-loop.
    pub fn has_self_loop_before(&self, end: Timestamp) -> bool {
        self.self_loops(TimeRange::before(end)).next().is_some()
    }

    /// Whether no node both sends and receives before `end`, as in a graph of users and items.
    pub fn is_two_sided_before(&self, end: Timestamp) -> bool {
        let (range, candidates) = (TimeRange::before(end), self.senders() & self.receivers());
        let occurs = |key| self.timeline(key).first(range).is_some();
        let does_both = |node: NodeId| {
            occurs(AdjacencyKey::SelfLoops(node))
                || (occurs(AdjacencyKey::Sent(node)) && occurs(AdjacencyKey::Received(node)))
        };
        // Such a node is a candidate and the receiver of an edge, so the shorter list is searched.
        if candidates.len() <= self.count(range) {
            return !candidates.iter().map(NodeId).any(does_both);
        }
        let mut receivers = self.edges(range).map(|edge| edge.dst);
        !receivers.any(|node| candidates.contains(node.0) && does_both(node))
    }
}
