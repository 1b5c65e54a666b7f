//! The errors of training, scoring and evaluation.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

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
    /// The request is not valid.
    #[error("{0}")]
    Invalid(String),
    /// A range has no positive or no negative samples of a label.
    #[error("{0}")]
    OneClass(String),
    /// A device has too little memory for the model.
    #[error("{0}")]
    OutOfMemory(String),
    /// A bug: model code panicked with this message.
    #[error("internal error: {0}")]
    Internal(String),
}

/// The result of an operation on a model.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error for a value that `option` cannot take.
    pub fn option(option: &str, reason: impl std::fmt::Display) -> Self {
        tidegraph_core::OptionError::invalid(option, reason).into()
    }

    pub(crate) fn bad_description(error: serde_json::Error) -> Self {
        Self::Invalid(format!("the model's description is not valid: {error}"))
    }

    pub(crate) fn bad_weights(error: safetensors::SafeTensorError) -> Self {
        Self::Invalid(format!("the model's weights are not valid: {error}"))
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

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Storage(tidegraph_storage::Error::Cancelled)
    }
}

/// Runs `work`, and turns unwinding into an error.
///
/// Code that cannot return a result, such as a look-up in a damaged graph or a tensor operation, may
/// unwind with an error as its payload. Any other panic is [`Error::Internal`].
pub fn catch_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let own_error = |payload: Box<dyn std::any::Any + Send>| match payload.downcast::<Error>() {
        Ok(error) => Err(*error),
        Err(other) => resume_unwind(other),
    };
    let outcome = catch_panic(|| catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(own_error));
    outcome.map_err(|cause| match cause {
        CaughtPanic::Storage(error) => Error::Storage(error),
        CaughtPanic::Panic(text) => Error::Internal(text.unwrap_or_else(|| "panic".into())),
    })?
}
