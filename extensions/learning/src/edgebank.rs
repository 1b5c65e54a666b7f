//! EdgeBank (Poursafaei et al., 2022): predicts that a pair which has occurred will occur again.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tidegraph_core::{Monitor, Span, TimeRange};
use tidegraph_storage::{AdjacencyKey, Snapshot};

use crate::architecture::{Architecture, ModelContext, ModelKind, Output, SupportedTasks};
use crate::error::Result;
use crate::link::{Link, cutoff};
use crate::nn::{ParamSpec, Weights};

pub const EDGEBANK: ModelKind = ModelKind {
    tasks: SupportedTasks::Links,
    is_batch_invariant: true,
    has_batch_history_in_dyglib: true,
    ..ModelKind::of::<EdgeBank>("edgebank")
};

struct EdgeBank {
    lead: Option<Span>,
}

#[derive(Serialize, Deserialize)]
struct NoOptions {}

/// Whether the directed pair of `link` occurs in the history that a model with this `lead` sees.
fn is_repeat(graph: &Snapshot, link: Link, lead: Option<Span>) -> bool {
    let pair = graph.timeline(AdjacencyKey::Pair(link.src, link.dst));
    let history = TimeRange::before(cutoff(graph, link.ts, lead));
    pair.first(history).is_some()
}

impl Architecture for EdgeBank {
    type Options = NoOptions;
    type Fitted = ();

    fn fit(_: &NoOptions, _: &ModelContext, _: &Snapshot) -> Result<()> {
        Ok(())
    }

    fn new(_: NoOptions, _: (), context: ModelContext, _: &mut ParamSpec) -> Result<Self> {
        Ok(Self { lead: context.lead })
    }

    fn predict(
        &self,
        _: &Weights,
        graph: &Snapshot,
        links: &[Link],
        _: Output,
        _: &Monitor,
    ) -> Result<Vec<f32>> {
        let logit = |link: &Link| match is_repeat(graph, *link, self.lead) {
            true => f32::INFINITY,
            false => f32::NEG_INFINITY,
        };
        Ok(links.par_iter().with_min_len(4096).map(logit).collect())
    }
}
