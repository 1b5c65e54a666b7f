//! PageRank, by power iteration.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::Float64Array;
use rayon::prelude::*;
use serde::Deserialize;

use crate::algorithm::{Algorithm, Batches, one_batch};
use crate::error::{Result, bad_option};
use crate::graph::{Adjacency, EdgeList, Orientation, Weight, Window};

/// The most by which all scores together differ from their limits.
const TOLERANCE: f64 = 1e-6;
const MAX_DAMPING: f64 = 0.999;

#[derive(Deserialize)]
pub struct PageRank {
    damping: Option<f64>,
    #[serde(default)]
    weight: Weight,
}

impl Algorithm for PageRank {
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let damping = self.damping.unwrap_or(0.85);
        if !(0.0..=MAX_DAMPING).contains(&damping) {
            return Err(bad_option(
                "damping",
                format!("it must lie from 0 to {MAX_DAMPING}"),
            ));
        }
        let edges = EdgeList::new(window, &self.weight)?;
        let incoming = Adjacency::new(&edges, Orientation::Incoming);
        let nodes = { edges }.nodes;
        let scores = Float64Array::from(scores(incoming, damping, window)?);
        one_batch(window.node_rows(&nodes, [("score", Arc::new(scores))])?)
    }

    fn memory(&self) -> (usize, usize) {
        (if self.weight.is_given() { 44 } else { 12 }, 72)
    }

    fn weight_column(&self) -> Option<&str> {
        self.weight.column()
    }
}

fn scores(mut incoming: Adjacency, damping: f64, window: &Window) -> Result<Vec<f64>> {
    let count = incoming.nodes();
    // The share of a node's score that each unit of its outgoing weight carries.
    let mut rates = vec![0.0; count];
    (0..count as u32)
        .flat_map(|node| incoming.of(node))
        .for_each(|(src, weight)| rates[src] += weight);
    // Weights become shares first, as the inverse of a tiny sum is infinite.
    if let Some(weights) = &mut incoming.weights {
        for (weight, src) in weights.iter_mut().zip(&incoming.neighbors.items) {
            *weight = if *weight > 0.0 {
                *weight / rates[*src as usize]
            } else {
                0.0
            };
        }
        (rates.iter_mut()).for_each(|total| *total = f64::from(*total > 0.0));
    }
    (rates.iter_mut().filter(|total| **total > 0.0)).for_each(|total| *total = damping / *total);

    let tasks = incoming.neighbors.tasks();
    let mut scores = vec![1.0 / count as f64; count];
    let mut flows = Vec::from_iter(rates.iter().map(|rate| rate / count as f64));
    let mut next_flows = vec![0.0; count];
    let mut linked = rates.iter().filter(|rate| **rate > 0.0).count() as f64 / count as f64;
    for round in 0.. {
        window.progress("pagerank", round, None)?;
        // Teleports and the scores of nodes without outgoing edges are spread evenly.
        let base = (1.0 - damping * linked) / count as f64;
        let update = |((nodes, scores), next_flows): ((&Range<u32>, &mut [f64]), &mut [f64])| {
            let (mut change, mut linked) = (0.0, 0.0);
            for ((node, score), flow) in nodes.clone().zip(scores).zip(next_flows) {
                let inflow: f64 = match incoming.weights {
                    None => incoming.neighbors[node]
                        .iter()
                        .map(|src| flows[*src as usize])
                        .sum(),
                    Some(_) => incoming
                        .of(node)
                        .map(|(src, weight)| flows[src] * weight)
                        .sum(),
                };
                let (new, rate) = (base + inflow, rates[node as usize]);
                change += (new - *score).abs();
                linked += if rate > 0.0 { new } else { 0.0 };
                (*score, *flow) = (new, new * rate);
            }
            (change, linked)
        };
        let shares = tasks.par_iter().zip(split(&mut scores, &tasks));
        let sums: Vec<_> = shares
            .zip(split(&mut next_flows, &tasks))
            .with_min_len(2)
            .map(update)
            .collect();
        std::mem::swap(&mut flows, &mut next_flows);
        linked = sums.iter().map(|sums| sums.1).sum();
        let change: f64 = sums.iter().map(|sums| sums.0).sum();
        if change * damping <= TOLERANCE * (1.0 - damping) {
            break;
        }
    }
    Ok(scores)
}

fn split<'a>(mut values: &'a mut [f64], tasks: &[Range<u32>]) -> Vec<&'a mut [f64]> {
    (tasks
        .iter()
        .map_while(|nodes| values.split_off_mut(..nodes.len())))
    .collect()
}
