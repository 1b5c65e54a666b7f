//! Evaluation: a model's scores on the edges of a range and on negatives, and their metrics.

mod accumulator;
mod candidate_set;
mod details;
mod eval_set;
mod external;
mod floors;
mod labels;
mod link_floors;
mod options;
mod ranks;
mod receivers;
mod statement;
mod test_set;

pub(crate) use eval_set::EvalSet;
pub use external::ExternalEvaluator;
pub(crate) use labels::{LABEL_KIND, ScoredSamples};
pub(crate) use options::{EvaluateOptions, Negatives, UnseenNodes};
pub use receivers::FixedNegatives;
pub use statement::Evaluation;
pub(crate) use test_set::TestSet;
