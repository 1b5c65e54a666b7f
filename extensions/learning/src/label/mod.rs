//! Node labels: which rows are samples, what their labels are, and what a model may read of them.
//!
//! A sample goes through the trainer and the models as a [`Link`](crate::architecture::Link) that
//! names its own row. So a label model is a link model with another head.

mod activity;
mod feature_shrinkage;
mod inputs;
mod positive_events;
mod predict;
mod samples;
mod task;

use serde::{Deserialize, Serialize};
use tidegraph_storage::Snapshot;

pub(crate) use inputs::LabelInputs;
pub(crate) use positive_events::LabelledSamples;
pub use predict::Prediction;
pub(crate) use samples::{Sample, default_features};
pub(crate) use task::{LabelOptions, LabelTask, LabelWindow, refuse_link_options};

use crate::Result;
use crate::architecture::Link;

/// All that sets a label model apart from a link model. It is stored with the model.
#[derive(Debug, Serialize, Deserialize)]
pub struct LabelConfig {
    pub(crate) task: LabelTask,
    pub(crate) inputs: LabelInputs,
    /// Added to a logit, it undoes undersampling and the weight of positives.
    pub(crate) offset: f32,
}

impl LabelConfig {
    /// A row of inputs for each of `samples`, row after row.
    pub(crate) fn read(&self, graph: &Snapshot, samples: &[Link]) -> Result<Vec<f32>> {
        self.inputs.read(&self.task, graph, samples)
    }

    /// Refuses a graph that lacks what the model reads.
    pub(crate) fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.task.check_graph(graph)?;
        self.inputs.check_graph(&self.task, graph)
    }
}
