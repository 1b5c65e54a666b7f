//! What can go wrong in making a batch.

/// An error whose message says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The graph cannot be read, or holds what a model cannot take.
    #[error(transparent)]
    Storage(#[from] tidegraph_storage::Error),
    /// An option has a bad value.
    #[error(transparent)]
    Options(#[from] tidegraph_core::OptionError),
}

/// The result of making a batch.
pub type Result<T> = std::result::Result<T, Error>;
