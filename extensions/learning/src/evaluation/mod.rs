//! Evaluation: a model's scores on the edges of a range and on negatives, and their metrics.

mod accumulator;
mod details;
mod eval_set;
mod external;
mod floors;
mod labels;
mod options;
mod statement;

pub(crate) use eval_set::EvalSet;
pub use external::ExternalEvaluator;
pub(crate) use labels::{LABEL_KIND, ScoredSamples};
pub(crate) use options::{EvaluateOptions, Negatives, Protocol, UnseenNodes};
pub use statement::Evaluation;
