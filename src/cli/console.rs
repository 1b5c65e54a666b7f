//! Notices, errors and progress, on standard error.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::{Style, Term};

use super::progress::Activity;
use super::text::{escaped, width_of};
use crate::{Error, Event, Monitor};

/// The status line waits this long after other output, so quick work shows none.
const STATUS_DELAY: Duration = Duration::from_millis(300);
const FRAME: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Console(Arc<Mutex<Status>>);

/// The last line of the terminal, which says what the running statement is doing.
#[derive(Default)]
struct Status {
    activity: Option<Activity>,
    /// `None` while rows are being written.
    quiet_since: Option<Instant>,
    is_drawn: bool,
}

impl Console {
    pub fn new() -> Self {
        let status = Arc::<Mutex<Status>>::default();
        if can_redraw() {
            let watched = Arc::downgrade(&status);
            std::thread::spawn(move || {
                while let Some(status) = watched.upgrade() {
                    Self(status).status().draw();
                    std::thread::sleep(FRAME);
                }
            });
        }
        Self(status)
    }

    pub fn monitor(&self) -> Monitor {
        let console = self.clone();
        Monitor::new(move |event| match event {
            Event::Notice(text) => console.labelled("notice:", Style::new().yellow(), text),
            Event::Progress(progress) => console.update(|activity| activity.advance(progress)),
        })
    }

    pub fn say(&self, text: &str) {
        self.write(&escaped(text));
    }

    /// Prints secondary information, such as a statement's time.
    pub fn remark(&self, text: &str) {
        let style = Style::new().dim().for_stderr();
        self.write(&style.apply_to(escaped(text)).to_string());
    }

    pub fn error(&self, message: &str) {
        self.labelled("error:", Style::new().red().bold(), message);
    }

    /// Reports `error`, and under it the offending text.
    pub fn statement_error(&self, error: &Error) {
        self.error(error.message());
        let whole = error.to_string();
        let excerpt = whole.strip_prefix(error.message()).unwrap_or_default();
        excerpt.lines().skip(1).for_each(|line| self.say(line));
    }

    fn labelled(&self, label: &str, style: Style, message: &str) {
        let label = style.for_stderr().apply_to(label);
        self.write(&format!("{label} {}", format_message(message)));
    }

    fn write(&self, line: &str) {
        let mut status = self.status();
        status.erase();
        // With standard error closed, there is nowhere to report that either.
        let _ = writeln!(std::io::stderr(), "{line}");
    }

    /// Starts showing the progress of a statement, or with `None`, stops.
    pub fn watch(&self, activity: Option<Activity>) {
        let mut status = self.status();
        status.erase();
        status.activity = activity;
        status.quiet_since = Some(Instant::now());
    }

    pub fn update(&self, change: impl FnOnce(&mut Activity)) {
        if let Some(activity) = &mut self.status().activity {
            change(activity);
        }
    }

    /// Wipes the `^C` that the terminal has echoed, before anything more is written.
    pub fn note_interrupt(&self) {
        self.status().is_drawn = can_redraw();
    }

    /// Keeps the status line off the screen while `write` runs, which may wait on a pipe.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        let mut status = self.status();
        status.erase();
        status.quiet_since = None;
        drop(status);
        let outcome = write();
        self.status().quiet_since = Some(Instant::now());
        outcome
    }

    fn status(&self) -> MutexGuard<'_, Status> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps the line breaks that follow a sentence or precede an indent. Any other break is inside a
/// name or a value, and is escaped. Later lines are indented, so that none looks like a new
/// message.
fn format_message(message: &str) -> String {
    let mut lines = message.split('\n');
    let mut text = escaped(lines.next().unwrap_or_default());
    for line in lines {
        let is_layout = text.ends_with(['.', ':']) || line.starts_with([' ', '\t']);
        text += if is_layout { "\n  " } else { "\\n" };
        text += &escaped(line.trim_start_matches([' ', '\t']));
    }
    text
}

fn can_redraw() -> bool {
    Term::stderr().is_term() && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
}

impl Status {
    fn draw(&mut self) {
        let is_due = (self.quiet_since).is_some_and(|since| since.elapsed() > STATUS_DELAY);
        let Some(activity) = self.activity.as_ref().filter(|_| is_due) else {
            return;
        };
        // An echoed ^C must not wrap the line, or it could not be erased.
        let width = width_of(&Term::stderr()).unwrap_or(0).saturating_sub(3);
        if let Some(line) = activity.line(width) {
            let _ = Term::stderr().write_str(&format!("\r{line}\x1b[K"));
            self.is_drawn = true;
        }
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            let _ = Term::stderr().clear_line();
        }
    }
}
