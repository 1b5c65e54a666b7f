//! Negative self-loops: for each time of a batch, one on a node that has had none yet.

use rayon::prelude::*;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, NodeId};

use super::{Sampler, SamplerSpec};
use crate::context::SamplerContext;
use crate::pool::Pools;
use crate::positive_batch::PositiveBatch;
use crate::rng::SamplerRng;
use crate::samples::Sample;
use crate::{NO_ANCHOR, SampleKind, Samples};

pub(super) const LOOP: SamplerSpec = SamplerSpec {
    name: "loop",
    kinds: &[SampleKind::Loop],
    per_edge: |_| 1,
    prepare: |context, pools| Box::new(SelfLoopSampler::new(context, pools)),
};

#[derive(Default)]
struct SelfLoopSampler {
    /// The pool sorted by time of first self-loop, so that the choices at any time are a suffix. It
    /// is empty if the graph has no self-loop by the end of the range.
    nodes: Vec<NodeId>,
    /// The time of the first self-loop of each leading node. The rest have none by the range's end.
    first_loops: Vec<Timestamp>,
}

impl SelfLoopSampler {
    fn new(context: &SamplerContext, pools: &Pools) -> Self {
        let (graph, known) = (&context.graph, TimeRange::before(context.scope.range.end));
        if !graph.has_self_loop_before(known.end) {
            return Self::default();
        }
        let mut has_loop = vec![false; graph.node_bound() as usize];
        (graph.self_loop_nodes().iter()).for_each(|node| has_loop[node as usize] = true);
        let pool = pools.all_nodes();
        let candidates = pool.par_iter().with_min_len(1 << 12);
        let mut looped: Vec<_> = candidates
            .filter(|node| has_loop[node.index()])
            .filter_map(|node| {
                Some((
                    graph
                        .timeline(AdjacencyKey::SelfLoops(*node))
                        .first(known)?,
                    *node,
                ))
            })
            .collect();
        looped.par_sort_by_key(|(ts, _)| *ts);
        let (first_loops, mut nodes): (_, Vec<_>) = looped.into_iter().unzip();
        has_loop.fill(false);
        nodes.iter().for_each(|node| has_loop[node.index()] = true);
        nodes.reserve_exact(pool.len() - nodes.len());
        nodes.extend(pool.iter().filter(|node| !has_loop[node.index()]));
        Self { nodes, first_loops }
    }
}

impl Sampler for SelfLoopSampler {
    fn sample(&self, positives: &PositiveBatch, mut rng: SamplerRng, out: &mut Samples) {
        if self.nodes.is_empty() {
            return;
        }
        let range = positives.batch.range;
        let before = |end: Timestamp| self.first_loops.partition_point(|first| *first < end);
        let earlier = before(range.start);
        let inside = &self.first_loops[earlier..before(range.end)];
        // The nodes are read after all draws, so that those reads overlap.
        let mut drawn = Vec::new();
        for tied in positives.edges.chunk_by(|left, right| left.ts == right.ts) {
            let ts = tied[0].ts;
            let looped = earlier + inside.partition_point(|first| *first <= ts);
            match self.nodes.len() - looped {
                0 => out.left_out += 1,
                choices => drawn.push((looped + rng.below(choices as u64) as usize, ts)),
            }
        }
        let samples = drawn.iter().map(|&(index, ts)| Sample {
            src: self.nodes[index],
            dst: self.nodes[index],
            ts,
            anchor: NO_ANCHOR,
        });
        out.extend(SampleKind::Loop, samples);
    }
}
