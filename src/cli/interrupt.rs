//! What Ctrl-C does while the line editor is not reading.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::console::Console;
use crate::Monitor;

/// The exit status of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;
/// In the REPL, a second Ctrl-C within this time does not end the process.
const DOUBLE_INTERRUPT_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum Stage {
    Idle,
    Running,
    Stopping(Instant),
}

#[derive(Clone)]
pub struct Interrupts {
    stage: Arc<Mutex<Stage>>,
    monitor: Monitor,
    is_interactive: bool,
}

impl Interrupts {
    /// From here on, Ctrl-C cancels the running statement through `monitor`, and a second one ends
    /// the process.
    pub fn catch(monitor: Monitor, console: Console, is_interactive: bool) -> io::Result<Self> {
        let interrupts = Self {
            stage: Arc::new(Mutex::new(Stage::Idle)),
            monitor,
            is_interactive,
        };
        let handler = interrupts.clone();
        ctrlc::set_handler(move || handler.handle(&console)).map_err(io::Error::other)?;
        Ok(interrupts)
    }

    /// Runs `work`, which Ctrl-C may cancel. That ends a script, but not the REPL.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        *self.stage() = Stage::Running;
        let outcome = work();
        let mut stage = self.stage();
        *stage = Stage::Idle;
        if self.is_interactive {
            self.monitor.reset();
        }
        outcome
    }

    fn handle(&self, console: &Console) {
        let mut stage = self.stage();
        match (*stage, self.is_interactive) {
            (Stage::Running, _) => {
                *stage = Stage::Stopping(Instant::now());
                console.note_interrupt();
                console.update(|activity| activity.is_stopping = true);
                self.monitor.cancel();
            }
            (Stage::Idle, true) => {}
            (Stage::Stopping(since), true) if since.elapsed() < DOUBLE_INTERRUPT_DELAY => {}
            _ => std::process::exit(INTERRUPTED),
        }
    }

    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
