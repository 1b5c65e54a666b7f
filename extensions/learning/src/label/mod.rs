//! The tasks of `PREDICT` and `label`: what the samples are, what their labels are, and what a model
//! may read about them.
//!
//! A sample goes through the trainer and the models as a [`Link`](crate::Link). An edge's link names
//! its row, and a node at a time is a loop. So a label model is a link model with a different head.

mod activity;
mod calibration;
mod edge_list;
mod expression;
mod feature_shrinkage;
mod input_groups;
mod inputs;
mod labelled;
mod labels;
mod latest;
mod measures;
mod options;
mod positive_events;
mod samples;
mod scaled_summary;
mod schedule;
pub(crate) mod summary;
mod target;
mod task;

pub(crate) use activity::{Activity, read_activity};
pub(crate) use calibration::{Calibration, LabelScale, OutputMap, mean_loss};
pub(crate) use edge_list::EdgeList;
pub use expression::{Catalog, Each, Expression, ModelRecord, NoCatalog, PredictClause, Term};
pub(crate) use input_groups::{InputGroup, InputValue};
pub use inputs::{LabelConfig, LabelInputs};
pub(crate) use labelled::LabelledSamples;
pub(crate) use options::{LabelOptions, refuse_link_options};
pub use samples::Sample;
pub(crate) use samples::default_features;
pub use target::Estimate;
pub(crate) use target::{LabelEncoder, TargetType};
pub use task::LabelTask;
pub(crate) use task::{LabelWindow, TaskKind};
