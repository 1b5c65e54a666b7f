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
    /// How many it sent, received and looped.
    pub counts: [u64; 3],
    /// The time of the first.
    pub first: Timestamp,
    /// The time of the last.
    pub last: Timestamp,
}

impl Snapshot {
    /// The degrees in `range` of the nodes with these `numbers` that have an edge there, in order.
    pub fn degrees(&self, numbers: Range<u32>, range: TimeRange) -> Vec<Degrees> {
        let mut all = Vec::from_iter(numbers.map(|number| Degrees {
            node: NodeId(number),
            counts: [0; 3],
            first: Timestamp::MAX,
            last: Timestamp::MIN,
        }));
        let mut ends = Vec::with_capacity(all.len());
        for run in self.runs().iter().filter(|run| run.overlaps(range)) {
            let inside = run.positions(range);
            for (row, degrees) in all.iter_mut().enumerate() {
                let Some(lists) = run.lists(degrees.node) else {
                    continue;
                };
                let (mut first, mut last) = (u32::MAX, 0);
                for (count, list) in degrees.counts.iter_mut().zip(lists) {
                    let list = &list[..run.count_under(list, inside.end)];
                    let list = &list[run.count_under(list, inside.start)..];
                    *count += list.len() as u64;
                    first = first.min(*list.first().unwrap_or(&u32::MAX));
                    last = last.max(*list.last().unwrap_or(&0));
                }
                ends.extend((first <= last).then_some((row, first, last)));
            }
            // Positions ascend with time. The times are read last, so that those reads overlap.
            for (row, first, last) in ends.drain(..) {
                let degrees = &mut all[row];
                if degrees.first > run.facts.first_ts {
                    degrees.first = degrees.first.min(run.time(first));
                }
                degrees.last = degrees.last.max(run.time(last));
            }
        }
        all.retain(|degrees| degrees.counts != [0; 3]);
        all
    }
}
