//! Negatives that replace one endpoint of an edge: DINS's sender and receiver, and RANDOM.

use foldhash::HashMap;
use tidegraph_core::Timestamp;
use tidegraph_storage::{NodeId, Side};

use super::{Sampler, SamplerSpec};
use crate::context::SamplerContext;
use crate::pool::{Pool, Pools};
use crate::positive_batch::{EdgeSet, PositiveBatch};
use crate::rng::SamplerRng;
use crate::samples::NO_TIME;
use crate::{SampleKind, Samples};

/// After this many rejected draws, the valid nodes are listed. That reads the whole pool, but is
/// only likely where one node has edges with much of the pool at one time, and those share the
/// list.
const ATTEMPTS: usize = 12;

pub(super) const SENDER: SamplerSpec = SamplerSpec {
    name: "sender",
    kinds: &[SampleKind::Sender],
    per_edge: |_| 1,
    prepare: |_, pools| Box::new(CorruptEndpoint::dins(Side::Src, pools)),
};

pub(super) const RECEIVER: SamplerSpec = SamplerSpec {
    name: "receiver",
    kinds: &[SampleKind::Receiver],
    per_edge: |_| 1,
    prepare: |_, pools| Box::new(CorruptEndpoint::dins(Side::Dst, pools)),
};

pub(super) const RANDOM: SamplerSpec = SamplerSpec {
    name: "random",
    kinds: &[SampleKind::Receiver],
    per_edge: |options| options.per_edge,
    prepare: |context, pools| Box::new(CorruptEndpoint::random(context, pools)),
};

/// Replaces one endpoint of an edge with a node of the pool.
pub(super) struct CorruptEndpoint {
    side: Side,
    /// It holds an endpoint of every edge that is sampled, so it is never empty when it is used.
    pool: Pool,
    may_loop: bool,
    per_edge: usize,
}

/// The endpoint that is not replaced, and the time. They alone decide which nodes are valid.
type FixedEndpoint = (NodeId, Timestamp);
/// The valid nodes, for the cases where rejection sampling gave up.
type FreeNodes = HashMap<FixedEndpoint, Vec<NodeId>>;

impl CorruptEndpoint {
    fn dins(side: Side, pools: &Pools) -> Self {
        Self {
            side,
            pool: pools.possible_at(side),
            may_loop: false,
            per_edge: 1,
        }
    }

    pub fn random(context: &SamplerContext, pools: &Pools) -> Self {
        Self {
            side: Side::Dst,
            pool: pools.at(Side::Dst),
            may_loop: context.graph.has_self_loop_before(context.scope.range.end),
            per_edge: context.options.per_edge,
        }
    }

    /// Replaces the endpoint in every row of `out` from `start` on, each of which holds an edge.
    pub fn replace(
        &self,
        positives: &PositiveBatch,
        start: usize,
        mut rng: SamplerRng,
        out: &mut Samples,
    ) {
        let (replaced, fixed) = match self.side {
            Side::Src => (&mut out.src[start..], &out.dst[start..]),
            Side::Dst => (&mut out.dst[start..], &out.src[start..]),
        };
        // All first draws come before any check, so that their reads of the pool overlap.
        let (pool, mut unchecked) = (self.pool.as_slice(), rng.fork());
        for node in replaced.iter_mut() {
            node.0 = unchecked.below(pool.len() as u64) as u32;
        }
        for node in replaced.iter_mut() {
            *node = pool[node.index()];
        }
        let (edges, mut free) = (positives.edge_set(), FreeNodes::default());
        let mut is_complete = true;
        for ((node, &fixed), ts) in replaced.iter_mut().zip(fixed).zip(&mut out.ts[start..]) {
            if !self.is_valid(edges, (fixed, *ts), *node) {
                match self.redraw(edges, (fixed, *ts), &mut free, &mut rng) {
                    Some(redrawn) => *node = redrawn,
                    None => (*ts, is_complete) = (NO_TIME, false),
                }
            }
        }
        if !is_complete {
            out.leave_out(start);
        }
    }

    /// The original endpoint needs no special case: with it, the sample is an edge.
    #[inline]
    fn is_valid(&self, edges: EdgeSet, (fixed, ts): FixedEndpoint, node: NodeId) -> bool {
        let (src, dst) = match self.side {
            Side::Src => (node, fixed),
            Side::Dst => (fixed, node),
        };
        (src != dst || self.may_loop) && !edges.contains(src, dst, ts)
    }

    #[cold]
    fn redraw(
        &self,
        edges: EdgeSet,
        fixed: FixedEndpoint,
        free: &mut FreeNodes,
        rng: &mut SamplerRng,
    ) -> Option<NodeId> {
        let is_valid = |node: &NodeId| self.is_valid(edges, fixed, *node);
        if !free.contains_key(&fixed) {
            let mut attempts = (0..ATTEMPTS).filter_map(|_| rng.pick(&self.pool));
            if let Some(node) = attempts.find(is_valid) {
                return Some(node);
            }
        }
        let list = || self.pool.iter().copied().filter(is_valid).collect();
        rng.pick(free.entry(fixed).or_insert_with(list))
    }
}

impl Sampler for CorruptEndpoint {
    fn sample(&self, positives: &PositiveBatch, rng: SamplerRng, out: &mut Samples) {
        let kind = match self.side {
            Side::Src => SampleKind::Sender,
            Side::Dst => SampleKind::Receiver,
        };
        let start = out.len();
        out.repeat(kind, positives.samples(), self.per_edge);
        self.replace(positives, start, rng, out);
    }
}
