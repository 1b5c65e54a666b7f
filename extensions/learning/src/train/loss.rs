//! The weight of each sample of a batch in the loss of each head.

use tidegraph_sampling::{SampleKind, Samples};

use super::config::{LossWeighting, TrainConfig};
use crate::link::{Example, ExampleBatch, Link, Target};

/// Under [`LossWeighting::Samples`], no sample weighs more than this many edges.
const MAX_SAMPLE_WEIGHT: f32 = 4.0;

#[derive(Clone, Copy)]
pub struct Loss {
    weighting: LossWeighting,
    /// For each kind, the kind whose mean it counts in. With a mean of their own, a few fallback
    /// samples would weigh as much as all those that they stand in for.
    counts_as: [SampleKind; SampleKind::ALL.len()],
    has_ranking_head: bool,
    /// Whether the samples of an edge go side by side, as they read the same parts of the indexes.
    groups_by_edge: bool,
}

impl Loss {
    pub fn new(config: &TrainConfig) -> Self {
        let strategy = &config.options.negatives;
        Self {
            weighting: config.options.loss,
            counts_as: SampleKind::ALL.map(|kind| strategy.counts_as(kind, &config.sampler)),
            has_ranking_head: config.has_ranking_head(),
            groups_by_edge: config.kind.shuffles,
        }
    }

    pub fn weighted_examples(&self, samples: &Samples) -> ExampleBatch {
        let group = |kind: SampleKind| self.counts_as[kind as usize] as usize;
        let mut counts = [0u64; SampleKind::ALL.len()];
        for kind in &samples.kind {
            counts[group(*kind)] += 1;
        }
        let in_mean = |kind| 1.0 / counts[group(kind)].max(1) as f32;
        let edge = in_mean(SampleKind::Edge);
        let targets = SampleKind::ALL.map(|kind| {
            let weight = match self.weighting {
                LossWeighting::Kinds => in_mean(kind),
                _ if kind.is_per_timestamp() => in_mean(kind).min(MAX_SAMPLE_WEIGHT * edge),
                LossWeighting::Samples => edge,
            };
            let is_ranked = self.has_ranking_head && kind.keeps_sender_and_time();
            Target {
                label: f32::from(kind.label()),
                weights: [weight, weight * f32::from(is_ranked)],
            }
        });
        let example = |row: usize| Example {
            link: Link::of_sample(samples, row),
            target: targets[samples.kind[row] as usize],
        };
        let mut rows = Vec::from_iter(0..samples.len());
        if self.groups_by_edge {
            rows.sort_by_key(|row| samples.anchor[*row]);
        }
        ExampleBatch {
            since: samples.batch.range.start,
            examples: rows.into_iter().map(example).collect(),
            lists: Vec::new(),
        }
    }
}
