//! Node labels: which rows are samples, what their labels are, and what a model may read about them.
//!
//! A sample goes through the trainer and the models as a [`Link`](crate::Link) that names its row. So
//! a label model is a link model with a different head.

mod activity;
mod feature_shrinkage;
mod inputs;
mod labelled;
mod positive_events;
mod samples;
mod task;

pub(crate) use activity::{Activity, read_activity};
pub use inputs::{LabelConfig, LabelInputs};
pub(crate) use labelled::LabelledSamples;
pub use samples::Sample;
pub(crate) use samples::default_features;
pub use task::LabelTask;
pub(crate) use task::{LabelOptions, LabelWindow, refuse_link_options};
