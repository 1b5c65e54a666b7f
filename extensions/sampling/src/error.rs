//! Errors in setting up a sampler. Sampling itself cannot fail.

/// A sampling error. Its message says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is invalid.
    #[error("{0}")]
    Invalid(String),
    /// The range holds no edge.
    #[error("{0}")]
    EmptyRange(String),
    /// An option has a bad value.
    #[error(transparent)]
    Options(#[from] tidegraph_core::OptionError),
}

/// The result of setting up a sampling.
pub type Result<T> = std::result::Result<T, Error>;
