//! Capped walks from a sender: to its latest receivers, back to their other senders, and on to the
//! receivers that those chose just before and after. No step costs more at a hub.

use foldhash::HashMap;
use tidegraph_core::Timestamp;
use tidegraph_storage::{AdjacencyKey, Edge, NodeId, ResolvedTime, Snapshot};

use super::Features;
use crate::error::Result;

/// The starts fall into groups: the latest, the next three, and the rest.
pub const GROUPS: usize = 3;
/// How many of the sender's latest distinct receivers the walks start from.
const STARTS: usize = 12;
/// How many of the sender's own earlier edges to its latest receiver are followed.
const OWN_WIDTH: usize = 16;
/// Properties of more numbers than this, such as an embedding, cost too much to compare.
const MAX_COMPARED_WIDTH: usize = 16;

/// How far the walks go.
pub struct WalkLimits {
    /// For each group: how many of a start's latest edges are read, and how many of those are followed.
    pub read: [usize; GROUPS],
    pub followed: [usize; GROUPS],
    /// How many choices on each side of a followed edge are read.
    pub reach: usize,
}

/// How often one receiver was chosen near the starts. Each sum is a share of a start's edges.
#[derive(Clone, Copy, Default)]
pub struct Transitions {
    /// For each group of starts: directly after one.
    pub next: [f32; GROUPS],
    /// Within reach after one and before one, over the root of the distance.
    pub after: [f32; GROUPS],
    pub before: [f32; GROUPS],
    /// As `after`, but an edge counts by how like the sender's own its properties are.
    pub alike: [f32; GROUPS],
    /// By the sender itself: directly after its latest receiver, and within reach after it.
    pub own_next: f32,
    pub own_after: f32,
    /// A bit for each start that leads to it.
    pub starts: u32,
    /// How many other receivers were found before it.
    order: usize,
}

/// Another sender of some of the starts.
#[derive(Clone, Copy)]
pub struct SimilarSender {
    /// For each group: the starts that it shares. Later and less popular ones weigh more.
    pub weights: [f32; GROUPS],
    /// When it last sent to the latest of those.
    pub ts: Timestamp,
    /// A bit for each of those.
    pub starts: u32,
    /// At how many of them it was the last other sender before this one.
    pub followed: u32,
}

impl SimilarSender {
    pub fn weight(&self) -> f32 {
        self.weights.iter().sum()
    }
}

/// Where the walks from one sender lead.
#[derive(Default)]
pub struct Walks {
    /// The sender's latest edge to each of its latest receivers, newest first.
    pub starts: Vec<Edge>,
    pub transitions: HashMap<NodeId, Transitions>,
    pub senders: HashMap<NodeId, SimilarSender>,
    edges: Vec<Edge>,
    choices: [Vec<Edge>; 2],
}

impl Walks {
    /// How many of a sender's latest edges [`read`](Self::read) should be given.
    pub const DEPTH: usize = 32;

    /// Walks from the sender whose latest edges before `now` are `sent`, newest first.
    pub fn read(
        &mut self,
        graph: &Snapshot,
        now: &ResolvedTime,
        sent: &[Edge],
        limits: &WalkLimits,
        properties: &Features,
    ) -> Result<()> {
        self.starts.clear();
        self.transitions.clear();
        self.senders.clear();
        for edge in sent {
            if self.starts.len() < STARTS && self.starts.iter().all(|it| it.dst != edge.dst) {
                self.walk_from(graph, now, edge, limits, properties)?;
                self.starts.push(*edge);
            }
        }
        if let Some(last) = sent.first() {
            self.follow_own_edges(graph, now, last, limits.reach);
        }
        Ok(())
    }

    /// The receivers that the walks lead to, the most often reached first.
    pub fn by_weight(&self) -> Vec<NodeId> {
        let weight =
            |it: &Transitions| it.after.iter().chain(&it.before).sum::<f32>() + it.own_after;
        let all = self.transitions.iter();
        let mut all = Vec::from_iter(all.map(|(node, it)| (weight(it), it.order, *node)));
        all.sort_unstable_by(|left, right| right.0.total_cmp(&left.0).then(left.1.cmp(&right.1)));
        all.into_iter().map(|(_, _, node)| node).collect()
    }

    fn walk_from(
        &mut self,
        graph: &Snapshot,
        now: &ResolvedTime,
        start: &Edge,
        limits: &WalkLimits,
        properties: &Features,
    ) -> Result<()> {
        let rank = self.starts.len();
        let group = usize::from(rank >= 1) + usize::from(rank >= 4);
        let bit = 1 << rank;
        let received = graph.timeline(AdjacencyKey::Received(start.dst));
        received.recent(now, limits.read[group], &mut self.edges);
        self.edges.retain(|edge| edge.src != start.src);
        let similarity = (((self.edges.len() + 2) * (rank + 1)) as f32)
            .sqrt()
            .recip();
        let preceding = self.edges.partition_point(|edge| edge.ts >= start.ts);
        for (index, edge) in self.edges.iter().enumerate() {
            let sender = self.senders.entry(edge.src).or_insert(SimilarSender {
                weights: [0.0; GROUPS],
                ts: edge.ts,
                starts: 0,
                followed: 0,
            });
            if sender.starts & bit == 0 {
                sender.starts |= bit;
                sender.weights[group] += similarity;
            }
            sender.followed += u32::from(index == preceding);
        }
        self.edges.truncate(limits.followed[group]);
        let share = 1.0 / (self.edges.len() + 2) as f32;
        let weights = Vec::from_iter((1..=limits.reach).map(|at| share / (at as f32).sqrt()));
        let likenesses = likenesses(graph, properties, start, &self.edges)?;
        let alike_factor = 1.0 / (share * (likenesses.iter().sum::<f32>() + 2.0));
        for (edge, likeness) in self.edges.iter().zip(&likenesses) {
            let sent = graph.timeline(AdjacencyKey::Sent(edge.src));
            sent.around(edge, now, limits.reach, &mut self.choices);
            let [earlier, later] = &self.choices;
            for (choice, weight) in earlier.iter().zip(&weights) {
                let found = entry(&mut self.transitions, choice.dst);
                found.before[group] += weight;
                found.starts |= bit;
            }
            for (index, (choice, weight)) in later.iter().zip(&weights).enumerate() {
                let found = entry(&mut self.transitions, choice.dst);
                found.next[group] += share * f32::from(index == 0);
                found.after[group] += weight;
                found.alike[group] += weight * likeness * alike_factor;
                found.starts |= bit;
            }
        }
        Ok(())
    }

    fn follow_own_edges(
        &mut self,
        graph: &Snapshot,
        now: &ResolvedTime,
        last: &Edge,
        reach: usize,
    ) {
        let pair = graph.timeline(AdjacencyKey::Pair(last.src, last.dst));
        pair.recent(last.ts, OWN_WIDTH, &mut self.edges);
        let share = 1.0 / (self.edges.len() + 2) as f32;
        let sent = graph.timeline(AdjacencyKey::Sent(last.src));
        for edge in &self.edges {
            sent.around(edge, now, reach, &mut self.choices);
            for (distance, choice) in (1..).zip(&self.choices[1]) {
                let found = entry(&mut self.transitions, choice.dst);
                found.own_next += share * f32::from(distance == 1);
                found.own_after += share / distance as f32;
            }
        }
    }
}

fn entry(all: &mut HashMap<NodeId, Transitions>, node: NodeId) -> &mut Transitions {
    let order = all.len();
    all.entry(node).or_insert(Transitions {
        order,
        ..Transitions::default()
    })
}

/// How like those of `own` the standardised properties of each of `edges` are, from 0 to 1. All are 0
/// where there are none to compare.
fn likenesses(
    graph: &Snapshot,
    properties: &Features,
    own: &Edge,
    edges: &[Edge],
) -> Result<Vec<f32>> {
    let width @ 1..=MAX_COMPARED_WIDTH = properties.width() else {
        return Ok(vec![0.0; edges.len()]);
    };
    let ids = Vec::from_iter([own].into_iter().chain(edges).map(|edge| edge.id));
    let rows = properties.rows(graph, &ids)?;
    let (own, others) = rows.split_at(width);
    let likeness = |row: &[f32]| {
        let squares = row
            .iter()
            .zip(own)
            .map(|(left, right)| (left - right).powi(2));
        (1.0 + squares.sum::<f32>() / width as f32).powi(-2)
    };
    Ok(others.chunks(width).map(likeness).collect())
}
