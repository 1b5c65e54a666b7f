//! What can go wrong in training, scoring and evaluation.

use tidegraph_core::Cancelled;
use tidegraph_storage::{CaughtPanic, catch_panic};

/// A model error. Its message says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The graph could not be read, or the work was cancelled.
    #[error(transparent)]
    Storage(#[from] tidegraph_storage::Error),
    /// An option is unknown or has a bad value.
    #[error(transparent)]
    Options(#[from] tidegraph_core::OptionError),
    /// Negatives could not be drawn.
    #[error(transparent)]
    Sampling(#[from] tidegraph_sampling::Error),
    /// The request cannot be met as it stands.
    #[error("{0}")]
    Invalid(String),
    /// A range lacks positives or negatives of a label.
    #[error("{0}")]
    OneClass(String),
    /// libtorch refused, as it does when a GPU runs out of memory.
    #[error("{0}")]
    Torch(String),
}

/// The result of an operation on a model.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error for a value that `option` cannot take.
    pub(crate) fn option(option: &str, reason: impl std::fmt::Display) -> Self {
        tidegraph_core::OptionError::invalid(option, reason).into()
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        matches!(self, Self::Storage(tidegraph_storage::Error::Cancelled))
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Storage(error.into())
    }
}

/// Runs `work`, and returns as an error what libtorch and a damaged graph report by unwinding.
pub(crate) fn catch_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(work).map_err(|cause| match cause {
        CaughtPanic::Storage(error) => Error::Storage(error),
        CaughtPanic::Panic(text) => {
            Error::Torch(explain(text.as_deref().unwrap_or("no cause was given")))
        }
    })?
}

fn explain(panic: &str) -> String {
    if panic.contains("out of memory") || panic.contains("ALLOC_FAILED") {
        return "the GPU ran out of memory; free it, train with a lower batch_size, neighbors or dim, \
                or work on the CPU by setting CUDA_VISIBLE_DEVICES to nothing".into();
    }
    // What follows the first line, in the text or in its escaped form, is a C++ backtrace.
    let line = panic.lines().flat_map(|line| line.split("\\n")).next();
    let line = line.unwrap_or_default();
    let cause = line.split_once("Torch(\"").map_or(line, |(_, cause)| cause);
    format!("the model could not be computed: {cause}")
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Storage(tidegraph_storage::Error::Cancelled)
    }
}
