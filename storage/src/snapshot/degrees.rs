//! How many edges a node has of each kind, and when its first and last were.

use super::Snapshot;
use crate::{NodeId, TimeRange, Timestamp};

/// One node's edges within a range.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Degrees {
    /// How many it sent, received and looped.
    pub counts: [u64; 3],
    /// The time of the first.
    pub first: Timestamp,
    /// The time of the last.
    pub last: Timestamp,
}

impl Snapshot {
    /// The degrees of `node` in `range`, if it has an edge there.
    pub fn degrees(&self, node: NodeId, range: TimeRange) -> Option<Degrees> {
        let (mut counts, mut first, mut last) = ([0; 3], Timestamp::MAX, Timestamp::MIN);
        for run in self.runs().iter().filter(|run| run.overlaps(range)) {
            let all = run.lists(node);
            let lists = [all.sent, all.received, all.looped].map(|list| run.within(list, range));
            for (count, list) in counts.iter_mut().zip(lists) {
                *count += list.len() as u64;
            }
            // Positions ascend with time, so only two times are read.
            if let Some(position) = lists.iter().filter_map(|list| list.first()).min() {
                first = first.min(run.time(*position));
            }
            if let Some(position) = lists.iter().filter_map(|list| list.last()).max() {
                last = last.max(run.time(*position));
            }
        }
        (counts != [0; 3]).then_some(Degrees {
            counts,
            first,
            last,
        })
    }
}
