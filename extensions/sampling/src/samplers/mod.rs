//! The samplers, and the strategies that are made of them.
//!
//! A new sampler is a file with a [`Sampler`] and its [`Recipe`], and a line in [`STRATEGIES`].

mod ends;
mod loops;
mod past;
mod positives;
mod temporal;

use crate::anchors::Anchors;
use crate::draws::Draws;
use crate::frame::Frame;
use crate::pool::Pools;
use crate::{SampleKind, SamplerOptions, Samples};
use ends::{RANDOM, RECEIVER, SENDER};
use loops::LOOP;
use past::{HISTORICAL, INDUCTIVE};
pub(crate) use positives::EDGE;
use positives::ENHANCEMENT;
use temporal::TEMPORAL;

/// Each strategy's name and samplers. The first is the default.
pub(crate) static STRATEGIES: &[(&str, &[Recipe])] = &[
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

/// Makes one sort of sample.
pub(crate) trait Sampler: Send + Sync {
    /// Appends the samples of one batch to `out`, and counts there those that have no valid choice.
    ///
    /// What it takes from `draws` must not depend on node numbers or on the layout of the indexes.
    fn sample(&self, anchors: &Anchors, draws: Draws, out: &mut Samples);
}

/// What is known of a sampler before it is set up.
pub(crate) struct Recipe {
    /// Seeds its random stream, so a new name means new samples.
    pub name: &'static str,
    /// What it makes. It is run unless `without` names them all.
    pub kinds: &'static [SampleKind],
    /// The most samples that it makes for each edge of a batch.
    pub per_edge: fn(&SamplerOptions) -> usize,
    pub prepare: fn(&Frame, &Pools) -> Box<dyn Sampler>,
}

impl Recipe {
    /// Those of its kinds that `options` do not leave out.
    pub fn wanted(&self, options: &SamplerOptions) -> impl Iterator<Item = SampleKind> {
        let kinds = self.kinds.iter().copied();
        kinds.filter(|kind| !options.without.contains(kind))
    }
}
