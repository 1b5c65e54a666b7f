//! The loss: how much each sample of a batch counts at each head.

use serde::{Deserialize, Serialize};
use tidegraph_sampling::{SampleKind, Samples};

use super::Plan;
use crate::link_model::{Example, Examples, Link};
use crate::nn::Target;

/// Under [`Balance::Samples`], a loop negative counts as at most this many edges.
const MAX_FOR_A_LOOP: f32 = 4.0;

/// The `loss` option: what counts equally in a batch's cross-entropy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Balance {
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
    balance: Balance,
    /// The kind in whose mean each kind counts.
    counts_as: [SampleKind; SampleKind::ALL.len()],
    second_head: bool,
}

impl Loss {
    pub fn of(plan: &Plan) -> Self {
        let mut counts_as = SampleKind::ALL;
        // With a mean of their own, a handful of fill-ins would weigh as much as all the rest.
        let filled = plan
            .kinds()
            .into_iter()
            .find(|kind| matches!(kind, SampleKind::Historical | SampleKind::Inductive));
        if let Some(filled) = filled.filter(|_| !plan.draws_receivers()) {
            counts_as[SampleKind::Receiver as usize] = filled;
        }
        let second_head = plan.has_second_head();
        Self {
            balance: plan.balance(),
            counts_as,
            second_head,
        }
    }

    pub fn weigh(&self, samples: &Samples) -> Examples {
        let mut counts = [0u64; SampleKind::ALL.len()];
        for kind in &samples.kind {
            counts[self.counts_as[*kind as usize] as usize] += 1;
        }
        let in_mean =
            |kind: SampleKind| 1.0 / counts[self.counts_as[kind as usize] as usize].max(1) as f32;
        let edge = in_mean(SampleKind::Edge);
        let targets = SampleKind::ALL.map(|kind| {
            let weight = match (self.balance, kind) {
                (Balance::Kinds, _) => in_mean(kind),
                (Balance::Samples, SampleKind::Loop) => in_mean(kind).min(MAX_FOR_A_LOOP * edge),
                (Balance::Samples, _) => edge,
            };
            let is_about_who = matches!(kind, SampleKind::Edge | SampleKind::Receiver);
            Target {
                label: f32::from(kind.label()),
                weights: [weight, weight * f32::from(self.second_head && is_about_who)],
            }
        });
        let example = |row: usize| Example {
            link: Link::new(samples.src[row], samples.dst[row], samples.ts[row]),
            target: targets[samples.kind[row] as usize],
        };
        Examples {
            since: samples.batch.range.start,
            examples: (0..samples.len()).map(example).collect(),
        }
    }
}
