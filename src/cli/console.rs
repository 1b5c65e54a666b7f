//! Notices, errors and progress, on standard error.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Event, Monitor, Progress};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Work that ends sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

/// `text` with each control character spelt out, so that data cannot steer the terminal.
pub fn escaped(text: &str) -> String {
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match is_hidden(c) {
            true => safe.extend(c.escape_default()),
            false => safe.push(c),
        }
    }
    safe
}

#[derive(Clone, Default)]
pub struct Console(Arc<Mutex<Option<Task>>>);

struct Task {
    bar: ProgressBar,
    started: Instant,
    total: Option<u64>,
    is_shown: bool,
}

impl Console {
    pub fn monitor(&self) -> Monitor {
        let console = self.clone();
        Monitor::new(move |event| match event {
            Event::Notice(text) => console.say(&format!("notice: {text}")),
            Event::Progress(progress) => console.show(progress),
        })
    }

    pub fn say(&self, text: &str) {
        let lines: Vec<String> = text.lines().map(escaped).collect();
        // With standard error closed, there is nowhere to report that either.
        let write = || drop(writeln!(std::io::stderr(), "{}", lines.join("\n")));
        match &*self.task() {
            Some(task) => task.bar.suspend(write),
            None => write(),
        }
    }

    pub fn end_progress(&self) {
        if let Some(task) = self.task().take() {
            task.bar.finish_and_clear();
        }
    }

    fn show(
        &self,
        Progress {
            task: name,
            done,
            total,
        }: Progress<'_>,
    ) {
        let mut task = self.task();
        let task = task.get_or_insert_with(|| Task {
            bar: ProgressBar::hidden().with_style(style(total)),
            started: Instant::now(),
            total,
            is_shown: false,
        });
        if task.total.is_some() != total.is_some() {
            task.bar.set_style(style(total));
        }
        if task.total != total || done < task.bar.position() {
            task.bar.reset();
            task.total = total;
        }
        if !task.is_shown && task.started.elapsed() > PATIENCE {
            task.bar.set_draw_target(ProgressDrawTarget::stderr());
            task.is_shown = true;
        }
        task.bar.set_length(total.unwrap_or(done));
        task.bar.set_position(done);
        task.bar.set_message(escaped(name));
    }

    fn task(&self) -> std::sync::MutexGuard<'_, Option<Task>> {
        self.0
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

fn style(total: Option<u64>) -> ProgressStyle {
    let template = match total {
        Some(_) => "{msg} {bar:30} {percent}%, {eta} left",
        None => "{msg} {human_pos}",
    };
    ProgressStyle::with_template(template).expect("the template is well formed")
}
