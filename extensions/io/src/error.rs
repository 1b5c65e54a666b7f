//! What can go wrong in reading and writing files.

use std::fmt::Display;
use std::path::Path;

use tidegraph_core::Cancelled;

/// An error in reading or writing. Its message says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input cannot be used as it stands.
    #[error("{0}")]
    Invalid(String),
    /// A row cannot be read. The message names its location, column and value.
    #[error("{0}")]
    BadRow(String),
    /// The database or the file system refused.
    #[error(transparent)]
    Storage(#[from] tidegraph_storage::Error),
    /// An option is unknown or has a bad value.
    #[error(transparent)]
    Options(#[from] tidegraph_core::OptionError),
    /// A stream that the caller gave could not be written.
    #[error(transparent)]
    Output(#[from] std::io::Error),
    /// The caller's own batches failed.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of reading or writing.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error about one file as a whole.
    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::Invalid(format!("{}: {cause}", path.display()))
    }

    /// Names the path in an I/O error: `.map_err(Error::at(path))`.
    pub fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| tidegraph_storage::Error::at(path)(source).into()
    }

    /// An error about the value of the option `name`.
    pub fn option(name: &str, reason: impl Display) -> Self {
        tidegraph_core::OptionError::invalid(name, reason).into()
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Storage(tidegraph_storage::Error::Cancelled)
    }
}

/// `text` in quotes, short and safe for a terminal.
pub fn quoted(text: &str) -> String {
    const MAX_CHARACTERS: usize = 60;
    let mut shown = String::from("'");
    let mut characters = text.chars();
    for character in characters.by_ref().take(MAX_CHARACTERS) {
        match character.is_control() {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown + characters.next().map_or("'", |_| "...'")
}

/// "1 row" or "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `names`, each in quotes.
pub fn quoted_list(names: &[String]) -> String {
    const MAX_SHOWN: usize = 20;
    let shown = names.iter().take(MAX_SHOWN).map(|name| quoted(name));
    let more = (names.len() > MAX_SHOWN).then(|| "...".into());
    Vec::from_iter(shown.chain(more)).join(", ")
}
