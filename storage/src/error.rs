//! Storage errors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use tidegraph_core::Cancelled;

/// A storage error. Its message says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is invalid.
    #[error("{0}")]
    Invalid(String),
    /// Nothing of the wanted kind has this name.
    #[error("there is no {what} named {name}{hint}")]
    NotFound {
        /// The kind of thing, such as "graph".
        what: &'static str,
        /// The name that was asked for.
        name: String,
        /// A suggestion to append to the message.
        hint: String,
    },
    /// The name is taken.
    #[error("a {what} named {name} already exists; drop it or choose another name")]
    Exists {
        /// The kind of thing, such as "graph".
        what: &'static str,
        /// The name that is taken.
        name: String,
    },
    /// Another writer has the database open.
    #[error(
        "the database {} is in use by another writer; close that one, or add --read-only to read beside it",
        .0.display()
    )]
    InUse(PathBuf),
    /// A write to a database that was opened for reading.
    #[error("the database was opened read-only; open it without --read-only to change it")]
    ReadOnly,
    /// A write in a transaction that was begun as read-only.
    #[error("the transaction is read-only; end it, and write outside it or after a plain BEGIN")]
    ReadOnlyTransaction,
    /// A use of a transaction after its commit or rollback.
    #[error("the transaction has ended; begin another")]
    TransactionEnded,
    /// A thread with an open transaction wrote outside it, and would have waited for ever.
    #[error(
        "this thread has a transaction open, which other writes must wait for; write through that transaction, or end it first"
    )]
    WaitsForItself,
    /// The stored edges, models or catalog cannot be read back.
    #[error("the database is damaged ({0}); restore it from a copy")]
    Damaged(String),
    /// A file operation failed.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or directory concerned.
        path: PathBuf,
        /// What the operating system said.
        source: std::io::Error,
    },
    /// RocksDB failed, for example because the disk is full.
    #[error("the database could not be read or written: {0}")]
    Engine(String),
    /// The work was stopped through its [`Monitor`](tidegraph_core::Monitor).
    #[error("cancelled")]
    Cancelled,
}

/// The result of a storage operation.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Names the path in an I/O error: `.map_err(Error::at(path))`.
    pub fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }

    /// Leaves a look-up, which cannot return an error. [`catch_panic`] gives the error back.
    pub(crate) fn unwind(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }

    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

/// The cause of a caught panic.
#[derive(Debug)]
pub enum CaughtPanic {
    /// A look-up found both an index and its stored edges damaged.
    Storage(Error),
    /// Any other panic, with its message if it had one.
    Panic(Option<String>),
}

/// Runs `work`, which may read a [`Snapshot`](crate::Snapshot), and catches its panics.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> std::result::Result<T, CaughtPanic> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<Error>() {
        Ok(error) => CaughtPanic::Storage(*error),
        Err(payload) => {
            let owned = payload.downcast_ref::<String>().map(String::as_str);
            let message = owned.or(payload.downcast_ref().copied());
            CaughtPanic::Panic(message.map(str::to_owned))
        }
    })
}

impl From<rocksdb::Error> for Error {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            rocksdb::ErrorKind::Corruption => Self::Damaged(error.into_string()),
            _ if error.as_ref().contains("No space left on device") => Self::Engine(format!(
                "the disk is full; free some space and try again ({error})"
            )),
            _ if error.as_ref().contains("lock hold by current process") => Self::Engine(
                "this process still has an earlier database at that path open; close it".into(),
            ),
            _ => Self::Engine(error.into_string()),
        }
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}
