//! Betweenness centrality on directed shortest paths, by Brandes's algorithm.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::Float64Array;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::Deserialize;

use crate::algorithm::{Algorithm, Batches, one_batch};
use crate::error::{Error, Result};
use crate::graph::{Adjacency, EdgeList, Orientation, Weight, Window};

const UNREACHED: u32 = u32::MAX;

#[derive(Deserialize)]
pub struct Betweenness {
    /// How many nodes the paths start from; by default, all.
    samples: Option<NonZeroUsize>,
    #[serde(default)]
    seed: u64,
    /// A path counts as often as the product of its weights says.
    #[serde(default)]
    weight: Weight,
}

impl Algorithm for Betweenness {
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let edges = EdgeList::new(window, &self.weight)?.sorted_by_id(window);
        let outgoing = Adjacency::new(&edges, Orientation::Outgoing).sorted();
        let count = edges.nodes.len();
        let mut sources = Vec::from_iter(0..count as u32);
        if let Some(samples) = self.samples {
            sources.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(self.seed));
            sources.truncate(samples.get());
        }
        // Sums are in fixed point, so they do not depend on which thread takes which source.
        let unit = 2_f64.powi((count as u64 * sources.len() as u64).leading_zeros() as i32 - 2);
        let next = AtomicUsize::new(0);
        let run = |_| {
            let (mut search, mut sums) = (Search::new(count), vec![0_i64; count]);
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(source) = sources.get(index) else {
                    return Ok(sums);
                };
                window.progress("betweenness", index, Some(sources.len()))?;
                search.run(&outgoing, *source, |node, it| {
                    sums[node] += (it * unit + 0.5) as i64
                })?;
            }
        };
        let threads = rayon::current_num_threads().min(sources.len().div_ceil(16));
        let parts: Vec<Vec<i64>> = (0..threads)
            .into_par_iter()
            .map(run)
            .collect::<Result<_>>()?;
        let scale = count as f64 / sources.len() as f64 / unit;
        let score = |node: usize| parts.iter().map(|it| it[node]).sum::<i64>() as f64 * scale;
        let scores = Float64Array::from_iter_values((0..count).map(score));
        one_batch(window.node_rows(&edges.nodes, [("score", Arc::new(scores))])?)
    }

    fn memory(&self) -> (usize, usize) {
        let per_edge = if self.weight.is_given() { 44 } else { 12 };
        (per_edge, 96 + 32 * rayon::current_num_threads())
    }

    fn weight_column(&self) -> Option<&str> {
        self.weight.column()
    }
}

/// The breadth-first search from one source.
struct Search {
    distances: Vec<u32>,
    /// For each node, its number of shortest paths. The way back replaces that by its dependency
    /// plus one, for each of those paths.
    paths: Vec<f64>,
    order: Vec<u32>,
}

impl Search {
    fn new(nodes: usize) -> Self {
        Self {
            distances: vec![UNREACHED; nodes],
            paths: vec![0.0; nodes],
            order: Vec::new(),
        }
    }

    /// Gives `add` the dependency of `source` on each other node that it reaches.
    fn run(
        &mut self,
        outgoing: &Adjacency,
        source: u32,
        mut add: impl FnMut(usize, f64),
    ) -> Result<()> {
        let Self {
            distances,
            paths,
            order,
        } = self;
        (distances[source as usize], paths[source as usize]) = (0, 1.0);
        order.push(source);
        let mut next = 0;
        while let Some(&node) = order.get(next) {
            let (further, ways) = (distances[node as usize] + 1, paths[node as usize]);
            if !ways.is_normal() {
                let message =
                    "the number of shortest paths, times their weights, is beyond a DOUBLE";
                return Err(Error::Invalid(message.into()));
            }
            for (neighbor, weight) in outgoing.of(node).filter(|(_, weight)| *weight > 0.0) {
                if distances[neighbor] == UNREACHED {
                    (distances[neighbor], paths[neighbor]) = (further, ways * weight);
                    order.push(neighbor as u32);
                } else if distances[neighbor] == further {
                    paths[neighbor] += ways * weight;
                }
            }
            next += 1;
        }
        for &node in order[1..].iter().rev() {
            let (further, ways) = (distances[node as usize] + 1, paths[node as usize]);
            let successors = outgoing
                .of(node)
                .filter(|(it, _)| distances[*it] == further);
            let onward: f64 = successors.map(|(it, weight)| weight * paths[it]).sum();
            add(node as usize, ways * onward);
            paths[node as usize] = 1.0 / ways + onward;
        }
        order
            .drain(..)
            .for_each(|node| distances[node as usize] = UNREACHED);
        Ok(())
    }
}
