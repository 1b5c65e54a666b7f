//! Builds the index of a graph's segment.

use std::sync::Arc;

use arrow::buffer::{Buffer, ScalarBuffer};
use bytemuck::{Pod, cast_slice};
use rayon::prelude::*;
use roaring::RoaringBitmap;
use tidegraph_core::{Span, Timestamp};

use super::edges::FENCE_STRIDE;
use super::rank_bitmap::{self, rank, word_of};
use super::{IndexSections, IndexStats, NO_POSITION, names, properties};
use crate::block::RowBuffer;
use crate::{NodeId, Result};

/// Under this many edges, handing work to another thread costs more than it saves.
const PARALLEL_EDGES: usize = 1 << 14;

const SENT: usize = 0;
const RECEIVED: usize = 1;
const SELF_LOOPS: usize = 2;

/// Indexes `rows`, which are not empty and whose new names start at `first_node`.
pub(super) fn build(rows: &RowBuffer, first_node: NodeId) -> Result<IndexSections> {
    let parallel = rows.len() >= PARALLEL_EDGES;
    let sorted = SortedEdges::new(rows, parallel);
    let node_bound = first_node.index() + rows.names.len();
    let local_ids = LocalNodeIds::new(&sorted, node_bound);
    let (src, dst) = (&*local_ids.src, &*local_ids.dst);
    let starts = starts(src, dst, local_ids.nodes.len());
    let by_pair = || PairLists::new(src, dst, &starts, &local_ids);
    let by_sender = || sender_lists(src, dst, &starts);
    let names = || names::build(&rows.names);
    let totals = || (roles(&local_ids.nodes, &starts), step(&sorted.ts));
    let (mut pairs, (([sent, self_loops], names), (roles, step))) = match parallel {
        true => rayon::join(by_pair, || {
            rayon::join(|| rayon::join(by_sender, names), totals)
        }),
        false => (by_pair(), ((by_sender(), names()), totals())),
    };
    for node in starts.windows(2) {
        chain_positions(&self_loops[list_range(node, SELF_LOOPS)], &mut pairs.next);
    }
    let stats = IndexStats {
        first_ts: Timestamp(sorted.ts[0]),
        last_ts: Timestamp(sorted.ts[rows.len() - 1]),
        step,
        loops: self_loops.len() as u64,
        pairs: pairs.count,
        dense: local_ids.nodes.len() == node_bound,
    };
    let chunks = properties::PendingChunks::new(&rows.properties, &sorted.rows)?;
    let fences = Vec::from_iter(sorted.ts.iter().copied().step_by(FENCE_STRIDE));
    let mut columns: Vec<Buffer> = vec![
        sorted.ts.into_inner(),
        sorted.src.into_inner(),
        sorted.dst.into_inner(),
        sorted.rows.into_inner(),
        pairs.next.into(),
        fences.into(),
        local_ids.nodes.into(),
        local_ids.ranks.into(),
        starts.into_flattened().into(),
        sent.into(),
        pairs.received.into(),
        self_loops.into(),
        pairs.position.into(),
        pairs.dst.into(),
    ];
    columns.extend(roles.into_iter().chain(names));
    Ok(IndexSections {
        stats,
        columns,
        chunks,
    })
}

/// The edges sorted by (time, row id).
struct SortedEdges {
    ts: ScalarBuffer<i64>,
    src: ScalarBuffer<u32>,
    dst: ScalarBuffer<u32>,
    rows: ScalarBuffer<u32>,
}

impl SortedEdges {
    fn new(rows: &RowBuffer, parallel: bool) -> Self {
        let (src, dst): (&[u32], &[u32]) = (cast_slice(&rows.src), cast_slice(&rows.dst));
        let ts: &[i64] = cast_slice(&rows.ts);
        if ts.is_sorted() {
            return Self {
                ts: shared(&rows.ts).into(),
                src: shared(&rows.src).into(),
                dst: shared(&rows.dst).into(),
                rows: (0..ts.len() as u32).collect(),
            };
        }
        let mut keys: Vec<(i64, u32)> = ts.iter().copied().zip(0..).collect();
        match parallel {
            true => keys.par_sort_unstable(),
            false => keys.sort_unstable(),
        }
        let (ts, rows): (Vec<i64>, Vec<u32>) = keys.into_iter().unzip();
        let gather = |endpoints: &[u32]| rows.iter().map(|row| endpoints[*row as usize]).collect();
        let (src, dst) = (gather(src), gather(dst));
        Self {
            ts: ts.into(),
            src,
            dst,
            rows: rows.into(),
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

/// The segment's own nodes, so that an index's size does not depend on the graph's node count.
struct LocalNodeIds {
    nodes: Vec<u32>,
    ranks: Vec<u64>,
    /// Each edge's endpoints as local ids.
    src: ScalarBuffer<u32>,
    dst: ScalarBuffer<u32>,
}

impl LocalNodeIds {
    fn new(edges: &SortedEdges, node_bound: usize) -> Self {
        fn translate(edges: &SortedEdges, to: impl Fn(u32) -> u32) -> [ScalarBuffer<u32>; 2] {
            [&edges.src, &edges.dst].map(|nodes| nodes.iter().map(|node| to(*node)).collect())
        }
        let endpoints = edges.src.iter().chain(edges.dst.iter()).copied();
        let (mut nodes, mut ranks) = (Vec::new(), Vec::new());
        let [src, dst] = if node_bound > 32 * edges.ts.len() {
            nodes.extend(endpoints);
            nodes.sort_unstable();
            nodes.dedup();
            translate(edges, |node| nodes.partition_point(|it| *it < node) as u32)
        } else {
            ranks = rank_bitmap::build(endpoints, node_bound);
            nodes = rank_bitmap::members(&ranks);
            if nodes.len() == node_bound {
                ranks.clear();
                [edges.src.clone(), edges.dst.clone()]
            } else {
                translate(edges, |node| rank(ranks[word_of(node)], node))
            }
        };
        Self {
            nodes,
            ranks,
            src,
            dst,
        }
    }
}

/// For each node, and one more: the start offsets of its three adjacency lists.
fn starts(src: &[u32], dst: &[u32], nodes: usize) -> Vec<[u32; 3]> {
    let mut starts = vec![[0; 3]; nodes + 1];
    for (&src, &dst) in src.iter().zip(dst) {
        let is_loop = src == dst;
        starts[src as usize][if is_loop { SELF_LOOPS } else { SENT }] += 1;
        starts[dst as usize][RECEIVED] += u32::from(!is_loop);
    }
    let mut total = [0; 3];
    for node in &mut starts {
        let counts = std::mem::replace(node, total);
        total = [0, 1, 2].map(|list| total[list] + counts[list]);
    }
    starts
}

/// The range of one list of a node, given that node's start offsets and the next node's.
fn list_range(node: &[[u32; 3]], list: usize) -> std::ops::Range<usize> {
    node[0][list] as usize..node[1][list] as usize
}

/// The next free offset in each node's list, during a counting sort.
struct InsertOffsets(Vec<u32>);

impl InsertOffsets {
    fn new(starts: &[[u32; 3]], list: usize) -> Self {
        Self(starts.iter().map(|node| node[list]).collect())
    }

    fn total(&self) -> usize {
        self.0[self.0.len() - 1] as usize
    }

    #[inline]
    fn next_offset(&mut self, local_id: u32) -> usize {
        let offset = &mut self.0[local_id as usize];
        *offset += 1;
        *offset as usize - 1
    }
}

/// The lists of sent edges and of self-loops.
fn sender_lists(src: &[u32], dst: &[u32], starts: &[[u32; 3]]) -> [Vec<u32>; 2] {
    let mut offsets = [SENT, SELF_LOOPS].map(|list| InsertOffsets::new(starts, list));
    let mut lists = offsets.each_ref().map(|offsets| vec![0; offsets.total()]);
    for (position, (&src, &dst)) in (0..).zip(src.iter().zip(dst)) {
        let list = usize::from(src == dst);
        lists[list][offsets[list].next_offset(src)] = position;
    }
    lists
}

/// Two stable counting sorts, by receiver and then by sender, leave the edges in order of pair.
struct PairLists {
    received: Vec<u32>,
    position: Vec<u32>,
    dst: Vec<u32>,
    next: Vec<u32>,
    count: u64,
}

impl PairLists {
    fn new(src: &[u32], dst: &[u32], starts: &[[u32; 3]], local_ids: &LocalNodeIds) -> Self {
        let mut offsets = InsertOffsets::new(starts, RECEIVED);
        let mut by_receiver = vec![[0; 2]; offsets.total()];
        for (position, (&src, &dst)) in (0..).zip(src.iter().zip(dst)) {
            if src != dst {
                by_receiver[offsets.next_offset(dst)] = [position, src];
            }
        }
        let mut offsets = InsertOffsets::new(starts, SENT);
        let mut by_pair = vec![[0; 2]; offsets.total()];
        for (node, &receiver) in starts.windows(2).zip(&local_ids.nodes) {
            for &[position, sender] in &by_receiver[list_range(node, RECEIVED)] {
                by_pair[offsets.next_offset(sender)] = [position, receiver];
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
            for pair in dst[list_range(node, SENT)].chunk_by(u32::eq) {
                chain_positions(&position[start..start + pair.len()], &mut next);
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

/// Links each edge of one pair to the next.
#[inline]
fn chain_positions(positions: &[u32], next: &mut [u32]) {
    for step in positions.windows(2) {
        next[step[0] as usize] = step[1];
    }
}

/// The bitmaps of senders, receivers and nodes with a self-loop. The last are in all three.
fn roles(nodes: &[u32], starts: &[[u32; 3]]) -> [Buffer; 3] {
    [SENT, RECEIVED, SELF_LOOPS].map(|list| {
        let has_role = |node: &[_]| {
            !list_range(node, list).is_empty() || !list_range(node, SELF_LOOPS).is_empty()
        };
        let members = nodes.iter().zip(starts.windows(2));
        let members = members.filter_map(|(node, starts)| has_role(starts).then_some(*node));
        let bitmap = RoaringBitmap::from_sorted_iter(members).expect("the nodes ascend");
        let mut bytes = Vec::with_capacity(bitmap.serialized_size());
        (bitmap.serialize_into(&mut bytes)).expect("writing to memory cannot fail");
        bytes.into()
    })
}

/// The greatest common divisor of the deltas between ascending times; zero if there is none.
pub(crate) fn step(ts: &[i64]) -> Span {
    let gaps = ts.windows(2).map(|pair| Span(pair[1] - pair[0]));
    gaps.fold(Span(0), |step, gap| match gap.0 == 0 || gap == step {
        true => step,
        false => step.gcd(gap),
    })
}
