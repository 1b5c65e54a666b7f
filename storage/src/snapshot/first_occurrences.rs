//! The first edge of each pair, and the number of pairs.
//!
//! Each segment's index gives these for its own edges. Pairs that occur in several segments are
//! found sender by sender, which reads every index sequentially.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use rayon::prelude::*;
use roaring::MultiOps;
use tidegraph_core::TimeRange;

use super::{Snapshot, WithOrdinal, edge_at};
use crate::index::Role;
use crate::search::gallop;
use crate::{AdjacencyKey, Edge, EdgeId, NodeId};

/// Fewer senders than this are not worth another thread.
const SENDERS_PER_TASK: usize = 1 << 12;

/// A pair's first edge in one segment, as an index into the `pairs_of` its sender.
#[derive(Clone, Copy)]
struct PairEntry {
    receiver: u32,
    ordinal: u32,
    index: u32,
}

impl PairEntry {
    fn new(receiver: u32, ordinal: u32, index: usize) -> Self {
        let index = index as u32;
        Self {
            receiver,
            ordinal,
            index,
        }
    }
}

impl Snapshot {
    /// The edges of `range` that are the first of their directed pair, in the graph's order.
    pub fn first_occurrences(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
        let masks = self.first_occurrence_masks(range);
        self.chunks(range).flat_map(move |chunk| {
            let (slice, start) = (&chunk.contiguous, chunk.contiguous.positions.start);
            let mask = masks[slice.ordinal as usize].slice(start as usize, slice.positions.len());
            let edge = |offset| edge_at(slice.ordinal, slice.segment, start + offset);
            let is_first =
                |Edge { id, .. }: &Edge| masks[id.segment as usize].value(id.position as usize);
            let merged = chunk.merged.into_iter().filter(is_first);
            Vec::from_iter(mask.set_indices_u32().map(edge).chain(merged))
        })
    }

    /// The number of distinct directed pairs, without self-loops.
    pub(super) fn count_pairs(&self) -> u64 {
        let segments = Vec::from_iter(self.enumerate_segments());
        let senders = later_senders(&segments);
        let senders = senders.par_iter().with_min_len(SENDERS_PER_TASK);
        let repeats = senders.map_init(Vec::new, |entries, sender| {
            let mut repeats = 0;
            let count = |pair: &[PairEntry]| repeats += pair.len() as u64 - 1;
            shared_pairs(&segments, *sender, entries, count);
            repeats
        });
        let pairs = segments.iter().map(|(_, segment)| segment.count_pairs());
        pairs.sum::<u64>() - repeats.sum::<u64>()
    }

    /// For each segment, which of its edges before the end of `range` are the first of their pair.
    fn first_occurrence_masks(&self, range: TimeRange) -> Vec<BooleanBuffer> {
        let segments = Vec::from_iter(self.segments_in(TimeRange::before(range.end)));
        let senders = later_senders(&segments);
        let tasks = senders.par_chunks(SENDERS_PER_TASK);
        let repeated = tasks.map(|senders| self.repeated_positions(&segments, senders));
        let repeated: Vec<_> = repeated.collect();
        let masks = self.segments().par_iter().enumerate();
        let masks = masks.map(|(ordinal, segment)| {
            let end = segment.rank(range.end) as usize;
            // The extra bit absorbs every position past the end.
            let mut mask = BooleanBufferBuilder::new(end + 1);
            mask.append_n(end + 1, true);
            let elsewhere = repeated.iter().flat_map(|by_segment| &by_segment[ordinal]);
            let mut clear = |position: &u32| mask.set_bit(end.min(*position as usize), false);
            let deleted = segment.deleted_in(0..end as u32);
            deleted.iter().chain(elsewhere).for_each(&mut clear);
            for run in segment.live_runs(0..end as u32) {
                segment.next_of(run).iter().for_each(&mut clear);
            }
            mask.finish()
        });
        masks.collect()
    }

    /// For each segment, the positions of the edges of `senders` that are the first of their pair
    /// in that segment, but not in the graph.
    fn repeated_positions(&self, segments: &[WithOrdinal], senders: &[NodeId]) -> Vec<Vec<u32>> {
        let mut repeated = vec![Vec::new(); self.segments().len()];
        let mut keep_earliest = |firsts: &mut dyn Iterator<Item = EdgeId>| {
            firsts.reduce(|best, id| {
                let [left, right] = [best, id].map(|id| &self.segments()[id.segment as usize]);
                // On equal times, the edge of the earlier segment comes first.
                let stays = left.stats.last_ts <= right.stats.first_ts
                    || left.time(best.position) <= right.time(id.position);
                let (earlier, later) = if stays { (best, id) } else { (id, best) };
                repeated[later.segment as usize].push(later.position);
                earlier
            });
        };
        let mut entries = Vec::new();
        for &sender in senders {
            shared_pairs(segments, sender, &mut entries, |pair| {
                keep_earliest(&mut pair.iter().map(|entry| {
                    let (_, positions) = self.segments()[entry.ordinal as usize].pairs_of(sender);
                    EdgeId::new(entry.ordinal, positions[entry.index as usize])
                }));
            });
            keep_earliest(&mut segments.iter().filter_map(|&(ordinal, segment)| {
                let position = segment.select(AdjacencyKey::SelfLoops(sender)).first()?;
                Some(EdgeId::new(ordinal, *position))
            }));
        }
        repeated
    }
}

/// The senders of all segments but the first. Only their pairs can be in two segments.
fn later_senders(segments: &[WithOrdinal]) -> Vec<NodeId> {
    let later = segments.iter().skip(1);
    let senders = later.map(|(_, segment)| segment.nodes_in(Role::Sender));
    senders.union().iter().map(NodeId).collect()
}

/// Visits each pair of `sender`, other than its self-loops, that is in several of `segments`. The
/// visitor gets one entry for each of those segments, in their order.
fn shared_pairs(
    segments: &[WithOrdinal],
    sender: NodeId,
    entries: &mut Vec<PairEntry>,
    mut visit: impl FnMut(&[PairEntry]),
) {
    let Some((&(first_ordinal, first), later)) = segments.split_first() else {
        return;
    };
    entries.clear();
    for &(ordinal, segment) in later {
        let receivers = segment.pairs_of(sender).0.iter().enumerate();
        entries.extend(receivers.map(|(index, dst)| PairEntry::new(*dst, ordinal, index)));
    }
    entries.sort_by_key(|entry| entry.receiver);
    entries.dedup_by_key(|entry| (entry.receiver, entry.ordinal));
    let (known, _) = first.pairs_of(sender);
    let (mut index, mut joined) = (0, Vec::new());
    for pair in entries.chunk_by(|left, right| left.receiver == right.receiver) {
        let receiver = pair[0].receiver;
        index += gallop(known.len() - index, |step| known[index + step] < receiver);
        if known.get(index) == Some(&receiver) {
            joined.clear();
            joined.push(PairEntry::new(receiver, first_ordinal, index));
            joined.extend_from_slice(pair);
            visit(&joined);
        } else if pair.len() > 1 {
            visit(pair);
        }
    }
}
