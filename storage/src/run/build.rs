//! The one builder of runs. The same rows always give the same bytes, which repair relies on.

use std::sync::Arc;

use arrow::buffer::{Buffer, ScalarBuffer};
use bytemuck::{Pod, cast_slice};
use rayon::prelude::*;
use roaring::RoaringBitmap;
use tidegraph_core::{Span, Timestamp};

use super::{FENCE_STRIDE, Facts, NO_POSITION, Parts, names, properties, ranks};
use crate::rows::Rows;
use crate::{NodeId, Result};

/// Under this many edges, handing work to another thread costs more than it saves.
const PARALLEL_EDGES: usize = 1 << 14;

const SENT: usize = 0;
const RECEIVED: usize = 1;
const LOOPED: usize = 2;

impl Parts {
    /// Indexes `rows`, which are not empty and whose new names start at `first_node`.
    pub fn build(rows: &Rows, first_node: NodeId) -> Result<Self> {
        let parallel = rows.len() >= PARALLEL_EDGES;
        let sorted = Sorted::new(rows, parallel);
        let places = Places::new(&sorted, first_node.index() + rows.names.len());
        let (src, dst) = places
            .ends
            .as_ref()
            .map_or((&*sorted.src, &*sorted.dst), |(src, dst)| (src, dst));
        let starts = starts(src, dst, places.nodes.len());
        let by_pair = || ByPair::new(src, dst, &starts, &places);
        let by_sender = || BySender::new(src, dst, &starts);
        let names = || names::build(&rows.names);
        let totals = || (roles(&places.nodes, &starts), step(&sorted.ts));
        let (mut pairs, ((senders, names), (roles, step))) = match parallel {
            true => rayon::join(by_pair, || {
                rayon::join(|| rayon::join(by_sender, names), totals)
            }),
            false => (by_pair(), ((by_sender(), names()), totals())),
        };
        for node in starts.windows(2) {
            link(&senders.looped[extent(node, LOOPED)], &mut pairs.next);
        }
        let facts = Facts {
            first_ts: Timestamp(sorted.ts[0]),
            last_ts: Timestamp(sorted.ts[rows.len() - 1]),
            step,
            loops: senders.looped.len() as u64,
            pairs: pairs.count,
            dense: places.ends.is_none(),
        };
        let chunks = properties::Unwritten::new(&rows.properties, &sorted.arrival)?;
        let fences = Vec::from_iter(sorted.ts.iter().copied().step_by(FENCE_STRIDE));
        let mut columns: Vec<Buffer> = vec![
            sorted.ts.into_inner(),
            sorted.src.into_inner(),
            sorted.dst.into_inner(),
            sorted.arrival.into_inner(),
            pairs.next.into(),
            fences.into(),
            places.nodes.into(),
            places.ranks.into(),
            starts.into_flattened().into(),
            senders.sent.into(),
            pairs.received.into(),
            senders.looped.into(),
            pairs.position.into(),
            pairs.dst.into(),
        ];
        columns.extend(roles.into_iter().chain(names));
        Ok(Self {
            facts,
            columns,
            chunks,
        })
    }
}

/// The edges by (time, arrival).
struct Sorted {
    ts: ScalarBuffer<i64>,
    src: ScalarBuffer<u32>,
    dst: ScalarBuffer<u32>,
    arrival: ScalarBuffer<u32>,
}

impl Sorted {
    fn new(rows: &Rows, parallel: bool) -> Self {
        let (src, dst): (&[u32], &[u32]) = (cast_slice(&rows.src), cast_slice(&rows.dst));
        let ts: &[i64] = cast_slice(&rows.ts);
        if ts.is_sorted() {
            return Self {
                ts: shared(&rows.ts).into(),
                src: shared(&rows.src).into(),
                dst: shared(&rows.dst).into(),
                arrival: (0..ts.len() as u32).collect(),
            };
        }
        let mut keys: Vec<(i64, u32)> = ts.iter().copied().zip(0..).collect();
        match parallel {
            true => keys.par_sort_unstable(),
            false => keys.sort_unstable(),
        }
        let (ts, arrival): (Vec<i64>, Vec<u32>) = keys.into_iter().unzip();
        let gather = |ends: &[u32]| arrival.iter().map(|row| ends[*row as usize]).collect();
        let (src, dst) = (gather(src), gather(dst));
        Self {
            ts: ts.into(),
            src,
            dst,
            arrival: arrival.into(),
        }
    }
}

/// A column's bytes, without a copy.
fn shared<T: Pod + Send + Sync>(column: &Arc<Vec<T>>) -> Buffer {
    struct Owner<T>(Arc<Vec<T>>);
    impl<T: Pod> AsRef<[u8]> for Owner<T> {
        fn as_ref(&self) -> &[u8] {
            cast_slice(&self.0)
        }
    }
    bytes::Bytes::from_owner(Owner(column.clone())).into()
}

/// The run's own nodes. A run costs what its edges cost, however many nodes the graph has.
struct Places {
    nodes: Vec<u32>,
    ranks: Vec<u64>,
    /// Each edge's ends as places in `nodes`; `None` where those are the node numbers themselves.
    ends: Option<(Vec<u32>, Vec<u32>)>,
}

impl Places {
    fn new(edges: &Sorted, node_bound: usize) -> Self {
        let all_ends = || edges.src.iter().chain(edges.dst.iter());
        if node_bound > 32 * edges.ts.len() {
            let mut nodes = Vec::from_iter(all_ends().copied());
            nodes.sort_unstable();
            nodes.dedup();
            let ends = Self::translate(edges, |node| {
                nodes.partition_point(|other| *other < node) as u32
            });
            let ranks = Vec::new();
            return Self { nodes, ranks, ends };
        }
        let ranks = ranks::build(all_ends().copied(), node_bound);
        let nodes = ranks::members(&ranks);
        if nodes.len() == node_bound {
            let (ranks, ends) = (Vec::new(), None);
            return Self { nodes, ranks, ends };
        }
        let ends = Self::translate(edges, |node| ranks::rank(ranks[ranks::word_of(node)], node));
        Self { nodes, ranks, ends }
    }

    fn translate(edges: &Sorted, place: impl Fn(u32) -> u32) -> Option<(Vec<u32>, Vec<u32>)> {
        let places = |ends: &[u32]| ends.iter().map(|node| place(*node)).collect();
        Some((places(&edges.src), places(&edges.dst)))
    }
}

/// For each node, and one past the last: how many edges earlier nodes sent, received and looped.
fn starts(src: &[u32], dst: &[u32], nodes: usize) -> Vec<[u32; 3]> {
    let mut starts = vec![[0; 3]; nodes + 1];
    for (&src, &dst) in src.iter().zip(dst) {
        let is_loop = src == dst;
        starts[src as usize][if is_loop { LOOPED } else { SENT }] += 1;
        starts[dst as usize][RECEIVED] += u32::from(!is_loop);
    }
    let mut total = [0; 3];
    for node in &mut starts {
        let counts = std::mem::replace(node, total);
        total = [0, 1, 2].map(|list| total[list] + counts[list]);
    }
    starts
}

/// Where one list of a node lies, given that node's starts and the next node's.
fn extent(node: &[[u32; 3]], list: usize) -> std::ops::Range<usize> {
    node[0][list] as usize..node[1][list] as usize
}

/// The next free slot of each node's list, as a counting sort fills them.
struct Slots(Vec<u32>);

impl Slots {
    fn new(starts: &[[u32; 3]], list: usize) -> Self {
        Self(starts.iter().map(|node| node[list]).collect())
    }

    fn total(&self) -> usize {
        self.0[self.0.len() - 1] as usize
    }

    #[inline]
    fn claim(&mut self, place: u32) -> usize {
        let slot = &mut self.0[place as usize];
        *slot += 1;
        *slot as usize - 1
    }
}

struct BySender {
    sent: Vec<u32>,
    looped: Vec<u32>,
}

impl BySender {
    fn new(src: &[u32], dst: &[u32], starts: &[[u32; 3]]) -> Self {
        let (mut sent_slots, mut loop_slots) =
            (Slots::new(starts, SENT), Slots::new(starts, LOOPED));
        let (mut sent, mut looped) = (vec![0; sent_slots.total()], vec![0; loop_slots.total()]);
        for (position, (&src, &dst)) in (0..).zip(src.iter().zip(dst)) {
            match src == dst {
                true => looped[loop_slots.claim(src)] = position,
                false => sent[sent_slots.claim(src)] = position,
            }
        }
        Self { sent, looped }
    }
}

/// Two stable counting sorts, by receiver and then by sender, leave the edges in order of pair.
struct ByPair {
    received: Vec<u32>,
    position: Vec<u32>,
    dst: Vec<u32>,
    next: Vec<u32>,
    count: u64,
}

impl ByPair {
    fn new(src: &[u32], dst: &[u32], starts: &[[u32; 3]], places: &Places) -> Self {
        let mut slots = Slots::new(starts, RECEIVED);
        let mut by_receiver = vec![[0; 2]; slots.total()];
        for (position, (&src, &dst)) in (0..).zip(src.iter().zip(dst)) {
            if src != dst {
                by_receiver[slots.claim(dst)] = [position, src];
            }
        }
        let mut slots = Slots::new(starts, SENT);
        let mut by_pair = vec![[0; 2]; slots.total()];
        for (node, &receiver) in starts.windows(2).zip(&places.nodes) {
            for &[position, sender] in &by_receiver[extent(node, RECEIVED)] {
                by_pair[slots.claim(sender)] = [position, receiver];
            }
        }
        let column =
            |pairs: &[[u32; 2]], side: usize| pairs.iter().map(|pair| pair[side]).collect();
        let received = column(&by_receiver, 0);
        drop(by_receiver);
        let (position, dst): (Vec<u32>, Vec<u32>) = (column(&by_pair, 0), column(&by_pair, 1));
        drop(by_pair);

        let (mut next, mut count) = (vec![NO_POSITION; src.len()], 0);
        let mut start = 0;
        for node in starts.windows(2) {
            for pair in dst[extent(node, SENT)].chunk_by(u32::eq) {
                link(&position[start..start + pair.len()], &mut next);
                start += pair.len();
                count += 1;
            }
        }
        Self {
            received,
            position,
            dst,
            next,
            count,
        }
    }
}

/// Chains the edges of one pair.
#[inline]
fn link(positions: &[u32], next: &mut [u32]) {
    for step in positions.windows(2) {
        next[step[0] as usize] = step[1];
    }
}

/// The bitmaps of senders, receivers and loopers. A loop makes its node all three.
fn roles(nodes: &[u32], starts: &[[u32; 3]]) -> [Buffer; 3] {
    [SENT, RECEIVED, LOOPED].map(|list| {
        let has_role =
            |node: &[_]| !extent(node, list).is_empty() || !extent(node, LOOPED).is_empty();
        let members = nodes.iter().zip(starts.windows(2));
        let members = members.filter_map(|(node, starts)| has_role(starts).then_some(*node));
        let bitmap = RoaringBitmap::from_sorted_iter(members).expect("the nodes ascend");
        let mut bytes = Vec::with_capacity(bitmap.serialized_size());
        bitmap
            .serialize_into(&mut bytes)
            .expect("writing to memory cannot fail");
        bytes.into()
    })
}

/// The greatest common divisor of the gaps between ascending times; zero if there is none.
pub(super) fn step(ts: &[i64]) -> Span {
    let gaps = ts.windows(2).map(|pair| Span(pair[1] - pair[0]));
    gaps.fold(Span(0), |step, gap| match gap.0 == 0 || gap == step {
        true => step,
        false => step.gcd(gap),
    })
}
