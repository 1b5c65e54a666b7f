//! Runs work on another thread, so that the Python thread can handle Ctrl-C and report progress.

use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use tidegraph::{Event, Monitor};

use crate::errors::InternalError;
use crate::fork_guard;

/// How often signals and progress are looked at.
const POLL: Duration = Duration::from_millis(50);
/// The same stack size as a main thread's.
const STACK: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

thread_local! {
    /// The idle worker of this Python thread, which ends with it.
    static WORKER: Cell<Option<mpsc::Sender<Job>>> = const { Cell::new(None) };
}

/// Locks `mutex` and ignores poisoning: its contents are always valid.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The events that have not been passed to Python yet.
#[derive(Default)]
struct PendingEvents {
    notices: Vec<String>,
    progress: Option<(String, u64, Option<u64>)>,
}

/// The monitor of one statement, and the `tidegraph._reporting.Reporter` that receives its events.
pub struct InterruptibleTask {
    monitor: Monitor,
    events: Arc<Mutex<PendingEvents>>,
    reporter: Py<PyAny>,
}

impl InterruptibleTask {
    pub fn new(reporter: &Bound<'_, PyAny>) -> Self {
        let events = Arc::<Mutex<PendingEvents>>::default();
        let pending = events.clone();
        let monitor = Monitor::new(move |event| match event {
            Event::Notice(text) => lock(&pending).notices.push(text.to_owned()),
            Event::Progress(at) => {
                lock(&pending).progress = Some((at.task.into(), at.done, at.total))
            }
        });
        Self {
            monitor,
            events,
            reporter: reporter.clone().unbind(),
        }
    }

    /// Does `work` with the GIL released. An exception meanwhile, such as KeyboardInterrupt, cancels
    /// it, and is raised once it has stopped.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Monitor) -> T + Send + 'static,
    ) -> PyResult<T> {
        fork_guard::claim()?;
        let worker = WORKER.take().map_or_else(start_worker, Ok)?;
        let (monitor, (sender, receiver)) = (self.monitor.clone(), mpsc::channel());
        // If the worker is gone, the receiver reports it. If the receiver is gone, the result is
        // unwanted.
        let _ = worker.send(Box::new(move || drop(sender.send(work(&monitor)))));
        let receiver = Mutex::new(receiver);
        let (mut interruption, mut has_shown) = (None, false);
        let outcome = loop {
            match py.detach(|| lock(&receiver).recv_timeout(POLL)) {
                Ok(outcome) => break outcome,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(InternalError::new_err("internal error: a worker has died"));
                }
                // A second Ctrl-C gives up waiting, and leaves the worker to end by itself.
                Err(RecvTimeoutError::Timeout) if interruption.is_some() => py.check_signals()?,
                Err(RecvTimeoutError::Timeout) => {
                    has_shown = true;
                    interruption = py
                        .check_signals()
                        .and_then(|()| self.report(py, true))
                        .err();
                    interruption.iter().for_each(|_| self.monitor.cancel());
                }
            }
        };
        WORKER.set(Some(worker));
        if has_shown {
            self.reporter.call_method0(py, "end")?;
        }
        self.report(py, false)?;
        interruption.map_or(Ok(outcome), Err)
    }

    /// Does brief `work` on this thread, with the GIL released.
    pub fn run_here(&self, py: Python<'_>, work: impl FnOnce(&Monitor) + Send) -> PyResult<()> {
        py.detach(|| work(&self.monitor));
        self.report(py, false)
    }

    fn report(&self, py: Python<'_>, is_running: bool) -> PyResult<()> {
        let PendingEvents { notices, progress } = std::mem::take(&mut *lock(&self.events));
        for notice in notices {
            self.reporter.call_method1(py, "notice", (notice,))?;
        }
        if let Some(progress) = progress.filter(|_| is_running) {
            self.reporter.call_method1(py, "progress", progress)?;
        }
        Ok(())
    }
}

fn start_worker() -> std::io::Result<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let thread = std::thread::Builder::new().name("tidegraph".into());
    (thread.stack_size(STACK)).spawn(|| jobs.into_iter().for_each(|job| job()))?;
    Ok(sender)
}
