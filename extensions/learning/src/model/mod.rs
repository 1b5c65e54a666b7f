//! A trained model: its stored form, and the scores, recommendations and predictions that it gives.

mod attribution;
mod binding;
mod candidates;
mod explain;
mod metadata;
mod predict;
mod recommend;
mod trained;

pub use explain::Contribution;
pub use metadata::metadata_rows;
pub(crate) use metadata::{FORMAT, LINK_FORMAT, ModelMetadata, TrainingSummary, as_written};
pub use predict::Prediction;
pub use recommend::RecommendOptions;
pub use trained::{Model, export_stored};
