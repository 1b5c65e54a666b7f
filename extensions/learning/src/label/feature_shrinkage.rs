//! Shrinks each vector among the features by how little it is shown to say about the label.
//!
//! Positives are often a few dozen. Hundreds of standardised inputs then drown the handful that
//! matter, unless the vector as a whole counts for no more than the evidence allows.

use std::collections::BTreeMap;

use tidegraph_storage::Snapshot;

use super::labelled::LabelledSamples;
use crate::error::Result;
use crate::inputs::Features;
use crate::nn::{add_scaled, dot};
use crate::running_stats::RunningStats;

/// How many positive samples are read, and of how many nodes.
const MAX_SAMPLES: usize = 1 << 14;
const MAX_NODES: usize = 256;

/// Scales each column so that its numbers together vary as much as [`signal_strength`] single inputs do, but
/// at least one, and at most as much as they did.
pub fn shrink_vectors(
    features: &mut Features,
    graph: &Snapshot,
    train: &LabelledSamples,
) -> Result<()> {
    let means = means_of_positives(features, graph, train)?;
    features.shrink(|column| {
        let means = Vec::from_iter(means.iter().map(|mean| &mean[column.clone()]));
        let width = column.len() as f64;
        (width / signal_strength(&means).clamp(1.0, width.max(1.0))).sqrt()
    });
    Ok(())
}

/// For each node that has positive samples, the mean of their standardised features.
fn means_of_positives(
    features: &Features,
    graph: &Snapshot,
    train: &LabelledSamples,
) -> Result<Vec<Vec<f32>>> {
    let positives = (train.samples.iter().zip(&train.labels)).filter(|(_, label)| **label == 1.0);
    let stride = train.positives().div_ceil(MAX_SAMPLES).max(1);
    // By name, as the numbers of nodes depend on how the edges were inserted.
    let mut by_node: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (sample, _) in positives.step_by(stride) {
        let own = by_node.entry(graph.name(sample.src)).or_default();
        own.push(sample.sample_row().edge);
    }
    let stride = by_node.len().div_ceil(MAX_NODES).max(1);
    let means = by_node.values().step_by(stride).map(|edges| {
        let mut mean = vec![0.0; features.width()];
        for row in features.rows(graph, edges)?.chunks(mean.len().max(1)) {
            add_scaled(&mut mean, (edges.len() as f32).recip(), row);
        }
        Ok(mean)
    });
    means.collect()
}

/// A low estimate of the squared distance, in deviations, between the positives and the rest: as
/// many single inputs, each a deviation apart, would tell as much.
///
/// It multiplies only the means of different nodes, so what one node happens to write cancels out.
fn signal_strength(means: &[&[f32]]) -> f64 {
    let (mut products, mut count) = (RunningStats::default(), 0.0_f64);
    for (index, mean) in means.iter().enumerate() {
        for other in &means[..index] {
            products.add(dot(mean, other).into());
            count += 1.0;
        }
    }
    let (mean, deviation) = products.mean_and_deviation();
    match count {
        ..3.0 => 0.0,
        _ => mean - 2.0 * deviation / count.sqrt(),
    }
}
