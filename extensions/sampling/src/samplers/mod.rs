//! The samplers, and the strategies that are made of them.
//!
//! A new sampler is a file with a [`Sampler`] and its [`SamplerSpec`], and a line in [`STRATEGIES`].

mod corrupt_endpoint;
mod historical;
mod loops;
mod positives;
mod temporal;

use crate::context::SamplerContext;
use crate::pool::Pools;
use crate::positive_batch::PositiveBatch;
use crate::rng::SamplerRng;
use crate::{SampleKind, SamplerOptions, Samples};
use corrupt_endpoint::{RANDOM, RECEIVER, SENDER};
use historical::{HISTORICAL, INDUCTIVE};
use loops::LOOP;
pub(crate) use positives::EDGE;
use positives::ENHANCEMENT;
use temporal::TEMPORAL;

/// Each strategy's name and samplers. The first is the default.
pub(crate) static STRATEGIES: &[(&str, &[SamplerSpec])] = &[
    ("dins", &[SENDER, RECEIVER, TEMPORAL, LOOP, ENHANCEMENT]),
    // Enhancement is there to balance the temporal negatives, so it goes when they do.
    ("dins-temporal", &[SENDER, RECEIVER, LOOP]),
    ("dins-loop", &[SENDER, RECEIVER, TEMPORAL, ENHANCEMENT]),
    ("dins-sender", &[RECEIVER, TEMPORAL, LOOP, ENHANCEMENT]),
    ("dins-enhancement", &[SENDER, RECEIVER, TEMPORAL, LOOP]),
    ("random", &[RANDOM]),
    ("historical", &[HISTORICAL]),
    ("inductive", &[INDUCTIVE]),
];

/// Makes one kind of sample.
pub(crate) trait Sampler: Send + Sync {
    /// Appends the samples of one batch to `out`, and counts there those that have no valid choice.
    ///
    /// Its use of `rng` must not depend on internal node ids or on the layout of the indexes.
    fn sample(&self, positives: &PositiveBatch, rng: SamplerRng, out: &mut Samples);
}

/// Describes a sampler, and constructs it.
pub(crate) struct SamplerSpec {
    /// Seeds its random stream, so a new name means new samples.
    pub name: &'static str,
    /// What it makes: its main kind, then any fallback. It is run unless `without` names them all.
    pub kinds: &'static [SampleKind],
    /// The most samples that it makes for each edge of a batch.
    pub per_edge: fn(&SamplerOptions) -> usize,
    pub prepare: fn(&SamplerContext, &Pools) -> Box<dyn Sampler>,
}

impl SamplerSpec {
    /// Those of its kinds that `options` do not leave out.
    pub fn wanted(&self, options: &SamplerOptions) -> impl Iterator<Item = SampleKind> {
        let kinds = self.kinds.iter().copied();
        kinds.filter(|kind| !options.without.contains(kind))
    }
}
