//! The first edge of each pair, and the number of pairs.
//!
//! Each run knows these for itself. Pairs that several runs hold are found sender by sender, which
//! reads every index from front to back.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use rayon::prelude::*;
use roaring::MultiOps;
use tidegraph_core::TimeRange;

use super::cursor::Slice;
use super::{Snapshot, edge_at};
use crate::run::{Role, Run};
use crate::{AdjacencyKey, Edge, EdgeId, NodeId};

/// Fewer senders than this are not worth another thread.
const SENDERS_A_TASK: usize = 1 << 12;

/// A pair's first edge in one run, as a place in its sender's [`Run::pairs_of`].
#[derive(Clone, Copy)]
struct Entry {
    receiver: u32,
    run: u32,
    place: u32,
}

impl Snapshot {
    /// The edges of `range` that are the first of their directed pair, in the graph's order.
    pub fn first_occurrences(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
        let are_first = self.debut_marks(range);
        self.chunks(range).flat_map(move |stretch| {
            let (
                Slice {
                    number,
                    run,
                    positions,
                },
                merged,
            ) = (stretch.adjacent, stretch.merged);
            let marks = are_first[number as usize].slice(positions.start, positions.len());
            let edge = |place| edge_at(number, run, (positions.start + place) as u32);
            let is_first =
                |Edge { id, .. }: &Edge| are_first[id.run as usize].value(id.position as usize);
            let adjacent = marks.set_indices().map(edge);
            Vec::from_iter(adjacent.chain(merged.into_iter().filter(is_first)))
        })
    }

    /// Distinct directed pairs, loops aside.
    pub(super) fn count_pairs(&self) -> u64 {
        let runs = Vec::from_iter(self.numbered_runs());
        let senders = later_senders(&runs);
        let senders = senders.par_iter().with_min_len(SENDERS_A_TASK);
        let repeats = senders.map_init(Vec::new, |entries, sender| {
            let mut repeats = 0;
            shared_pairs(&runs, *sender, entries, |pair| repeats += pair.len() - 1);
            repeats as u64
        });
        runs.iter().map(|(_, run)| run.facts.pairs).sum::<u64>() - repeats.sum::<u64>()
    }

    /// For each run, which of its edges before the end of `range` are the first of their pair.
    fn debut_marks(&self, range: TimeRange) -> Vec<BooleanBuffer> {
        let in_time = |(_, run): &(u32, &Run)| run.facts.first_ts < range.end;
        let runs = Vec::from_iter(self.numbered_runs().filter(in_time));
        let senders = later_senders(&runs);
        let tasks = senders.par_chunks(SENDERS_A_TASK);
        let preceded: Vec<_> = tasks.map(|some| self.preceded(&runs, some)).collect();
        let marks = self.runs().par_iter().enumerate().map(|(number, run)| {
            let end = run.rank(range.end) as usize;
            // The last mark takes whatever lies past the end.
            let mut marks = BooleanBufferBuilder::new(end + 1);
            marks.append_n(end + 1, true);
            let elsewhere = preceded.iter().flat_map(|by_run| &by_run[number]);
            let repeats = run.next.slice(0..end).iter().chain(elsewhere);
            repeats.for_each(|position| marks.set_bit(end.min(*position as usize), false));
            marks.finish()
        });
        marks.collect()
    }

    /// For each run, the positions of the edges of `senders` that are the first of their pair
    /// there, but not in the graph.
    fn preceded(&self, runs: &[(u32, &Run)], senders: &[NodeId]) -> Vec<Vec<u32>> {
        let run_of = |id: &EdgeId| &self.runs()[id.run as usize];
        let mut preceded = vec![Vec::new(); self.runs().len()];
        let mut keep_earliest = |firsts: &mut dyn Iterator<Item = EdgeId>| {
            firsts.reduce(|best, id| {
                // Of equal times, that of the earlier run comes first.
                let stays = run_of(&best).facts.last_ts <= run_of(&id).facts.first_ts
                    || run_of(&best).time(best.position) <= run_of(&id).time(id.position);
                let (earlier, later) = if stays { (best, id) } else { (id, best) };
                preceded[later.run as usize].push(later.position);
                earlier
            });
        };
        let mut entries = Vec::new();
        for &sender in senders {
            shared_pairs(runs, sender, &mut entries, |pair| {
                keep_earliest(&mut pair.iter().map(|&Entry { run, place, .. }| {
                    let (_, positions) = self.runs()[run as usize].pairs_of(sender);
                    let position = positions[place as usize];
                    EdgeId { run, position }
                }));
            });
            keep_earliest(&mut runs.iter().filter_map(|&(run, lists)| {
                let position = *lists.select(AdjacencyKey::SelfLoops(sender)).first()?;
                Some(EdgeId { run, position })
            }));
        }
        preceded
    }
}

/// The senders of all runs but the first, which is the largest. No other pair can be in two.
fn later_senders(runs: &[(u32, &Run)]) -> Vec<NodeId> {
    let later = runs.iter().skip(1);
    let senders = later.map(|(_, run)| run.nodes_in(Role::Sender)).union();
    senders.iter().map(NodeId).collect()
}

/// Passes to `visit` each pair of `sender`, loops aside, that is in several of `runs`: an entry
/// for each of those, in their order.
fn shared_pairs(
    runs: &[(u32, &Run)],
    sender: NodeId,
    entries: &mut Vec<Entry>,
    mut visit: impl FnMut(&[Entry]),
) {
    let Some(((first_run, first), later)) = runs.split_first() else {
        return;
    };
    entries.clear();
    for &(run, lists) in later {
        let receivers = (0..).zip(lists.pairs_of(sender).0);
        entries.extend(receivers.map(|(place, &receiver)| Entry {
            receiver,
            run,
            place,
        }));
    }
    entries.sort_by_key(|entry| entry.receiver);
    entries.dedup_by_key(|entry| (entry.receiver, entry.run));
    let (known, _) = first.pairs_of(sender);
    let (mut place, mut joined) = (0, Vec::new());
    for pair in entries.chunk_by(|left, right| left.receiver == right.receiver) {
        let receiver = pair[0].receiver;
        place += super::cursor::gallop(known.len() - place, |step| known[place + step] < receiver);
        if known.get(place) == Some(&receiver) {
            let (run, place) = (*first_run, place as u32);
            joined.clear();
            joined.push(Entry {
                receiver,
                run,
                place,
            });
            joined.extend_from_slice(pair);
            visit(&joined);
        } else if pair.len() > 1 {
            visit(pair);
        }
    }
}
