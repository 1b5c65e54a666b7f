//! Node labels: which rows are samples, what their labels are, and what a model may read of them.
//!
//! A sample goes through the trainer and the models as a [`Link`](crate::link_model::Link) that
//! names its own row. So a label model is a link model with another head.

mod activity;
mod answers;
mod damping;
mod inputs;
mod samples;
mod task;
mod truths;

use serde::{Deserialize, Serialize};
use tidegraph_storage::Snapshot;

pub use answers::Prediction;
pub(crate) use inputs::Inputs;
pub(crate) use samples::{Sample, default_features};
pub(crate) use task::{LabelOptions, Reach, Task, refuse_link_options};
pub(crate) use truths::Labelled;

use crate::Result;
use crate::link_model::Link;

/// All that sets a label model apart from a link model. It is stored with the model.
#[derive(Debug, Serialize, Deserialize)]
pub struct LabelConfig {
    pub(crate) task: Task,
    pub(crate) inputs: Inputs,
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
