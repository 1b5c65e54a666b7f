//! One line that says how far a statement has come, and how long it has left.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration};
use unicode_width::UnicodeWidthStr;

use super::text::{bar, cut, escaped, padding};
use crate::Progress;

const WIDEST_BAR: usize = 30;
/// The stages of a pipeline report in turn, and each has its own rate. This many are tracked.
const MAX_TASKS: usize = 4;

/// What a running statement is doing.
pub struct Activity {
    started: Instant,
    /// Whether it has a line even while it reports no progress.
    is_always_shown: bool,
    /// The latest to report is last.
    tasks: Vec<Task>,
    pub rows: u64,
    pub is_stopping: bool,
}

struct Task {
    name: String,
    done: u64,
    total: Option<u64>,
    /// The time of the report before its first. It is the start time until the task reports again.
    began: Instant,
    /// The time and the count of its first report, from which its rate is measured.
    first: (Instant, u64),
    reported_at: Instant,
}

impl Activity {
    pub fn new(is_always_shown: bool) -> Self {
        Self {
            started: Instant::now(),
            is_always_shown,
            tasks: Vec::new(),
            rows: 0,
            is_stopping: false,
        }
    }

    pub fn advance(&mut self, progress: Progress<'_>) {
        let Progress { task, done, total } = progress;
        let now = Instant::now();
        let began = self
            .tasks
            .last()
            .map_or(self.started, |last| last.reported_at);
        let known = self.tasks.iter().position(|known| known.name == task);
        let known = known.map(|index| self.tasks.remove(index));
        let known = known.filter(|known| known.total == total && known.first.1 <= done);
        let (began, first) = known.map_or((began, (now, done)), |known| (known.began, known.first));
        if self.tasks.len() == MAX_TASKS {
            self.tasks.remove(0);
        }
        self.tasks.push(Task {
            name: task.to_owned(),
            done,
            total,
            began,
            first,
            reported_at: now,
        });
    }

    /// The latest task or, if its total is unknown, a concurrent task with a known total.
    fn task(&self) -> Option<&Task> {
        let latest = self.tasks.last()?;
        let is_under_way = |task: &&Task| {
            task.total.is_some_and(|total| task.done < total) && task.reported_at > latest.first.0
        };
        let beside = self.tasks.iter().rfind(is_under_way);
        beside.filter(|_| latest.total.is_none()).or(Some(latest))
    }

    /// The line, in at most `width` cells.
    pub fn line(&self, width: usize) -> Option<String> {
        let elapsed = format!("{:#}", HumanDuration(self.started.elapsed()));
        let line = match self.task() {
            _ if self.is_stopping => format!("stopping, {elapsed}"),
            Some(task) => task.line(&elapsed, width),
            None if !self.is_always_shown => return None,
            None if self.rows > 0 => format!("running, {} rows, {elapsed}", HumanCount(self.rows)),
            None => format!("running, {elapsed}"),
        };
        Some(cut(&line, width))
    }
}

impl Task {
    fn line(&self, elapsed: &str, width: usize) -> String {
        let name = escaped(&self.name);
        let Some(total) = self.total else {
            return format!("{name} {}, {elapsed}", HumanCount(self.done));
        };
        let share = (self.done as f64 / total.max(1) as f64).min(1.0);
        let time = match self.time_left(total) {
            Some(left) => format!("{:#} left", HumanDuration(left)),
            None => elapsed.to_owned(),
        };
        let figures = format!("{:>3}%, {time}", (share * 100.0).floor());
        // The bar keeps its width while the numbers beside it change width.
        let beside = name.width() + " ▕▏100%, 59m left".width();
        let room = width.saturating_sub(beside).min(WIDEST_BAR);
        let bar = bar(share, room);
        format!("{name} ▕{bar}{}▏{figures}", padding(&bar, room))
    }

    /// At the mean rate so far. `None` until the rate is known, and once the task is done.
    fn time_left(&self, total: u64) -> Option<Duration> {
        let (since, done_then) = match self.first {
            (_, done) if done == self.done => (self.began, 0),
            first => first,
        };
        let left = total.checked_sub(self.done).filter(|left| *left > 0)?;
        let pace = (self.reported_at - since).as_secs_f64() / (self.done - done_then) as f64;
        let left = Duration::try_from_secs_f64(pace * left as f64).ok()?;
        Some(left.saturating_sub(self.reported_at.elapsed()))
    }
}
