//! PageRank, by power iteration with one extrapolation.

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
/// Flows are added in fixed point, in which all scores together are this much.
const ONE: f64 = (1_u64 << 58) as f64;
/// By this round, most of the error lies in groups of nodes that no edge leaves.
const EXTRAPOLATION_ROUND: usize = 12;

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

/// The share of each node's score that a unit of its outgoing weight carries.
fn rates(incoming: &mut Adjacency, damping: f64) -> Vec<f64> {
    let count = incoming.nodes();
    let mut rates = vec![0.0; count];
    for (index, src) in incoming.neighbors.items.iter().enumerate() {
        rates[*src as usize] += incoming.weights.as_ref().map_or(1.0, |it| it[index]);
    }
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
    rates
}

fn scores(mut incoming: Adjacency, damping: f64, window: &Window) -> Result<Vec<f64>> {
    let (count, rates) = (incoming.nodes(), rates(&mut incoming, damping));
    let tasks = incoming.neighbors.tasks();
    let (mut scores, mut earlier) = (vec![1.0 / count as f64; count], Vec::new());
    let (mut flows, mut last_change) = (vec![0; count], f64::INFINITY);
    for round in 1.. {
        window.progress("pagerank", round, None)?;
        let shares = tasks.par_iter().zip(split(&mut flows, &tasks));
        let linked = shares.map(|(nodes, flows)| {
            let nodes = nodes.start as usize..nodes.end as usize;
            outflows(&scores[nodes.clone()], &rates[nodes], flows)
        });
        // Teleports and the scores of nodes without outgoing edges are spread evenly.
        let base = (1.0 - damping * linked.sum::<i64>() as f64 / ONE) / count as f64;
        let shares = tasks.par_iter().zip(split(&mut scores, &tasks));
        let changes = shares.map_init(Vec::new, |sums, (nodes, scores)| {
            update(&incoming, nodes, &flows, base, scores, sums)
        });
        let change: f64 = changes.collect::<Vec<_>>().iter().sum();
        if change * damping <= TOLERANCE * (1.0 - damping) {
            break;
        }
        // Their error shrinks by just the square of `damping` in two rounds, so it can be solved for.
        if round + 2 == EXTRAPOLATION_ROUND {
            earlier.clone_from(&scores);
        } else if round == EXTRAPOLATION_ROUND
            && change > 0.7 * damping * last_change
            && damping <= 0.95
        {
            let square = damping * damping;
            (scores.iter_mut().zip(&earlier))
                .for_each(|(score, old)| *score = (*score - square * old) / (1.0 - square));
        }
        last_change = change;
    }
    Ok(scores)
}

/// Sets the flow along each edge of these nodes, and returns the scores of those that have edges.
fn outflows(scores: &[f64], rates: &[f64], flows: &mut [i64]) -> i64 {
    let mut linked = 0.0;
    for ((flow, score), rate) in flows.iter_mut().zip(scores).zip(rates) {
        *flow = (score * rate * ONE) as i64;
        linked += score * f64::from(*rate > 0.0);
    }
    (linked * ONE) as i64
}

/// Gives `nodes` their next `scores`, and returns by how much those changed. A node's inflow is a
/// difference of two running `sums`, as a loop over each short list would mispredict its end.
fn update(
    incoming: &Adjacency,
    nodes: &Range<u32>,
    flows: &[i64],
    base: f64,
    scores: &mut [f64],
    sums: &mut Vec<i64>,
) -> f64 {
    let offsets = &incoming.neighbors.offsets[nodes.start as usize..=nodes.end as usize];
    let items = offsets[0] as usize..offsets[nodes.len()] as usize;
    let inflows = incoming.neighbors.items[items.clone()]
        .iter()
        .map(|src| flows[*src as usize]);
    let mut sum = 0_i64;
    let add = move |flow| {
        sum = sum.wrapping_add(flow);
        sum
    };
    sums.clear();
    sums.push(0);
    match &incoming.weights {
        None => sums.extend(inflows.map(add)),
        Some(shares) => sums.extend(
            inflows
                .zip(&shares[items])
                .map(|(flow, share)| (flow as f64 * share) as i64)
                .map(add),
        ),
    }
    let sum_at = |offset: u32| sums[(offset - offsets[0]) as usize];
    let change = |(score, ends): (&mut f64, &[u32])| {
        let new = base + sum_at(ends[1]).wrapping_sub(sum_at(ends[0])) as f64 / ONE;
        (new - std::mem::replace(score, new)).abs()
    };
    scores.iter_mut().zip(offsets.windows(2)).map(change).sum()
}

fn split<'a, T>(mut values: &'a mut [T], tasks: &[Range<u32>]) -> Vec<&'a mut [T]> {
    (tasks
        .iter()
        .map_while(|nodes| values.split_off_mut(..nodes.len())))
    .collect()
}
