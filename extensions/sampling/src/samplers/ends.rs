//! Negatives that replace one end of an edge: DINS's sender and receiver, and RANDOM.

use foldhash::HashMap;
use tidegraph_core::Timestamp;
use tidegraph_storage::{NodeId, Side};

use super::{Recipe, Sampler};
use crate::anchors::{Anchors, EdgeSet};
use crate::draws::Draws;
use crate::frame::Frame;
use crate::pool::{Pool, Pools};
use crate::{SampleKind, Samples};

/// After this many misses the free nodes are listed. That reads the whole pool, but is only likely
/// where one node has edges with much of the pool at one time, and those edges share the list.
const ATTEMPTS: usize = 12;

pub(super) const SENDER: Recipe = Recipe {
    name: "sender",
    kinds: &[SampleKind::Sender],
    per_edge: |_| 1,
    prepare: |_, pools| Box::new(OtherEnd::dins(Side::Src, pools)),
};

pub(super) const RECEIVER: Recipe = Recipe {
    name: "receiver",
    kinds: &[SampleKind::Receiver],
    per_edge: |_| 1,
    prepare: |_, pools| Box::new(OtherEnd::dins(Side::Dst, pools)),
};

pub(super) const RANDOM: Recipe = Recipe {
    name: "random",
    kinds: &[SampleKind::Receiver],
    per_edge: |options| options.per_edge,
    prepare: |frame, pools| Box::new(OtherEnd::random(frame, pools)),
};

/// Puts a node of the pool at one side of an edge.
pub(super) struct OtherEnd {
    side: Side,
    /// It holds an end of every edge that is sampled, so it is never empty when it is used.
    pool: Pool,
    may_loop: bool,
    per_edge: usize,
}

/// The end of an edge that stays, and its time. They alone decide which nodes are valid.
type Kept = (NodeId, Timestamp);
/// The valid nodes, where draws kept missing.
type FreeNodes = HashMap<Kept, Vec<NodeId>>;

impl OtherEnd {
    fn dins(side: Side, pools: &Pools) -> Self {
        Self {
            side,
            pool: pools.possible_at(side),
            may_loop: false,
            per_edge: 1,
        }
    }

    pub fn random(frame: &Frame, pools: &Pools) -> Self {
        Self {
            side: Side::Dst,
            pool: pools.at(Side::Dst),
            may_loop: frame.graph.has_self_loop_before(frame.scope.range.end),
            per_edge: frame.options.per_edge,
        }
    }

    /// Replaces the end in every row of `out` from `start` on, each of which holds an edge.
    pub fn replace(&self, anchors: &Anchors, start: usize, mut draws: Draws, out: &mut Samples) {
        let (replaced, kept) = match self.side {
            Side::Src => (&mut out.src[start..], &out.dst[start..]),
            Side::Dst => (&mut out.dst[start..], &out.src[start..]),
        };
        // All first draws come before any check, so that their reads of the pool overlap.
        let (pool, mut blind) = (self.pool.as_slice(), draws.fork());
        for node in replaced.iter_mut() {
            node.0 = blind.below(pool.len() as u64) as u32;
        }
        for node in replaced.iter_mut() {
            *node = pool[node.index()];
        }
        let (real, mut free) = (anchors.edge_set(), FreeNodes::default());
        let mut is_complete = true;
        for ((node, &kept), &ts) in replaced.iter_mut().zip(kept).zip(&out.ts[start..]) {
            if !self.is_valid(real, (kept, ts), *node) {
                let redrawn = self.redraw(real, (kept, ts), &mut free, &mut draws);
                *node = redrawn.unwrap_or(NodeId::UNSEEN);
                is_complete &= redrawn.is_some();
            }
        }
        if !is_complete {
            out.leave_out(start, |each| [each.src, each.dst].contains(&NodeId::UNSEEN));
        }
    }

    /// The end that is replaced needs no rule of its own: with it, the sample is the edge.
    #[inline]
    fn is_valid(&self, real: EdgeSet, (kept, ts): Kept, node: NodeId) -> bool {
        let (src, dst) = match self.side {
            Side::Src => (node, kept),
            Side::Dst => (kept, node),
        };
        (src != dst || self.may_loop) && !real.contains(src, dst, ts)
    }

    #[cold]
    fn redraw(
        &self,
        real: EdgeSet,
        kept: Kept,
        free: &mut FreeNodes,
        draws: &mut Draws,
    ) -> Option<NodeId> {
        let is_valid = |node: &NodeId| self.is_valid(real, kept, *node);
        if !free.contains_key(&kept) {
            let mut attempts = (0..ATTEMPTS).filter_map(|_| draws.pick(&self.pool));
            if let Some(node) = attempts.find(is_valid) {
                return Some(node);
            }
        }
        let list = || self.pool.iter().copied().filter(is_valid).collect();
        draws.pick(free.entry(kept).or_insert_with(list))
    }
}

impl Sampler for OtherEnd {
    fn sample(&self, anchors: &Anchors, draws: Draws, out: &mut Samples) {
        let kind = match self.side {
            Side::Src => SampleKind::Sender,
            Side::Dst => SampleKind::Receiver,
        };
        let start = out.len();
        out.repeat(kind, anchors.samples(), self.per_edge);
        self.replace(anchors, start, draws, out);
    }
}
