//! Draws the lists on which a ranking loss trains: each edge against several other receivers.
//!
//! Receivers that are drawn uniformly are nearly all easy to reject, so a list also draws from the
//! sender's latest partners and from the receivers of the graph's latest edges.

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_sampling::{SampleKind, Samples, receivers_in};
use tidegraph_storage::{AdjacencyKey, Direction, Edge, NodeId, ResolvedTime, Snapshot};

use crate::architecture::ModelContext;
use crate::link::{Example, Link, RankingList, Target};

/// About how many links a list has.
pub const LIST_LENGTH: usize = 16;
/// How many receivers are drawn from all those of the training range.
const UNIFORM_DRAWS: usize = 6;
/// From the receivers of so many of the graph's latest edges, so many are drawn.
const POPULAR_DRAWS: [(usize, usize); 2] = [(64, 2), (4096, 4)];
/// How many of the sender's latest edges give its partners.
const PARTNER_DEPTH: usize = 32;

/// The chance that the sender's partner of this rank, from 0, is drawn.
fn partner_chance(rank: usize) -> f64 {
    (1.5 / (rank + 1) as f64).min(1.0)
}

pub struct ListSampler<'a> {
    graph: &'a Snapshot,
    context: ModelContext,
    receivers: Vec<NodeId>,
    has_loops: bool,
    /// What the uniform draws of a list weigh together in the binary loss, where its edge weighs 1.
    negative_weight: f32,
}

/// What the negatives of one edge are drawn from, besides all receivers. It holds only what the
/// model sees, or the offsets would tell the model more.
struct Proposal<'a> {
    partners: Vec<NodeId>,
    /// The graph's latest edges, and the time of the first.
    windows: [(&'a [Edge], ResolvedTime); POPULAR_DRAWS.len()],
    end: ResolvedTime,
}

impl<'a> ListSampler<'a> {
    pub fn new(graph: &'a Snapshot, context: &ModelContext, negative_weight: f32) -> Self {
        Self {
            graph,
            context: context.clone(),
            receivers: receivers_in(graph, context.train),
            has_loops: graph.has_self_loop_before(context.train.end),
            negative_weight,
        }
    }

    /// A list for each edge among `samples`.
    pub fn sample(&self, samples: &Samples, seed: u64) -> Vec<RankingList> {
        let (graph, batch) = (self.graph, samples.batch);
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) ^ batch.number);
        let cutoff = |ts| self.context.cutoff(graph, ts);
        let start = graph.start_of_last(POPULAR_DRAWS[1].0 as u64, cutoff(batch.range.start));
        let end = cutoff(batch.range.end);
        let history = Vec::from_iter(graph.edges(TimeRange::new(start, end)));
        let rows = (0..samples.len()).filter(|row| samples.kind[*row] == SampleKind::Edge);
        let list = |edge: Link| {
            let proposal = self.proposal(edge.src, cutoff(edge.ts), &history);
            self.list(edge, &proposal, &mut random)
        };
        let edges = rows.map(|row| Link::of_sample(samples, row));
        edges.map(list).collect()
    }

    fn proposal<'b>(&self, src: NodeId, end: Timestamp, history: &'b [Edge]) -> Proposal<'b> {
        let mut latest = Vec::new();
        (self.graph).recent(src, Direction::Both, end, PARTNER_DEPTH, &mut latest);
        let mut partners = Vec::from_iter(self.has_loops.then_some(src));
        for node in latest.iter().map(|edge| edge.other_end(src)) {
            if !partners.contains(&node) {
                partners.push(node);
            }
        }
        let before = |ts| history.partition_point(|edge| edge.ts < ts);
        let earlier = &history[..before(end)];
        let windows = POPULAR_DRAWS.map(|(length, _)| {
            let first = earlier.get(earlier.len().saturating_sub(length));
            let start = first.map_or(end, |edge| edge.ts);
            (
                &earlier[before(start)..],
                ResolvedTime::new(self.graph, start),
            )
        });
        let end = ResolvedTime::new(self.graph, end);
        Proposal {
            partners,
            windows,
            end,
        }
    }

    fn list(&self, edge: Link, proposal: &Proposal, random: &mut impl Rng) -> RankingList {
        let weight = 1.0 / self.context.batch_size as f32;
        let mut list = RankingList {
            weight,
            ..RankingList::default()
        };
        let mut add = |dst, label: f32, weight| {
            let link = Link { dst, ..edge };
            let is_possible = dst != edge.src || self.has_loops;
            if label == 0.0 && (!is_possible || self.graph.contains(edge.src, dst, edge.ts)) {
                return;
            }
            match list.examples.iter_mut().find(|it| it.link == link) {
                Some(drawn) => drawn.target.weights[0] += weight,
                None => {
                    let weights = [weight, 0.0];
                    let target = Target { label, weights };
                    list.examples.push(Example { link, target });
                    list.offsets.push(-self.chance(dst, proposal).ln() as f32);
                }
            }
        };
        add(edge.dst, 1.0, 1.0);
        for _ in 0..UNIFORM_DRAWS {
            let node = self.receivers[random.random_range(..self.receivers.len())];
            add(node, 0.0, self.negative_weight / UNIFORM_DRAWS as f32);
        }
        for (rank, node) in proposal.partners.iter().enumerate() {
            if random.random_bool(partner_chance(rank)) {
                add(*node, 0.0, 0.0);
            }
        }
        for ((window, _), (_, draws)) in proposal.windows.iter().zip(POPULAR_DRAWS) {
            for _ in (0..draws).filter(|_| !window.is_empty()) {
                add(window[random.random_range(..window.len())].dst, 0.0, 0.0);
            }
        }
        list
    }

    /// The chance that some draw gives `node`.
    fn chance(&self, node: NodeId, proposal: &Proposal) -> f64 {
        let missed_by = |share: f64, draws: usize| (1.0 - share).powi(draws as i32);
        let rank = proposal.partners.iter().position(|it| *it == node);
        let mut missed = missed_by(rank.map_or(0.0, partner_chance), 1);
        missed *= missed_by(1.0 / self.receivers.len() as f64, UNIFORM_DRAWS);
        for ((window, start), (_, draws)) in proposal.windows.iter().zip(POPULAR_DRAWS) {
            let lists = [AdjacencyKey::Received(node), AdjacencyKey::SelfLoops(node)];
            let [received, loops] =
                lists.map(|key| self.graph.timeline(key).count_between(start, &proposal.end));
            missed *= missed_by(
                (received + loops) as f64 / window.len().max(1) as f64,
                draws,
            );
        }
        1.0 - missed
    }
}
