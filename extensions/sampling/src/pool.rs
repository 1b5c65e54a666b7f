//! The nodes that samplers draw from.
//!
//! A pool is in order of first appearance in the range. Node numbers depend on how the edges were
//! split over inserts, and that order does not.

use std::cell::OnceCell;
use std::sync::Arc;

use tidegraph_storage::{NodeId, Side};

use crate::frame::Frame;

pub(crate) type Pool = Arc<Vec<NodeId>>;

/// The pools of a range, each found when a sampler first asks for it.
pub(crate) struct Pools<'a> {
    frame: &'a Frame,
    everyone: OnceCell<Pool>,
    by_side: [OnceCell<Pool>; 2],
    is_two_sided: OnceCell<bool>,
}

impl<'a> Pools<'a> {
    pub fn new(frame: &'a Frame) -> Self {
        Self {
            frame,
            everyone: OnceCell::new(),
            by_side: Default::default(),
            is_two_sided: OnceCell::new(),
        }
    }

    /// The nodes at either end of the range's edges.
    pub fn everyone(&self) -> Pool {
        let find = || self.distinct(|src, dst| [src, dst]);
        self.everyone.get_or_init(find).clone()
    }

    /// The nodes at one end of the range's edges.
    pub fn at(&self, side: Side) -> Pool {
        let find = || match side {
            Side::Src => self.distinct(|src, _| [src]),
            Side::Dst => self.distinct(|_, dst| [dst]),
        };
        self.by_side[side as usize].get_or_init(find).clone()
    }

    /// The nodes that could be at one end: everyone, unless no node has both sent and received
    /// by the end of the range.
    pub fn possible_at(&self, side: Side) -> Pool {
        let find = || {
            self.frame
                .graph
                .is_two_sided_before(self.frame.scope.range.end)
        };
        match self.is_two_sided.get_or_init(find) {
            true => self.at(side),
            false => self.everyone(),
        }
    }

    fn distinct<const N: usize>(&self, ends: impl Fn(NodeId, NodeId) -> [NodeId; N]) -> Pool {
        let Frame { graph, scope, .. } = self.frame;
        let mut seen = vec![false; graph.node_bound() as usize];
        let (mut pool, mut fresh) = (Vec::new(), Vec::new());
        for stretch in graph.chunks(scope.range) {
            let [src, dst] = [Side::Src, Side::Dst].map(|side| stretch.endpoints(side));
            fresh.resize(N * src.len(), NodeId::UNSEEN);
            let mut count = 0;
            for (src, dst) in src.iter().zip(&*dst) {
                // Every node is written and only a new one is kept, as a branch would mispredict.
                for node in ends(*src, *dst) {
                    fresh[count] = node;
                    count += usize::from(!std::mem::replace(&mut seen[node.index()], true));
                }
            }
            pool.extend(fresh[..count].iter().filter(|node| scope.has_node(**node)));
        }
        Arc::new(pool)
    }
}
