//! Link and label prediction on a snapshot: models, their one trainer, and their evaluation.
//!
//! [`train`] gives a [`Model`], which scores, recommends and embeds. [`Evaluation`] measures one,
//! and [`CrossValidation`] trains and measures many. A score depends on the model, the two nodes,
//! the time and the edges strictly before that time, and on nothing else. A label model also sees
//! the row that it classifies.

mod cross_validation;
mod dense;
mod description;
mod edgebank;
pub mod encoder;
mod error;
mod evaluation;
mod fingerprint;
mod label;
pub mod link_model;
mod metrics;
mod model;
mod moments;
pub mod networks;
pub mod nn;
mod pulse;
mod recommend;
mod registry;
mod split;
mod table;
mod train;

pub use cross_validation::{CrossValidation, Periods};
pub use description::facts;
pub use error::{Error, Result};
pub use evaluation::{Evaluation, ExternalEvalSet, ExternalEvaluator};
pub use label::{LabelConfig, Prediction};
pub use metrics::{auc, average_precision};
pub use model::Model;
pub use registry::kinds;
pub use train::{Trained, train};
