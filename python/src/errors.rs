//! Errors as the exceptions of `tidegraph/_errors.py`.

use pyo3::{PyErr, import_exception};
use tidegraph::{Error, ErrorKind};

import_exception!(tidegraph, CancelledError);
import_exception!(tidegraph, DamagedError);
import_exception!(tidegraph, InternalError);
import_exception!(tidegraph, InvalidError);
import_exception!(tidegraph, LockedError);
import_exception!(tidegraph, NotFoundError);
import_exception!(tidegraph, OutOfMemoryError);
import_exception!(tidegraph, ParseError);
import_exception!(tidegraph, StorageError);
import_exception!(tidegraph, UsageError);

pub fn exception(error: Error) -> PyErr {
    // A message may quote data, which must not steer the terminal that shows the traceback.
    let message = tidegraph::cli::escaped_except(&error.to_string(), &['\n']);
    match error.kind() {
        ErrorKind::Syntax => ParseError::new_err(message),
        ErrorKind::Invalid => InvalidError::new_err(message),
        ErrorKind::NotFound => NotFoundError::new_err(message),
        ErrorKind::Locked => LockedError::new_err(message),
        ErrorKind::Io => StorageError::new_err(message),
        ErrorKind::Damaged => DamagedError::new_err(message),
        ErrorKind::Cancelled => CancelledError::new_err(message),
        ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
        _ => InternalError::new_err(message),
    }
}
