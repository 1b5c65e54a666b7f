//! The Leiden algorithm for modularity (Traag, Waltman and van Eck, 2019), with greedy refinement.

use std::collections::VecDeque;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::error::Result;
use crate::graph::{Adjacency, Lists, Window};

/// Each iteration starts from the communities of the one before.
const ITERATIONS: usize = 2;
/// A move must gain this share of the node's strength, so that rounding cannot make moves go on.
const MIN_GAIN: f64 = 1e-10;

/// The community of each node, as a number below the number of nodes.
pub fn leiden(graph: &Adjacency, resolution: f64, seed: u64, window: &Window) -> Result<Vec<u32>> {
    let nodes = 0..graph.nodes() as u32;
    let strength = |node| graph.of(node).map(|(_, weight)| weight).sum::<f64>();
    let strengths = Vec::from_iter(nodes.clone().map(strength));
    let total: f64 = strengths.iter().sum();
    let mut leiden = Leiden {
        penalty: resolution / total.max(f64::MIN_POSITIVE),
        rng: Xoshiro256PlusPlus::seed_from_u64(seed),
        links: CommunityWeights::new(graph.nodes()),
        window,
    };
    let mut communities = Vec::from_iter(nodes);
    for iteration in 0..ITERATIONS {
        window.progress("communities", iteration, Some(ITERATIONS))?;
        leiden.improve(graph, &strengths, &mut communities)?;
    }
    Ok(communities)
}

struct Leiden<'a> {
    /// What the product of two strengths costs when they share a community.
    penalty: f64,
    rng: Xoshiro256PlusPlus,
    links: CommunityWeights,
    window: &'a Window,
}

impl Leiden<'_> {
    /// Moves nodes, splits the communities into connected parts, and goes on with those as nodes.
    fn improve(
        &mut self,
        graph: &Adjacency,
        strengths: &[f64],
        communities: &mut [u32],
    ) -> Result<()> {
        let mut order = Vec::from_iter(0..graph.nodes() as u32);
        order.shuffle(&mut self.rng);
        self.move_nodes(graph, strengths, communities, &order)?;
        if renumber(communities) == graph.nodes() {
            return Ok(());
        }
        let mut parts = self.refine(graph, strengths, communities, &order)?;
        let mut count = renumber(&mut parts);
        if count == graph.nodes() {
            parts.copy_from_slice(communities);
            count = renumber(&mut parts);
        }
        let (mut part_strengths, mut part_communities) = (vec![0.0; count], vec![0; count]);
        for (node, part) in parts.iter().enumerate() {
            part_strengths[*part as usize] += strengths[node];
            part_communities[*part as usize] = communities[node];
        }
        let aggregated = self.aggregate(graph, &parts, count)?;
        self.improve(&aggregated, &part_strengths, &mut part_communities)?;
        (communities.iter_mut().zip(parts))
            .for_each(|(it, part)| *it = part_communities[part as usize]);
        Ok(())
    }

    /// Moves each node to the community that gains most, and revisits the neighbours that it leaves.
    fn move_nodes(
        &mut self,
        graph: &Adjacency,
        strengths: &[f64],
        communities: &mut [u32],
        order: &[u32],
    ) -> Result<()> {
        let (mut totals, mut sizes) = (totals(strengths, communities), vec![0_u32; order.len()]);
        communities.iter().for_each(|it| sizes[*it as usize] += 1);
        let mut empty = Vec::from_iter((0..order.len()).filter(|it| sizes[*it] == 0));
        let (mut queue, mut is_queued) = (VecDeque::from(order.to_vec()), vec![true; order.len()]);
        while let Some(node) = queue.pop_front() {
            self.window.monitor.check()?;
            is_queued[node as usize] = false;
            let (strength, own) = (
                strengths[node as usize],
                communities[node as usize] as usize,
            );
            totals[own] -= strength;
            sizes[own] -= 1;
            (graph.of(node)).for_each(|(it, weight)| self.links.add(communities[it], weight));
            let gain = |(community, weight): (usize, f64)| {
                weight - self.penalty * strength * totals[community]
            };
            let mut best = (
                own,
                gain((own, self.links.weights[own])) + MIN_GAIN * strength,
            );
            if best.1 < 0.0
                && sizes[own] > 0
                && let Some(alone) = empty.last()
            {
                best = (*alone, 0.0);
            }
            for link in self.links.drain() {
                if gain(link) > best.1 {
                    best = (link.0, gain(link));
                }
            }
            let target = best.0;
            totals[target] += strength;
            sizes[target] += 1;
            if target != own {
                empty.pop_if(|it| *it == target);
                empty.extend((sizes[own] == 0).then_some(own));
                communities[node as usize] = target as u32;
                for &neighbor in &graph.neighbors[node] {
                    if !is_queued[neighbor as usize]
                        && communities[neighbor as usize] as usize != target
                    {
                        is_queued[neighbor as usize] = true;
                        queue.push_back(neighbor);
                    }
                }
            }
        }
        Ok(())
    }

    /// Starts with a part for each node, and merges each node that is still alone into the part of
    /// its community that gains most. Both must be well connected to the rest of the community.
    fn refine(
        &mut self,
        graph: &Adjacency,
        strengths: &[f64],
        communities: &[u32],
        order: &[u32],
    ) -> Result<Vec<u32>> {
        let community_totals = totals(strengths, communities);
        let inside = |node: u32| {
            graph
                .of(node)
                .filter(move |(it, _)| communities[*it] == communities[node as usize])
        };
        let mut parts = Vec::from_iter(0..order.len() as u32);
        // For each part, the weight of its edges to the rest of its community.
        let mut cuts = Vec::from_iter(
            parts
                .iter()
                .map(|it| inside(*it).map(|it| it.1).sum::<f64>()),
        );
        let (mut totals, mut is_alone) = (strengths.to_vec(), vec![true; order.len()]);
        for node in order.iter().map(|it| *it as usize) {
            self.window.monitor.check()?;
            let whole = community_totals[communities[node] as usize];
            let is_connected =
                |part: usize| cuts[part] >= self.penalty * totals[part] * (whole - totals[part]);
            if !is_alone[node] || !is_connected(node) {
                continue;
            }
            inside(node as u32).for_each(|(it, weight)| self.links.add(parts[it], weight));
            let mut best = (node, 0.0, 0.0);
            for (part, weight) in self.links.drain() {
                let gain = weight - self.penalty * strengths[node] * totals[part];
                if gain > best.2 && is_connected(part) {
                    best = (part, weight, gain);
                }
            }
            if let (part, weight, _) = best
                && part != node
            {
                (parts[node], is_alone[part]) = (part as u32, false);
                totals[part] += strengths[node];
                cuts[part] += cuts[node] - 2.0 * weight;
            }
        }
        Ok(parts)
    }

    /// The graph of the parts, without the edges inside them.
    fn aggregate(&mut self, graph: &Adjacency, parts: &[u32], count: usize) -> Result<Adjacency> {
        let members = Lists::new(count, parts.iter().copied().zip(0..parts.len() as u32));
        let (mut offsets, mut items, mut weights) = (vec![0], Vec::new(), Vec::new());
        for part in 0..count as u32 {
            self.window.monitor.check()?;
            for member in &members[part] {
                (graph.of(*member)).for_each(|(it, weight)| self.links.add(parts[it], weight));
            }
            for (other, weight) in self.links.drain().filter(|it| it.0 != part as usize) {
                items.push(other as u32);
                weights.push(weight);
            }
            offsets.push(items.len() as u32);
        }
        Ok(Adjacency {
            neighbors: Lists { offsets, items },
            weights: Some(weights),
        })
    }
}

/// The weight of one node's edges to each group.
struct CommunityWeights {
    weights: Vec<f64>,
    /// The first `count` are the groups that have a weight.
    groups: Vec<u32>,
    count: usize,
}

impl CommunityWeights {
    fn new(groups: usize) -> Self {
        Self {
            weights: vec![0.0; groups],
            groups: vec![0; groups + 1],
            count: 0,
        }
    }

    #[inline]
    fn add(&mut self, group: u32, weight: f64) {
        let sum = &mut self.weights[group as usize];
        self.groups[self.count] = group;
        self.count += usize::from((*sum == 0.0) & (weight > 0.0));
        *sum += weight;
    }

    /// Must be read to its end, which clears the weights.
    fn drain(&mut self) -> impl Iterator<Item = (usize, f64)> {
        let groups = self.groups[..std::mem::take(&mut self.count)].iter();
        groups.map(|group| {
            (
                *group as usize,
                std::mem::take(&mut self.weights[*group as usize]),
            )
        })
    }
}

fn totals(strengths: &[f64], communities: &[u32]) -> Vec<f64> {
    let mut totals = vec![0.0; strengths.len()];
    (communities.iter().zip(strengths)).for_each(|(it, strength)| totals[*it as usize] += strength);
    totals
}

/// Makes the labels consecutive from 0, and counts them.
fn renumber(labels: &mut [u32]) -> usize {
    let (mut numbers, mut count) = (vec![None; labels.len()], 0);
    for label in labels {
        *label = *numbers[*label as usize].get_or_insert_with(|| {
            count += 1;
            count - 1
        });
    }
    count as usize
}
