//! How long-running work reports to its caller, and how the caller stops it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// The work was stopped through its [`Monitor`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

/// How far a task has come.
#[derive(Debug, Clone, Copy)]
pub struct Progress<'a> {
    /// What is being done, such as "epoch 3".
    pub task: &'a str,
    /// Units of work finished.
    pub done: u64,
    /// Units of work in all, where that is known.
    pub total: Option<u64>,
}

/// Something that running work wants its caller to know.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A fact that is not part of the result, such as a count of skipped rows.
    Notice(&'a str),
    /// A task advanced.
    Progress(Progress<'a>),
}

type Listener = dyn Fn(Event<'_>) + Send + Sync;

/// A listener for [`Event`]s and a cancel flag. Clones share both; the default listens to nothing.
#[derive(Clone, Default)]
pub struct Monitor {
    listener: Option<Arc<Listener>>,
    cancelled: Arc<AtomicBool>,
}

impl Monitor {
    /// How long work that waits for something may go without a [`check`](Self::check).
    pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

    /// A monitor that passes every event to `listener`, on whichever thread it arises.
    pub fn new(listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self {
            listener: Some(Arc::new(listener)),
            cancelled: Arc::default(),
        }
    }

    /// Reports a notice.
    pub fn notice(&self, text: impl AsRef<str>) {
        self.emit(Event::Notice(text.as_ref()));
    }

    /// Reports progress.
    pub fn progress(&self, task: &str, done: u64, total: Option<u64>) {
        self.emit(Event::Progress(Progress { task, done, total }));
    }

    /// Asks the work to stop.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Clears the cancel flag, so that the monitor can watch new work.
    pub fn reset(&self) {
        self.cancelled.store(false, Ordering::Relaxed);
    }

    /// Fails with [`Cancelled`] once [`cancel`](Self::cancel) has been called.
    pub fn check(&self) -> Result<(), Cancelled> {
        match self.cancelled.load(Ordering::Relaxed) {
            true => Err(Cancelled),
            false => Ok(()),
        }
    }

    fn emit(&self, event: Event<'_>) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }
}

impl std::fmt::Debug for Monitor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Monitor").finish_non_exhaustive()
    }
}
