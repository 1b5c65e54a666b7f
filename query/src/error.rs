//! The one error that statements give, whichever layer it arose in.

use std::fmt;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::Location;
use tidegraph_core::Cancelled;
use tidegraph_storage::{CaughtPanic, Error as StorageError, catch_panic};

/// What kind of thing went wrong, for programs that react to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not a statement.
    Syntax,
    /// The statement, its options or its data are wrong.
    Invalid,
    /// No graph, model or table has the name.
    NotFound,
    /// The database is in use by another writer, or was opened for reading.
    Locked,
    /// The operating system refused a read or a write of the database.
    Io,
    /// The database is damaged.
    Damaged,
    /// The statement was stopped through its monitor.
    Cancelled,
    /// The statement needs more memory than its limit allows.
    OutOfMemory,
    /// A fault in Tidegraph.
    Internal,
}

/// A failed statement. It prints as a message, and then the offending text where that is known.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    io_kind: Option<std::io::ErrorKind>,
    pub(crate) location: Option<ErrorLocation>,
    pub(crate) excerpt: Option<String>,
}

/// How to find the offending text in a statement.
#[derive(Debug, Clone)]
pub(crate) enum ErrorLocation {
    At(Location),
    Name(String),
    Option(String),
}

/// The result of a statement.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self {
            kind,
            message: message.to_string(),
            io_kind: None,
            location: None,
            excerpt: None,
        }
    }

    #[doc(hidden)]
    pub fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn syntax(message: impl ToString, at: Location) -> Self {
        Self::new(ErrorKind::Syntax, message).at(at)
    }

    pub(crate) fn at(self, location: Location) -> Self {
        self.with_location((location.line > 0).then_some(ErrorLocation::At(location)))
    }

    #[doc(hidden)]
    pub fn about(self, name: &str) -> Self {
        self.with_location(Some(ErrorLocation::Name(name.to_owned())))
    }

    /// This error from the query of the view `name`. That text is not in the statement, so the
    /// fault is shown at the view's name.
    pub(crate) fn in_view(self, name: &str) -> Self {
        const PREFIX: &str = "in the view ";
        let message = match self.kind == ErrorKind::Cancelled || self.message.starts_with(PREFIX) {
            true => self.message,
            false => format!("{PREFIX}{name}, {}", self.message),
        };
        Self::new(self.kind, message).about(name)
    }

    fn with_location(mut self, location: Option<ErrorLocation>) -> Self {
        self.location = self.location.or(location);
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The operating system's reason, if it refused to read or write a file.
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        self.io_kind
    }

    /// The message, without the offending text.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// Runs `work`, and turns unwinding into an error so that one statement cannot end its host.
pub fn catch_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(work).map_err(|cause| match cause {
        CaughtPanic::Storage(error) => error.into(),
        CaughtPanic::Panic(text) => {
            let cause = text.as_deref().unwrap_or("panic");
            Error::new(ErrorKind::Internal, format!("internal error: {cause}"))
        }
    })?
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.excerpt {
            Some(excerpt) => write!(f, "\n{excerpt}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        let kind = match &error {
            StorageError::NotFound { name, .. } => {
                return Self::new(ErrorKind::NotFound, &error).about(name);
            }
            StorageError::Exists { name, .. } => return Self::invalid(&error).about(name),
            StorageError::Invalid(_) | StorageError::TransactionEnded => ErrorKind::Invalid,
            StorageError::InUse(_)
            | StorageError::ReadOnly
            | StorageError::ReadOnlyTransaction
            | StorageError::WaitsForItself => ErrorKind::Locked,
            StorageError::Damaged(_) => ErrorKind::Damaged,
            StorageError::Io { source, .. } => {
                let io_kind = Some(source.kind());
                return Self {
                    io_kind,
                    ..Self::new(ErrorKind::Io, &error)
                };
            }
            StorageError::Engine(_) => ErrorKind::Io,
            StorageError::Cancelled => ErrorKind::Cancelled,
        };
        Self::new(kind, error)
    }
}

impl From<tidegraph_core::OptionError> for Error {
    fn from(error: tidegraph_core::OptionError) -> Self {
        Self::invalid(&error).with_location(error.option.map(ErrorLocation::Option))
    }
}

impl From<tidegraph_sampling::Error> for Error {
    fn from(error: tidegraph_sampling::Error) -> Self {
        match error {
            tidegraph_sampling::Error::Options(error) => error.into(),
            other => Self::invalid(other),
        }
    }
}

impl From<tidegraph_io::Error> for Error {
    fn from(error: tidegraph_io::Error) -> Self {
        match error {
            tidegraph_io::Error::Storage(error) => error.into(),
            tidegraph_io::Error::Options(error) => error.into(),
            tidegraph_io::Error::External(error) => {
                error.downcast().map_or_else(Self::invalid, |ours| *ours)
            }
            other => Self::invalid(other),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::invalid(error)
    }
}

impl From<ParserError> for Error {
    /// sqlparser ends its messages with the location: " at Line: 1, Column: 8".
    fn from(error: ParserError) -> Self {
        let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
            return Self::new(ErrorKind::Syntax, "the statement is nested too deeply");
        };
        let split = text.rsplit_once(" at Line: ").and_then(|(message, at)| {
            let (line, column) = at.split_once(", Column: ")?;
            Some((
                message,
                Location::new(line.parse().ok()?, column.parse().ok()?),
            ))
        });
        let (message, location) = split.unwrap_or((&text, Location::empty()));
        let message = message.replacen("Expected: ", "expected ", 1);
        let message = message.replacen("found: EOF", "found the end of the statement", 1);
        Self::syntax(message.replacen("found: ", "found ", 1), location)
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
            error.source()
        });
        if let Some(ours) = causes
            .filter_map(|cause| cause.downcast_ref::<Self>())
            .next()
        {
            return ours.clone();
        }
        let span = error.diagnostic().and_then(|diagnostic| diagnostic.span);
        let start = span.map(|span| Location::new(span.start.line, span.start.column));
        let first = error.iter().next().unwrap_or(&error).find_root();
        if let DataFusionError::ResourcesExhausted(cause) = first {
            return Self::new(ErrorKind::OutOfMemory, cause);
        }
        let message = first.message();
        // This one goes on with a dump of the whole subquery.
        let message = match message.starts_with("Physical plan does not support logical expression")
        {
            true => {
                "a subquery stands where it is not supported, or uses a column of the outer query there; \
                     check the names of its columns, or use a join"
            }
            false => message.trim_end(),
        };
        Self::invalid(message).at(start.unwrap_or(Location::empty()))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        StorageError::Cancelled.into()
    }
}

impl From<tidegraph_core::TimeError> for Error {
    fn from(error: tidegraph_core::TimeError) -> Self {
        Self::invalid(error)
    }
}

impl From<tidegraph_learning::Error> for Error {
    fn from(error: tidegraph_learning::Error) -> Self {
        use tidegraph_learning::Error::{Internal, Options, OutOfMemory, Sampling, Storage};
        match error {
            Storage(error) => error.into(),
            Options(error) => error.into(),
            Sampling(error) => error.into(),
            OutOfMemory(_) => Self::new(ErrorKind::OutOfMemory, error),
            Internal(_) => Self::new(ErrorKind::Internal, error),
            other => Self::invalid(other),
        }
    }
}

impl From<tidegraph_algorithms::Error> for Error {
    fn from(error: tidegraph_algorithms::Error) -> Self {
        use tidegraph_algorithms::Error::{Cancelled, Options, OutOfMemory, Storage};
        match error {
            Storage(error) => error.into(),
            Options(error) => error.into(),
            Cancelled(error) => error.into(),
            OutOfMemory(_) => Self::new(ErrorKind::OutOfMemory, error),
            other => Self::invalid(other),
        }
    }
}

impl From<tidegraph_charts::Error> for Error {
    fn from(error: tidegraph_charts::Error) -> Self {
        match error {
            tidegraph_charts::Error::Options(error) => error.into(),
            other => Self::invalid(other),
        }
    }
}
