//! Link and label prediction on a snapshot: models, their one trainer, and their evaluation.
//!
//! [`train`] gives a [`Model`], which scores, recommends and embeds. [`Evaluation`] measures one,
//! and [`CrossValidation`] trains and measures many. A score depends on the model, the two nodes,
//! the time and the edges strictly before that time, and on nothing else. A label model also sees
//! the row that it classifies.

pub mod architecture;
mod batch_builder;
mod cpu_linear;
mod cross_validation;
mod edgebank;
pub mod encoder;
mod error;
mod evaluation;
mod fingerprint;
mod label;
mod metadata;
mod metrics;
mod model;
pub mod networks;
pub mod nn;
mod pulse;
mod recommend;
mod registry;
mod running_stats;
mod split;
mod train;

pub use cross_validation::{CrossValidation, Periods};
pub use error::{Error, Result};
pub use evaluation::{Evaluation, ExternalEvalSet, ExternalEvaluator};
pub use label::{LabelConfig, Prediction};
pub use metadata::metadata_rows;
pub use metrics::{auc, average_precision};
pub use model::Model;
pub use registry::kinds;
pub use train::{Trained, train};
