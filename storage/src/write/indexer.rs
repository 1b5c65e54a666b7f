//! Builds and writes a segment's index on a thread of its own.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::Duration;

use tidegraph_core::Monitor;

use crate::Result;
use crate::index::{IndexFile, IndexSections};

/// How long a dropped indexer waits for its thread, which after that removes its own file.
const MAX_DROP_WAIT: Duration = Duration::from_millis(200);

pub(crate) struct Indexer {
    thread: Option<JoinHandle<Result<()>>>,
    /// Disconnects when the thread ends.
    ended: Receiver<()>,
    /// Cancelled when the file is no longer wanted.
    stop: Monitor,
}

impl Indexer {
    pub fn start(
        path: PathBuf,
        stamp: u64,
        build: impl FnOnce() -> Result<IndexSections> + Send + 'static,
    ) -> Self {
        let (stop, (running, ended)) = (Monitor::default(), mpsc::channel::<()>());
        let monitor = stop.clone();
        let thread = Some(std::thread::spawn(move || {
            let (_running, sections) = (running, build()?);
            monitor.check()?;
            IndexFile::write(&path, stamp, &sections)?;
            monitor.check().or_else(|_| crate::disk::remove(&path))
        }));
        Self {
            thread,
            ended,
            stop,
        }
    }

    /// Waits until the file is complete.
    pub fn finish(mut self, monitor: &Monitor) -> Result<()> {
        while self.ended.recv_timeout(Monitor::POLL_INTERVAL)
            == Err(mpsc::RecvTimeoutError::Timeout)
        {
            monitor.check()?;
        }
        let outcome = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Indexer {
    fn drop(&mut self) {
        self.stop.cancel();
        let _ = self.ended.recv_timeout(MAX_DROP_WAIT);
    }
}
