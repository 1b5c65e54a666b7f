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
mod label;
pub mod link_model;
mod metrics;
mod model;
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
pub use evaluation::{Evaluation, Exam, Marking};
pub use label::{Labelling, Prediction};
pub use metrics::{auc, average_precision};
pub use model::Model;
pub use registry::kinds;
pub use train::{Trained, train};

/// Sets how many cores this process works with. It has no effect once work has started.
///
/// Tensor work runs one piece on each of rayon's threads, so this sizes rayon's global pool.
pub fn set_threads(threads: usize) {
    // An error only says that the pool has its size already.
    let _ = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global();
}
