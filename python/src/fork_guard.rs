//! Keeps a forked process away from threads and files that are its parent's.
//!
//! A fork copies no thread, so a child that waited for a thread pool would wait for ever. And if it
//! closed its copy of a database, it would release its parent's lock.

use std::ops::Deref;
use std::sync::OnceLock;

use pyo3::prelude::*;

use crate::errors::UsageError;

/// The process in which threads were started.
static OWNER: OnceLock<u32> = OnceLock::new();

pub fn is_forked() -> bool {
    OWNER.get().is_some_and(|id| *id != std::process::id())
}

/// Comes before any work that needs threads.
pub fn claim() -> PyResult<()> {
    OWNER.get_or_init(std::process::id);
    match is_forked() {
        false => Ok(()),
        true => Err(UsageError::new_err(
            "this process was forked from one that had used Tidegraph; start it with \
             multiprocessing.get_context('spawn'), and connect inside it",
        )),
    }
}

/// A field of a Python object that may own threads or a database.
pub struct ForkGuard<T: Send>(Option<T>);

impl<T: Send> ForkGuard<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> Deref for ForkGuard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only drop takes the value")
    }
}

impl<T: Send> Drop for ForkGuard<T> {
    fn drop(&mut self) {
        let value = self.0.take();
        match is_forked() {
            true => std::mem::forget(value),
            // Its threads may need the GIL to let go of a data frame before they can end.
            false => Python::attach(|py| py.detach(|| drop(value))),
        }
    }
}
