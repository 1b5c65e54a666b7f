//! Gathers node histories and edge features, for built-in models and for users' batches alike.

mod features;
mod history;

pub(crate) use features::MAX_DEVIATIONS;
pub use features::{FeatureTable, Features};
pub use history::{Histories, History};
