//! The nodes that paths which go forward in time lead to.

use super::{Selector, Snapshot};
use crate::{Monitor, NodeId, Result, TimeRange, Timestamp};

/// The earliest that a node can be reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reached {
    /// The node.
    pub node: NodeId,
    /// The time of the last edge of the path.
    pub ts: Timestamp,
    /// The fewest edges in a path that arrives then.
    pub hops: u32,
}

impl Snapshot {
    /// The nodes, other than `start`, at the end of a path from it: at most `most_hops` edges inside
    /// `range`, each strictly later than the one before. They come in no particular order.
    ///
    /// Round h finds the earliest arrivals within h hops. When a node's arrival moves earlier, only
    /// its edges up to the old arrival are new to it, so no edge is read twice.
    pub fn reachable(
        &self,
        start: NodeId,
        range: TimeRange,
        most_hops: u32,
        monitor: &Monitor,
    ) -> Result<Vec<Reached>> {
        let mut reached: Vec<Reached> = Vec::new();
        // For each node, one more than its place in `reached`. Pages of zeros cost nothing.
        let mut places = vec![0u32; self.node_bound() as usize];
        // Senders, each with the times of its edges that are yet to be followed.
        let mut frontier = vec![(start, range)];
        // The places that a round has improved, each with the end of its edges to follow.
        let mut improved: Vec<(usize, Timestamp)> = Vec::new();
        for hops in 1..=most_hops {
            for (sender, times) in frontier.drain(..) {
                monitor.check()?;
                let sent = self.timeline(Selector::Sent(sender)).edges(times);
                sent.filter(|edge| edge.dst != start).for_each(|edge| {
                    let (node, ts) = (edge.dst, edge.ts);
                    let Some(place) = (places[node.index()] as usize).checked_sub(1) else {
                        improved.push((reached.len(), range.end));
                        reached.push(Reached { node, ts, hops });
                        places[node.index()] = reached.len() as u32;
                        return;
                    };
                    let known = &mut reached[place];
                    if ts < known.ts {
                        if known.hops < hops {
                            improved.push((place, known.ts.next()));
                        }
                        *known = Reached { node, ts, hops };
                    }
                });
            }
            frontier.extend(improved.drain(..).map(|(place, end)| {
                let Reached { node, ts, .. } = reached[place];
                (node, TimeRange::new(ts.next(), end))
            }));
            if frontier.is_empty() {
                break;
            }
            // The lists of the index lie in this order.
            frontier.sort_unstable_by_key(|(node, _)| *node);
        }
        Ok(reached)
    }
}
