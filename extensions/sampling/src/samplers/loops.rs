//! Negative loops: for each time of a batch, a loop on a node that has had none yet.

use rayon::prelude::*;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, NodeId};

use super::{Recipe, Sampler};
use crate::anchors::Anchors;
use crate::draws::Draws;
use crate::frame::Frame;
use crate::pool::Pools;
use crate::samples::Sample;
use crate::{NO_ANCHOR, SampleKind, Samples};

pub(super) const LOOP: Recipe = Recipe {
    name: "loop",
    kinds: &[SampleKind::Loop],
    per_edge: |_| 1,
    prepare: |frame, pools| Box::new(Loops::new(frame, pools)),
};

#[derive(Default)]
struct Loops {
    /// The pool by time of first loop, so that the choices at any time are a suffix. It is empty
    /// if there is no loop by the end of the range, as a loop is then not a possible edge.
    nodes: Vec<NodeId>,
    /// The time of the first loop of each of the leading nodes. The rest have none in or before the range.
    first_loops: Vec<Timestamp>,
}

impl Loops {
    fn new(frame: &Frame, pools: &Pools) -> Self {
        let (graph, known) = (&frame.graph, TimeRange::before(frame.scope.range.end));
        if !graph.has_self_loop_before(known.end) {
            return Self::default();
        }
        let mut has_loop = vec![false; graph.node_bound() as usize];
        (graph.self_loop_nodes().iter()).for_each(|node| has_loop[node as usize] = true);
        let pool = pools.everyone();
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

impl Sampler for Loops {
    fn sample(&self, anchors: &Anchors, mut draws: Draws, out: &mut Samples) {
        if self.nodes.is_empty() {
            return;
        }
        let range = anchors.batch.range;
        let before = |end: Timestamp| self.first_loops.partition_point(|first| *first < end);
        let earlier = before(range.start);
        let inside = &self.first_loops[earlier..before(range.end)];
        // The nodes are read after all draws, so that those reads overlap.
        let mut drawn = Vec::new();
        for tied in anchors.edges.chunk_by(|left, right| left.ts == right.ts) {
            let ts = tied[0].ts;
            let looped = earlier + inside.partition_point(|first| *first <= ts);
            match self.nodes.len() - looped {
                0 => out.left_out += 1,
                choices => drawn.push((looped + draws.below(choices as u64) as usize, ts)),
            }
        }
        let samples = drawn.iter().map(|&(place, ts)| Sample {
            src: self.nodes[place],
            dst: self.nodes[place],
            ts,
            anchor: NO_ANCHOR,
        });
        out.extend(SampleKind::Loop, samples);
    }
}
