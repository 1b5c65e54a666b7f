//! How many edges a node has of each kind, and when its first and last were.

use std::ops::Range;

use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::NodeId;

/// One node's edges within a range.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Degrees {
    /// The node.
    pub node: NodeId,
    /// The numbers of its sent edges, received edges and self-loops.
    pub counts: [u64; 3],
    /// The time of the first.
    pub first: Timestamp,
    /// The time of the last.
    pub last: Timestamp,
}

impl Snapshot {
    /// The degrees in `range` of those of `nodes` that have an edge there, in order.
    pub fn degrees(&self, nodes: Range<u32>, range: TimeRange) -> Vec<Degrees> {
        let mut all = Vec::from_iter(nodes.map(|node| Degrees {
            node: NodeId(node),
            counts: [0; 3],
            first: Timestamp::MAX,
            last: Timestamp::MIN,
        }));
        let mut extremes = Vec::with_capacity(all.len());
        for (_, segment) in self.segments_in(range) {
            let inside = segment.positions(range);
            for (row, degrees) in all.iter_mut().enumerate() {
                let Some(lists) = segment.lists(degrees.node) else {
                    continue;
                };
                let (mut first, mut last) = (u32::MAX, 0);
                for (count, list) in degrees.counts.iter_mut().zip(lists) {
                    let list = &list[..segment.count_under(list, inside.end)];
                    let list = &list[segment.count_under(list, inside.start)..];
                    *count += list.len() as u64;
                    first = first.min(*list.first().unwrap_or(&u32::MAX));
                    last = last.max(*list.last().unwrap_or(&0));
                }
                extremes.extend((first <= last).then_some((row, first, last)));
            }
            // Positions ascend with time. The times are read last, so that those reads overlap.
            for (row, first, last) in extremes.drain(..) {
                let degrees = &mut all[row];
                if degrees.first > segment.stats.first_ts {
                    degrees.first = degrees.first.min(segment.time(first));
                }
                degrees.last = degrees.last.max(segment.time(last));
            }
        }
        all.retain(|degrees| degrees.counts != [0; 3]);
        all
    }
}
