//! The loss: how much each sample of a batch counts at each head.

use tidegraph_sampling::{SampleKind, Samples};

use super::Plan;
use crate::link_model::{Example, Examples, Link};
use crate::nn::Target;

/// The sum over kinds of each kind's mean cross-entropy, as in the code of DINS's authors.
#[derive(Clone, Copy)]
pub struct Loss {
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
            counts_as,
            second_head,
        }
    }

    pub fn weigh(&self, samples: &Samples) -> Examples {
        let mut counts = [0u64; SampleKind::ALL.len()];
        for kind in &samples.kind {
            counts[self.counts_as[*kind as usize] as usize] += 1;
        }
        let targets = SampleKind::ALL.map(|kind| {
            let weight = 1.0 / counts[self.counts_as[kind as usize] as usize].max(1) as f32;
            let is_about_who = matches!(kind, SampleKind::Edge | SampleKind::Receiver);
            Target {
                label: f32::from(kind.label()),
                weights: [weight, weight * f32::from(self.second_head && is_about_who)],
            }
        });
        let example = |row: usize| Example {
            link: Link {
                src: samples.src[row],
                dst: samples.dst[row],
                ts: samples.ts[row],
            },
            target: targets[samples.kind[row] as usize],
        };
        Examples {
            since: samples.batch.range.start,
            examples: (0..samples.len()).map(example).collect(),
        }
    }
}
