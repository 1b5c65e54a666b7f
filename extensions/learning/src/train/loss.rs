//! The loss: how much each sample of a batch counts at each head.

use serde::{Deserialize, Serialize};
use tidegraph_sampling::{SampleKind, Samples};

use super::TrainConfig;
use crate::architecture::{Example, ExampleBatch, Link};
use crate::nn::Target;

/// Under [`LossWeighting::Samples`], a loop negative counts as at most this many edges.
const MAX_SELF_LOOP_WEIGHT: f32 = 4.0;

/// The `loss` option: what counts equally in a batch's cross-entropy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LossWeighting {
    /// The loss is the sum of each kind's mean, as in the code of DINS's authors. Where pairs seldom
    /// recur, the few enhancement samples then cancel all the temporal negatives.
    Kinds,
    /// Every sample counts as much as an edge. Loop negatives come once a timestamp, not once an
    /// edge, so they count for more where they are few.
    Samples,
}

/// Weighs the samples of a batch.
#[derive(Clone, Copy)]
pub struct Loss {
    loss_weighting: LossWeighting,
    /// The kind in whose mean each kind counts.
    counts_as: [SampleKind; SampleKind::ALL.len()],
    has_ranking_head: bool,
}

impl Loss {
    pub fn of(config: &TrainConfig) -> Self {
        let mut counts_as = SampleKind::ALL;
        // With a mean of their own, a handful of fill-ins would weigh as much as all the rest.
        let filled = config
            .kinds()
            .into_iter()
            .find(|kind| matches!(kind, SampleKind::Historical | SampleKind::Inductive));
        if let Some(filled) = filled.filter(|_| !config.draws_receivers()) {
            counts_as[SampleKind::Receiver as usize] = filled;
        }
        let has_ranking_head = config.has_ranking_head();
        Self {
            loss_weighting: config.loss_weighting(),
            counts_as,
            has_ranking_head,
        }
    }

    pub fn weighted_examples(&self, samples: &Samples) -> ExampleBatch {
        let mut counts = [0u64; SampleKind::ALL.len()];
        for kind in &samples.kind {
            counts[self.counts_as[*kind as usize] as usize] += 1;
        }
        let in_mean =
            |kind: SampleKind| 1.0 / counts[self.counts_as[kind as usize] as usize].max(1) as f32;
        let edge = in_mean(SampleKind::Edge);
        let targets = SampleKind::ALL.map(|kind| {
            let weight = match (self.loss_weighting, kind) {
                (LossWeighting::Kinds, _) => in_mean(kind),
                (LossWeighting::Samples, SampleKind::Loop) => {
                    in_mean(kind).min(MAX_SELF_LOOP_WEIGHT * edge)
                }
                (LossWeighting::Samples, _) => edge,
            };
            let is_ranked = matches!(kind, SampleKind::Edge | SampleKind::Receiver);
            Target {
                label: f32::from(kind.label()),
                weights: [
                    weight,
                    weight * f32::from(self.has_ranking_head && is_ranked),
                ],
            }
        });
        let example = |row: usize| Example {
            link: Link::new(samples.src[row], samples.dst[row], samples.ts[row]),
            target: targets[samples.kind[row] as usize],
        };
        ExampleBatch {
            since: samples.batch.range.start,
            examples: (0..samples.len()).map(example).collect(),
        }
    }
}
