//! The lock that lets one transaction write at a time. Its guard may move between threads.

use std::sync::Arc;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tidegraph_core::Monitor;

use crate::{Error, Result};

/// How long a thread waits for a lock that it was the last to use. That is a deadlock, unless the
/// transaction has been handed to another thread.
const MAX_WAIT_FOR_SELF: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct WriteLock {
    /// While it is held, the thread that last used it.
    user: Mutex<Option<ThreadId>>,
    released: Condvar,
}

pub(crate) struct WriteGuard(Arc<WriteLock>);

impl WriteLock {
    /// Waits for the lock, unless `monitor` is cancelled first.
    pub fn acquire(self: &Arc<Self>, monitor: &Monitor) -> Result<WriteGuard> {
        let (this_thread, started) = (std::thread::current().id(), Instant::now());
        let mut user = self.user.lock();
        while let Some(thread) = *user {
            monitor.check()?;
            if thread == this_thread && started.elapsed() > MAX_WAIT_FOR_SELF {
                return Err(Error::WaitsForItself);
            }
            self.released.wait_for(&mut user, Monitor::POLL_INTERVAL);
        }
        *user = Some(this_thread);
        Ok(WriteGuard(self.clone()))
    }
}

impl WriteGuard {
    /// Records that the calling thread now uses the lock.
    pub fn touch(&self) {
        *self.0.user.lock() = Some(std::thread::current().id());
    }
}

impl Drop for WriteGuard {
    fn drop(&mut self) {
        *self.0.user.lock() = None;
        self.0.released.notify_one();
    }
}
