//! Negatives that replace one end of an edge: DINS's sender and receiver, and RANDOM.

use foldhash::HashMap;
use tidegraph_storage::{Edge, NodeId, Side, Timestamp};

use super::{Recipe, Sampler};
use crate::anchors::{Anchors, EdgeSet};
use crate::draws::Draws;
use crate::frame::Frame;
use crate::pool::{Pool, Pools};
use crate::samples::Sample;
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
    pool: Pool,
    may_loop: bool,
    per_edge: usize,
}

/// The valid nodes, by the end that stays and the time, where draws kept missing.
type FreeNodes = HashMap<(NodeId, Timestamp), Vec<NodeId>>;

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
            may_loop: !frame.graph.loopers().is_empty(),
            per_edge: frame.options.per_edge,
        }
    }

    /// Appends one negative for each of `places`.
    pub fn sample_at(
        &self,
        anchors: &Anchors,
        mut places: Vec<usize>,
        mut draws: Draws,
        out: &mut Samples,
    ) {
        // All first draws come before any check, so that their reads of the pool overlap.
        let pool = self.pool.as_slice();
        let first_draw = |_| draws.pick(pool).unwrap_or(NodeId::UNSEEN);
        let mut nodes = Vec::from_iter(places.iter().map(first_draw));
        let (real, mut free) = (anchors.edge_set(), FreeNodes::default());
        let mut missing = 0;
        for (node, place) in nodes.iter_mut().zip(&places) {
            let edge = &anchors.edges[*place];
            if !self.is_valid(real, edge, *node) {
                let redrawn = self.redraw(real, edge, &mut free, &mut draws);
                *node = redrawn.unwrap_or(NodeId::UNSEEN);
                missing += u64::from(redrawn.is_none());
            }
        }
        if missing > 0 {
            let drawn = places.into_iter().zip(nodes);
            (places, nodes) = drawn.filter(|(_, node)| *node != NodeId::UNSEEN).unzip();
            out.left_out += missing;
        }
        let originals = places.iter().map(|place| anchors.sample(*place));
        let drawn = originals.zip(&nodes);
        match self.side {
            Side::Src => out.extend(
                SampleKind::Sender,
                drawn.map(|(edge, &src)| Sample { src, ..edge }),
            ),
            Side::Dst => out.extend(
                SampleKind::Receiver,
                drawn.map(|(edge, &dst)| Sample { dst, ..edge }),
            ),
        }
    }

    /// The end that is replaced needs no rule of its own: with it, the sample is the edge.
    #[inline]
    fn is_valid(&self, real: EdgeSet, edge: &Edge, node: NodeId) -> bool {
        let (src, dst) = match self.side {
            Side::Src => (node, edge.dst),
            Side::Dst => (edge.src, node),
        };
        (src != dst || self.may_loop) && !real.contains(src, dst, edge.ts)
    }

    #[cold]
    fn redraw(
        &self,
        real: EdgeSet,
        edge: &Edge,
        free: &mut FreeNodes,
        draws: &mut Draws,
    ) -> Option<NodeId> {
        let is_valid = |node: &NodeId| self.is_valid(real, edge, *node);
        let key = match self.side {
            Side::Src => (edge.dst, edge.ts),
            Side::Dst => (edge.src, edge.ts),
        };
        if !free.contains_key(&key) {
            let mut attempts = (0..ATTEMPTS).filter_map(|_| draws.pick(&self.pool));
            if let Some(node) = attempts.find(is_valid) {
                return Some(node);
            }
        }
        let list = || self.pool.iter().copied().filter(is_valid).collect();
        draws.pick(free.entry(key).or_insert_with(list))
    }
}

impl Sampler for OtherEnd {
    fn sample(&self, anchors: &Anchors, draws: Draws, out: &mut Samples) {
        self.sample_at(anchors, anchors.places(self.per_edge), draws, out);
    }
}
