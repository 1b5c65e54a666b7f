//! Samples that are edges: those of the batch, and the later ones of its pairs.

use super::{Sampler, SamplerSpec};
use crate::positive_batch::PositiveBatch;
use crate::rng::SamplerRng;
use crate::samples::Sample;
use crate::{NO_ANCHOR, SampleKind, Samples};

pub(crate) const EDGE: SamplerSpec = SamplerSpec {
    name: "edge",
    kinds: &[SampleKind::Edge],
    per_edge: |_| 1,
    prepare: |_, _| Box::new(EdgeSampler),
};

pub(super) const ENHANCEMENT: SamplerSpec = SamplerSpec {
    name: "enhancement",
    kinds: &[SampleKind::Enhancement],
    per_edge: |_| 1,
    prepare: |_, _| Box::new(EnhancementSampler),
};

struct EdgeSampler;

impl Sampler for EdgeSampler {
    fn sample(&self, positives: &PositiveBatch, _: SamplerRng, out: &mut Samples) {
        out.extend(SampleKind::Edge, positives.samples());
    }
}

struct EnhancementSampler;

impl Sampler for EnhancementSampler {
    fn sample(&self, positives: &PositiveBatch, _: SamplerRng, out: &mut Samples) {
        let (graph, scope) = (&positives.context.graph, &positives.context.scope);
        let limit = positives.context.options.batch_size;
        let (batch, among) = (positives.batch.range, scope.nodes.as_ref());
        let later = graph.recurrences(batch, among, scope.range.end, limit);
        let samples = later.iter().map(|edge| Sample::of(edge, NO_ANCHOR));
        out.extend(SampleKind::Enhancement, samples);
    }
}
