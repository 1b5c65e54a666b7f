//! Link and label prediction on a snapshot: tasks, the trainer, evaluation and batches, with the
//! models PULSE and EdgeBank. Nothing here needs libtorch.
//!
//! [`train`] gives a [`Model`], which scores, recommends and embeds. [`Evaluation`] measures one
//! model, and [`CrossValidation`] trains and measures many. A score depends only on the model, the
//! two nodes, the time and the edges strictly before that time. A label model also sees the row that
//! it classifies.
//!
//! To add a model, implement [`architecture::Architecture`] and call [`register_model`].

pub mod architecture;
mod batch_builder;
pub mod batches;
mod cross_validation;
pub mod device;
mod edgebank;
pub mod encoder;
mod error;
mod evaluation;
pub mod fingerprint;
mod forest;
pub mod inputs;
pub mod label;
mod link;
mod metrics;
mod model;
pub mod nn;
mod objective;
mod pulse;
mod registry;
mod running_stats;
mod split;
mod train;

pub use cross_validation::{CrossValidation, Periods};
pub use error::{Error, Result, catch_panics};
pub use evaluation::{Evaluation, ExternalEvaluator, FixedNegatives};
pub use link::{Example, ExampleBatch, Link, RankingList, SampleRow, Target};
pub use metrics::{auc, average_precision};
pub use model::{Contribution, Model, Prediction, RecommendOptions, export_stored, metadata_rows};
pub use objective::{Objective, ranking_backward};
pub use registry::{kinds, register_model, set_install_hint, suppress_install_hint};
pub use train::{Statement, Trained, train, train_in};
