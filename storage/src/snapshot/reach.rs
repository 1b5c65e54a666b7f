//! The nodes that paths which go forward in time lead to.
//!
//! While they are few, the index of senders leads from one to the next. Once they have many of the
//! range's edges, one sweep over all of those is faster.

use tidegraph_core::{Monitor, TimeRange, Timestamp};

use super::{AdjacencyKey, Snapshot};
use crate::{Edge, NodeId, Result};

/// Following an edge through the index takes as long as sweeping past some tens.
const SWEPT_FOR_ONE_FOLLOWED: u64 = 128;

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
    /// The nodes, other than `start`, at the end of a path from it: at most `max_hops` edges inside
    /// `range`, each strictly later than the one before. They come in no particular order.
    pub fn reachable(
        &self,
        start: NodeId,
        range: TimeRange,
        max_hops: u32,
        monitor: &Monitor,
    ) -> Result<Vec<Reached>> {
        match self.follow(start, range, max_hops, monitor)? {
            Some(reached) => Ok(reached),
            None => self.sweep(start, range, max_hops, monitor),
        }
    }

    /// Round h finds the earliest arrivals within h hops. When a node's arrival moves earlier, only
    /// its edges up to the old arrival are new to it, so no edge is read twice.
    fn follow(
        &self,
        start: NodeId,
        range: TimeRange,
        max_hops: u32,
        monitor: &Monitor,
    ) -> Result<Option<Vec<Reached>>> {
        let mut budget = self.count(range) / SWEPT_FOR_ONE_FOLLOWED;
        let mut reached: Vec<Reached> = Vec::new();
        // For each node, one more than its place in `reached`. Pages of zeros cost nothing.
        let mut places = vec![0u32; self.node_bound() as usize];
        // Senders, each with the times of its edges that are yet to be followed.
        let mut frontier = vec![(start, range)];
        // The places that a round has improved, each with the end of its edges to follow.
        let mut improved: Vec<(usize, Timestamp)> = Vec::new();
        for hops in 1..=max_hops {
            for (sender, times) in frontier.drain(..) {
                monitor.check()?;
                let sent = self.timeline(AdjacencyKey::Sent(sender));
                let Some(left) = budget.checked_sub(sent.count(times)) else {
                    return Ok(None);
                };
                budget = left;
                let onward = sent.edges(times).filter(|edge| edge.dst != start);
                onward.for_each(|edge| {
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
        Ok(Some(reached))
    }

    /// Goes through the edges in order, knowing of each node how far a path could still go from it.
    fn sweep(
        &self,
        start: NodeId,
        range: TimeRange,
        max_hops: u32,
        monitor: &Monitor,
    ) -> Result<Vec<Reached>> {
        // For each node, one more than the hops that are left to it, or zero if it is not reached.
        let mut reach = vec![0u32; self.node_bound() as usize];
        let full = max_hops.saturating_add(1);
        reach[start.index()] = full;
        let mut reached = Vec::new();
        // A path cannot go on at the time of its arrival, so those of one time take effect together.
        let mut settle = |arrivals: &mut Vec<Reached>, reach: &mut [u32]| {
            arrivals.sort_unstable_by_key(|arrival| arrival.hops);
            for arrival in arrivals.drain(..) {
                let known = &mut reach[arrival.node.index()];
                reached.extend((*known == 0).then_some(arrival));
                *known = (*known).max(full - arrival.hops);
            }
        };
        let (mut edges, mut arrivals, mut now) = (Vec::new(), Vec::new(), Timestamp::MIN);
        for stretch in self.chunks(range) {
            monitor.check()?;
            edges.extend(stretch.edges());
            for Edge { ts, src, dst, .. } in edges.drain(..) {
                if ts != now && !arrivals.is_empty() {
                    settle(&mut arrivals, &mut reach);
                }
                now = ts;
                let left = reach[src.index()].saturating_sub(1);
                if left > reach[dst.index()] {
                    let (node, hops) = (dst, full - left);
                    arrivals.push(Reached { node, ts, hops });
                }
            }
        }
        settle(&mut arrivals, &mut reach);
        Ok(reached)
    }
}
