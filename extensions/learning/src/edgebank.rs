//! EdgeBank (Poursafaei et al., 2022): a pair that has occurred will occur again.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tch::Device;
use tidegraph_core::{Monitor, TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, Snapshot};

use crate::Result;
use crate::architecture::{
    Architecture, Batches, Defaults, Link, ModelContext, ModelKind, Output, Steps,
};
use crate::nn::{ParamSpec, Weights};

pub const EDGEBANK: ModelKind = ModelKind::of::<EdgeBank>(
    "edgebank",
    Defaults {
        epochs: 1,
        patience: 1,
        learning_rate: 1.0,
    },
);

struct EdgeBank(ModelContext);

#[derive(Serialize, Deserialize)]
struct NoOptions {}

/// Whether the directed pair of `link` occurs before `cutoff`.
pub fn is_repeat(graph: &Snapshot, link: Link, cutoff: Timestamp) -> bool {
    let pair = graph.timeline(AdjacencyKey::Pair(link.src, link.dst));
    pair.first(TimeRange::before(cutoff)).is_some()
}

impl Architecture for EdgeBank {
    type Options = NoOptions;
    type Fitted = ();

    fn fit(_: &NoOptions, _: &ModelContext, _: &Snapshot) -> Result<()> {
        Ok(())
    }

    fn new(_: NoOptions, _: (), context: ModelContext, _: &mut ParamSpec) -> Result<Self> {
        Ok(Self(context))
    }

    fn epoch<'a>(&'a self, _: &'a Snapshot, _: Batches<'a>, _: Device) -> Steps<'a> {
        Box::new(std::iter::empty())
    }

    fn predict(
        &self,
        _: &Weights,
        graph: &Snapshot,
        links: &[Link],
        _: Output,
        _: &Monitor,
    ) -> Result<Vec<f32>> {
        let logit = |link: &Link| match is_repeat(graph, *link, self.0.cutoff(graph, link.ts)) {
            true => f32::INFINITY,
            false => f32::NEG_INFINITY,
        };
        Ok(links.par_iter().with_min_len(4096).map(logit).collect())
    }
}
