//! Ranks the nodes that a node could send to next.

use std::cmp::Reverse;

use rayon::prelude::*;
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_storage::{AdjacencyKey, Direction, NodeId, Side, Snapshot};

use super::trained::Model;
use crate::architecture::Output;
use crate::error::Result;
use crate::inputs::side_of;
use crate::link::Link;
use crate::metrics::top_k_by;

/// How many candidates are scored in one call, which bounds memory.
const CANDIDATE_CHUNK_SIZE: usize = 1 << 18;
/// How many of a node's latest partners lead to a shortlist, and how many of each partner's.
const SHORTLIST_FANOUT: [usize; 2] = [256, 8];

/// A node that could be at the other end, and the time of its last edge.
type Candidate = (NodeId, Timestamp);

impl Model {
    /// The `k` likeliest receivers of an edge from `node` at `at`, best first, with their scores.
    ///
    /// A candidate has an edge before `at`, can receive, and is not `node`. Equal scores go by
    /// latest activity and then by id. For a node on the `dst` side of a bipartite graph, senders
    /// are ranked instead.
    pub fn recommend(
        &self,
        graph: &Snapshot,
        node: NodeId,
        at: Timestamp,
        k: usize,
        monitor: &Monitor,
    ) -> Result<Vec<(NodeId, f64)>> {
        self.check_links(graph)?;
        let is_item = graph.schema().bipartite && side_of(graph, node) == Side::Dst;
        let cutoff = self.metadata.context.cutoff(graph, at);
        let mut candidates = candidates(graph, node, is_item, cutoff);
        if let Some(length) = self.kind.shortlist {
            keep_shortlist(graph, node, cutoff, length.max(k), &mut candidates);
        } else if !self.kind.is_batch_invariant {
            // In the order of their numbers, rounding would depend on how the edges arrived.
            candidates.par_sort_unstable_by(|left, right| by_activity(graph, left, right));
        }
        let output = if is_item {
            Output::Score
        } else {
            Output::RankScore
        };
        let link = |(other, _): &Candidate| {
            let (src, dst) = if is_item {
                (*other, node)
            } else {
                (node, *other)
            };
            Link::new(src, dst, at)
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
        Ok(best
            .into_iter()
            .map(|((node, _), score)| (node, score))
            .collect())
    }
}

/// Node numbers depend on how the edges were split over inserts, so ids break the last ties.
fn by_activity(graph: &Snapshot, left: &Candidate, right: &Candidate) -> std::cmp::Ordering {
    let by_time = Reverse(left.1).cmp(&Reverse(right.1));
    by_time.then_with(|| graph.name(left.0).cmp(graph.name(right.0)))
}

/// Where no node has both sent and received before `cutoff`, only receivers can receive, and they
/// cannot send.
fn candidates(graph: &Snapshot, node: NodeId, is_item: bool, cutoff: Timestamp) -> Vec<Candidate> {
    let (senders, receivers) = (graph.senders(), graph.receivers());
    let last_received = graph
        .timeline(AdjacencyKey::Received(node))
        .last_before(cutoff);
    // These sets hold the nodes of later edges too. The look-up in `direction` leaves those out.
    let (possible, direction) = match graph.is_two_sided_before(cutoff) {
        true if is_item => (Vec::from_iter(senders), Direction::Out),
        true if last_received.is_some() => return Vec::new(),
        true => (Vec::from_iter(receivers), Direction::In),
        false => (Vec::from_iter(senders | receivers), Direction::Both),
    };
    let others = possible.into_par_iter().with_min_len(4096).map(NodeId);
    let with_last_edge = |last: &mut Vec<_>, other| {
        graph.recent(other, direction, cutoff, 1, last);
        last.first().map(|edge| (other, edge.ts))
    };
    let others = others.filter(|other| *other != node);
    others
        .map_init(Vec::new, with_last_edge)
        .flatten()
        .collect()
}

/// Keeps `length` candidates: the node's latest partners, then for up to half of the list their
/// partners, then whoever was active last.
fn keep_shortlist(
    graph: &Snapshot,
    node: NodeId,
    cutoff: Timestamp,
    length: usize,
    candidates: &mut Vec<Candidate>,
) {
    let neighbors = |of: NodeId, count: usize| {
        let mut edges = Vec::new();
        graph.recent(of, Direction::Both, cutoff, count, &mut edges);
        edges.into_iter().map(move |edge| edge.other_end(of))
    };
    let own = || neighbors(node, SHORTLIST_FANOUT[0]);
    let mut near = foldhash::HashSet::default();
    for other in own().chain(own().flat_map(|via| neighbors(via, SHORTLIST_FANOUT[1]))) {
        if near.len() >= length / 2 {
            break;
        }
        near.insert(other);
    }
    top_k_by(candidates, length, |left, right| {
        let near_first = near.contains(&right.0).cmp(&near.contains(&left.0));
        near_first.then_with(|| by_activity(graph, left, right))
    });
}
