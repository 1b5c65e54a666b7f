//! Why an algorithm gives no result.

/// Why an algorithm gives no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument is unknown or has a bad value.
    #[error(transparent)]
    Options(#[from] tidegraph_core::OptionError),
    /// The caller stopped it.
    #[error(transparent)]
    Cancelled(#[from] tidegraph_core::Cancelled),
    /// The graph cannot be read.
    #[error(transparent)]
    Storage(#[from] tidegraph_storage::Error),
    /// A column cannot be made.
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    /// The caller has refused the memory that it needs.
    #[error("{0}")]
    OutOfMemory(String),
    /// The edges do not suit it.
    #[error("{0}")]
    Invalid(String),
}

/// The result of an algorithm.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn bad_option(name: &str, reason: impl std::fmt::Display) -> Error {
    tidegraph_core::OptionError::invalid(name, reason).into()
}
