//! The nodes that samplers draw from.
//!
//! A pool is in order of first appearance in the range. Unlike internal ids, that order does not
//! depend on how the edges were split over inserts.

use std::cell::OnceCell;
use std::sync::Arc;

use tidegraph_storage::{NodeId, Side, Snapshot};

use crate::context::{SampleRange, SamplerContext};

pub(crate) type Pool = Arc<Vec<NodeId>>;

/// The pools of a range, each found when a sampler first asks for it.
pub(crate) struct Pools<'a> {
    context: &'a SamplerContext,
    all_nodes: OnceCell<Pool>,
    by_side: [OnceCell<Pool>; 2],
    is_two_sided: OnceCell<bool>,
}

impl<'a> Pools<'a> {
    pub fn new(context: &'a SamplerContext) -> Self {
        Self {
            context,
            all_nodes: OnceCell::new(),
            by_side: Default::default(),
            is_two_sided: OnceCell::new(),
        }
    }

    /// The nodes at either endpoint of the range's edges.
    pub fn all_nodes(&self) -> Pool {
        let find = || self.distinct(|src, dst| [src, dst]);
        self.all_nodes.get_or_init(find).clone()
    }

    /// The nodes at one endpoint of the range's edges.
    pub fn at(&self, side: Side) -> Pool {
        let find = || match side {
            Side::Src => self.distinct(|src, _| [src]),
            Side::Dst => self.distinct(|_, dst| [dst]),
        };
        self.by_side[side as usize].get_or_init(find).clone()
    }

    /// The candidates for one endpoint: all nodes, unless no node has both sent and received by the
    /// end of the range.
    pub fn possible_at(&self, side: Side) -> Pool {
        let SamplerContext { graph, scope, .. } = self.context;
        let find = || graph.is_two_sided_before(scope.range.end);
        match self.is_two_sided.get_or_init(find) {
            true => self.at(side),
            false => self.all_nodes(),
        }
    }

    fn distinct<const N: usize>(&self, endpoints: impl Fn(NodeId, NodeId) -> [NodeId; N]) -> Pool {
        Arc::new(distinct(
            &self.context.graph,
            &self.context.scope,
            endpoints,
        ))
    }
}

/// The receivers of the edges of `scope`, in order of first appearance.
pub fn receivers_in(graph: &Snapshot, scope: impl Into<SampleRange>) -> Vec<NodeId> {
    distinct(graph, &scope.into(), |_, dst| [dst])
}

fn distinct<const N: usize>(
    graph: &Snapshot,
    scope: &SampleRange,
    endpoints: impl Fn(NodeId, NodeId) -> [NodeId; N],
) -> Vec<NodeId> {
    let mut seen = vec![false; graph.node_bound() as usize];
    let (mut pool, mut new_nodes) = (Vec::new(), Vec::new());
    for chunk in graph.chunks(scope.range) {
        let [src, dst] = [Side::Src, Side::Dst].map(|side| chunk.endpoints(side));
        new_nodes.resize(N * src.len(), NodeId::UNSEEN);
        let mut count = 0;
        for (src, dst) in src.iter().zip(&*dst) {
            // Every node is written and only a new one is kept, as a branch would mispredict.
            for node in endpoints(*src, *dst) {
                new_nodes[count] = node;
                count += usize::from(!std::mem::replace(&mut seen[node.index()], true));
            }
        }
        let new_nodes = new_nodes[..count].iter();
        pool.extend(new_nodes.filter(|node| scope.has_node(**node)));
    }
    pool
}
