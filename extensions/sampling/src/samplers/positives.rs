//! Samples that are edges: those of the batch, and the later ones of its pairs.

use super::{Recipe, Sampler};
use crate::anchors::Anchors;
use crate::draws::Draws;
use crate::frame::Frame;
use crate::samples::Sample;
use crate::{NO_ANCHOR, SampleKind, Samples};

pub(crate) const EDGE: Recipe = Recipe {
    name: "edge",
    kinds: &[SampleKind::Edge],
    per_edge: |_| 1,
    prepare: |_, _| Box::new(OwnEdges),
};

pub(super) const ENHANCEMENT: Recipe = Recipe {
    name: "enhancement",
    kinds: &[SampleKind::Enhancement],
    per_edge: |_| 1,
    prepare: |_, _| Box::new(Enhancement),
};

struct OwnEdges;

impl Sampler for OwnEdges {
    fn sample(&self, anchors: &Anchors, _: Draws, out: &mut Samples) {
        out.extend(SampleKind::Edge, anchors.samples());
    }
}

struct Enhancement;

impl Sampler for Enhancement {
    fn sample(&self, anchors: &Anchors, _: Draws, out: &mut Samples) {
        let Frame {
            graph,
            scope,
            options,
            ..
        } = anchors.frame;
        let (batch, among) = (anchors.batch.range, scope.nodes.as_ref());
        let later = graph.recurrences(batch, among, scope.range.end, options.batch_size);
        let samples = later.iter().map(|edge| Sample {
            src: edge.src,
            dst: edge.dst,
            ts: edge.ts,
            anchor: NO_ANCHOR,
        });
        out.extend(SampleKind::Enhancement, samples);
    }
}
