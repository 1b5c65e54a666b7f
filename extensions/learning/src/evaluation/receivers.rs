//! The receivers among which an edge's own is ranked: all that are known, TGB's, or fixed ones.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_sampling::{SampleRange, SamplerRng, receivers_in};
use tidegraph_storage::{AdjacencyKey, Edge, NodeId, Side, Snapshot};

use crate::link::cutoff;

/// The receivers of `scope` that have an edge before `end`, in order of first edge.
pub fn receivers_before(graph: &Snapshot, end: Timestamp, scope: &SampleRange) -> Vec<NodeId> {
    let range = TimeRange::before(end);
    receivers_in(
        graph,
        SampleRange {
            range,
            ..scope.clone()
        },
    )
}

/// The receivers of the edges that `src` sent in `range`, with repeats.
pub fn receivers_of(
    graph: &Snapshot,
    src: NodeId,
    range: TimeRange,
) -> impl Iterator<Item = NodeId> {
    let sent = graph.timeline(AdjacencyKey::Sent(src)).edges(range);
    let has_loop = graph.timeline(AdjacencyKey::SelfLoops(src)).count(range) > 0;
    sent.map(|edge| edge.dst).chain(has_loop.then_some(src))
}

/// The nodes that could receive an edge, judged at each time from the earlier edges alone.
pub struct KnownReceivers {
    graph: Snapshot,
    lead: Option<Span>,
    /// Every node, and every receiver, with the time of its first such edge and in that order.
    nodes: Vec<(Timestamp, NodeId)>,
    receivers: Vec<(Timestamp, NodeId)>,
    /// The time at which a node first had both sent and received.
    first_mixed: Timestamp,
    first_loop: Timestamp,
}

impl KnownReceivers {
    pub fn new(graph: &Snapshot, scope: &SampleRange, lead: Option<Span>) -> Self {
        let (mut nodes, mut receivers) = (Vec::new(), Vec::new());
        let (mut first_mixed, mut first_loop) = (Timestamp::MAX, Timestamp::MAX);
        let mut has_been = vec![[false; 2]; graph.node_bound() as usize];
        for Edge { src, dst, ts, .. } in graph.edges(TimeRange::before(scope.range.end)) {
            if src == dst {
                first_loop = first_loop.min(ts);
            }
            for (node, side) in [(src, Side::Src), (dst, Side::Dst)] {
                let sides = &mut has_been[node.index()];
                if std::mem::replace(&mut sides[side as usize], true) {
                    continue;
                }
                let first = scope.has_node(node).then_some((ts, node));
                match sides {
                    [true, true] => first_mixed = first_mixed.min(ts),
                    _ => nodes.extend(first),
                }
                receivers.extend(first.filter(|_| side == Side::Dst));
            }
        }
        Self {
            graph: graph.clone(),
            lead,
            nodes,
            receivers,
            first_mixed,
            first_loop,
        }
    }

    /// The nodes with an edge that a score at `ts` can see. Where none has yet both sent and
    /// received, they are the receivers alone.
    pub fn at(&self, ts: Timestamp) -> &[(Timestamp, NodeId)] {
        let end = cutoff(&self.graph, ts, self.lead);
        let all = match self.first_mixed < end {
            true => &self.nodes,
            false => &self.receivers,
        };
        &all[..all.partition_point(|(first, _)| *first < end)]
    }

    /// Those nodes for `src`, which is among them if and only if there has been a loop.
    pub fn candidates(&self, src: NodeId, ts: Timestamp) -> impl Iterator<Item = NodeId> {
        let others = self.at(ts).iter().map(|(_, node)| *node);
        let may_loop = self.first_loop < cutoff(&self.graph, ts, self.lead);
        (others.filter(move |node| *node != src)).chain(may_loop.then_some(src))
    }
}

/// Draws negatives as the Temporal Graph Benchmark's generator does.
pub struct TgbReceivers {
    pool: Vec<NodeId>,
    /// The positions in the pool of each sender's training receivers, ascending.
    trained: HashMap<NodeId, Vec<u32>>,
    per_edge: usize,
    seed: u64,
}

impl TgbReceivers {
    /// Prepares draws from `pool` for the senders of `range`.
    pub fn new(
        graph: &Snapshot,
        pool: Vec<NodeId>,
        [train, range]: [TimeRange; 2],
        per_edge: usize,
        seed: u64,
    ) -> Self {
        let positions: HashMap<NodeId, u32> = pool.iter().copied().zip(0..).collect();
        let senders: HashSet<NodeId> = graph.edges(range).map(|edge| edge.src).collect();
        let trained = senders.into_par_iter().map(|src| {
            let own = receivers_of(graph, src, train).filter_map(|it| positions.get(&it));
            let mut own = Vec::from_iter(own.copied());
            own.sort_unstable();
            own.dedup();
            own.shrink_to_fit();
            (src, own)
        });
        Self {
            trained: trained.collect(),
            pool,
            per_edge,
            seed,
        }
    }

    pub fn max_negatives(&self) -> usize {
        self.per_edge.min(self.pool.len())
    }

    /// The negatives of the edge at `anchor`. None is among `actual`, which is a part of the pool.
    pub fn draw(&self, src: NodeId, actual: &HashSet<NodeId>, anchor: u64) -> Vec<NodeId> {
        let is_negative = |node: &NodeId| !actual.contains(node);
        if self.per_edge + actual.len() >= self.pool.len() {
            return self.pool.iter().copied().filter(is_negative).collect();
        }
        let mut rng = SamplerRng::new(self.seed, anchor, "tgb");
        let mut draw = |count: usize, choices: usize, position: &dyn Fn(usize) -> usize| {
            let drawn = rng.distinct(count + actual.len(), choices as u64);
            let drawn = drawn.iter().map(|it| self.pool[position(*it as usize)]);
            let mut drawn = Vec::from_iter(drawn.filter(is_negative));
            rng.shuffle_and_keep(&mut drawn, count);
            drawn
        };
        let own = &self.trained[&src];
        let mut negatives = draw(self.per_edge / 2, own.len(), &|index| own[index] as usize);
        let (missing, others) = (self.per_edge - negatives.len(), self.pool.len() - own.len());
        negatives.extend(draw(missing, others, &|index| nth_absent(own, index)));
        negatives
    }
}

/// The number at `index` among those that the ascending `present` lacks.
fn nth_absent(present: &[u32], index: usize) -> usize {
    let (mut low, mut high) = (0, present.len());
    while low < high {
        let middle = low.midpoint(high);
        match present[middle] as usize - middle <= index {
            true => low = middle + 1,
            false => high = middle,
        }
    }
    index + low
}

/// The negatives that `negatives_from` names.
#[derive(Debug, Default)]
pub struct FixedNegatives(HashMap<(NodeId, Option<NodeId>, Timestamp), Vec<NodeId>>);

impl FixedNegatives {
    /// Adds negatives for the edge from `src` to `dst` at `ts`, or with no `dst` for all edges of
    /// that sender and time. [`Model::node`](crate::Model::node) gives a receiver that the graph lacks.
    pub fn add(&mut self, src: NodeId, dst: Option<NodeId>, ts: Timestamp, receivers: &[NodeId]) {
        let list = self.0.entry((src, dst, ts)).or_default();
        // A repeated edge comes with its list again.
        if dst.is_none() || list.as_slice() != receivers {
            list.extend_from_slice(receivers);
        }
    }

    /// The negatives of `edge`, and whether they are for it alone.
    pub(super) fn of(&self, edge: &Edge) -> Option<(&[NodeId], bool)> {
        let list = |dst: Option<NodeId>| {
            let list = self.0.get(&(edge.src, dst, edge.ts))?;
            (!list.is_empty()).then_some((list.as_slice(), dst.is_some()))
        };
        list(Some(edge.dst)).or_else(|| list(None))
    }
}
