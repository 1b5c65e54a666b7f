//! Builds and writes a segment's index on a thread of its own.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use tidegraph_core::Monitor;

use crate::Result;
use crate::index::{IndexFile, IndexSections};

/// How long a cancelled wait may go on.
const CANCEL_POLL: Duration = Duration::from_millis(50);
/// How long a dropped indexer waits for its thread, which after that removes its own file.
const MAX_DROP_WAIT: Duration = Duration::from_millis(200);

pub(crate) struct Indexer {
    thread: Option<JoinHandle<Result<()>>>,
    /// Disconnects when the thread ends.
    ended: Receiver<()>,
    /// Dropped when the file is no longer wanted.
    wanted: Option<Arc<()>>,
}

impl Indexer {
    pub fn start(
        path: PathBuf,
        stamp: u64,
        build: impl FnOnce() -> Result<IndexSections> + Send + 'static,
    ) -> Self {
        let (wanted, (running, ended)) = (Arc::new(()), mpsc::channel::<()>());
        let token = Arc::downgrade(&wanted);
        let thread = std::thread::spawn(move || {
            let (_running, is_wanted) = (running, || Weak::strong_count(&token) > 0);
            let parts = build()?;
            if is_wanted() {
                IndexFile::write(&path, stamp, &parts)?;
            }
            match is_wanted() {
                true => Ok(()),
                false => crate::disk::remove(&path),
            }
        });
        Self {
            thread: Some(thread),
            ended,
            wanted: Some(wanted),
        }
    }

    /// Waits until the file is complete.
    pub fn finish(mut self, monitor: &Monitor) -> Result<()> {
        while self.ended.recv_timeout(CANCEL_POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
            monitor.check()?;
        }
        let outcome = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Indexer {
    fn drop(&mut self) {
        self.wanted = None;
        let _ = self.ended.recv_timeout(MAX_DROP_WAIT);
    }
}
