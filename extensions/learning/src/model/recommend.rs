//! Ranks the nodes that a node could send to next, in two stages: candidates, then scores.

use std::sync::OnceLock;

use rayon::prelude::*;
use roaring::RoaringBitmap;
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_storage::{NodeId, Side, Snapshot};

use super::candidates::{Candidate, CandidatePool, by_activity};
use super::trained::Model;
use crate::architecture::Output;
use crate::error::Result;
use crate::inputs::side_of;
use crate::link::Link;
use crate::metrics::top_k_by;

/// How many candidates are scored in one call, which bounds memory.
const CANDIDATE_CHUNK_SIZE: usize = 1 << 18;

/// What [`Model::recommend_all`] gives for each node.
#[derive(Debug, Clone, Default)]
pub struct RecommendOptions {
    /// How many nodes to give.
    pub k: usize,
    /// Whether to leave out those that the node has sent to, or for an item received from.
    pub unseen: bool,
    /// If given, only these nodes are candidates.
    pub among: Option<RoaringBitmap>,
    /// Whether to score every candidate, and not a shortlist.
    pub exact: bool,
}

impl Model {
    /// The `k` likeliest receivers of an edge from `node` at `at`, best first, with their scores.
    ///
    /// A candidate has an edge before `at`, can receive, and is not `node`. Where there are many,
    /// only a shortlist is scored. Equal scores go by latest activity and then by id. For a node on
    /// the `dst` side of a bipartite graph, senders are ranked instead.
    pub fn recommend(
        &self,
        graph: &Snapshot,
        node: NodeId,
        at: Timestamp,
        k: usize,
        monitor: &Monitor,
    ) -> Result<Vec<(NodeId, f64)>> {
        let options = RecommendOptions {
            k,
            ..RecommendOptions::default()
        };
        Ok((self.recommend_all(graph, &[(node, at)], &options, monitor)?).remove(0))
    }

    /// As [`recommend`](Self::recommend), for each node and time. Neighbouring requests of one time
    /// share part of the work.
    pub fn recommend_all(
        &self,
        graph: &Snapshot,
        requests: &[(NodeId, Timestamp)],
        options: &RecommendOptions,
        monitor: &Monitor,
    ) -> Result<Vec<Vec<(NodeId, f64)>>> {
        self.check_links(graph)?;
        let of_one_time = |requests: &[(NodeId, Timestamp)]| {
            let at = requests[0].1;
            let cutoff = self.metadata.context.cutoff(graph, at);
            let pools = [OnceLock::new(), OnceLock::new()];
            let best = |(node, _): &(NodeId, Timestamp)| {
                monitor.check()?;
                let is_item = graph.schema().bipartite && side_of(graph, *node) == Side::Dst;
                let pool = || CandidatePool::new(graph, cutoff, is_item, options);
                let candidates = pools[usize::from(is_item)].get_or_init(pool).of(*node)?;
                self.best(graph, (*node, at, is_item), candidates, options.k, monitor)
            };
            self.map(requests, best)
        };
        let by_time = Vec::from_iter(requests.chunk_by(|left, right| left.1 == right.1));
        Ok(self
            .map(&by_time, |requests| of_one_time(requests))?
            .concat())
    }

    /// A network runs on threads of its own and may keep state, so it takes one item at a time.
    fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R> + Sync + Send,
    ) -> Result<Vec<R>> {
        match self.kind.is_batch_invariant {
            true => items.par_iter().map(work).collect(),
            false => items.iter().map(work).collect(),
        }
    }

    fn best(
        &self,
        graph: &Snapshot,
        (node, at, is_item): (NodeId, Timestamp, bool),
        mut candidates: Vec<Candidate>,
        k: usize,
        monitor: &Monitor,
    ) -> Result<Vec<(NodeId, f64)>> {
        if !self.kind.is_batch_invariant {
            // In the order of their numbers, rounding would depend on how the edges arrived.
            candidates.par_sort_unstable_by(|left, right| by_activity(graph, left, right));
        }
        let link = |(other, _): &Candidate| match is_item {
            true => Link::new(*other, node, at),
            false => Link::new(node, *other, at),
        };
        let output = match is_item {
            true => Output::Score,
            false => Output::RankScore,
        };
        let mut best = Vec::new();
        for part in candidates.chunks(CANDIDATE_CHUNK_SIZE) {
            let links = Vec::from_iter(part.iter().map(link));
            let scores = self.scores_in_chunks(graph, &links, output, monitor, &|_| ())?;
            best.extend(part.iter().copied().zip(scores));
            top_k_by(&mut best, k, |left, right| {
                let by_score = right.1.total_cmp(&left.1);
                by_score.then_with(|| by_activity(graph, &left.0, &right.0))
            });
        }
        let best = best.iter().map(|((node, _), score)| (*node, *score));
        Ok(best.collect())
    }
}
