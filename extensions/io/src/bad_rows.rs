//! Rows that cannot be read: how they are described, and whether they stop the work.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use tidegraph_core::Monitor;

use crate::value::ParseError;
use crate::value::numeric_dates::NumericTimes;
use crate::{Error, Result, counted, quoted};

const MAX_SHOWN_ROWS: usize = 5;

/// What a bad row does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    /// It is an error, and nothing is stored.
    #[default]
    Stop,
    /// It is left out, and a notice counts it.
    Skip,
}

/// The file, and the line or row number, of a row.
#[derive(Debug, Clone)]
pub struct RowLocation {
    path: Option<Arc<Path>>,
    unit: &'static str,
    number: u64,
}

impl RowLocation {
    pub(crate) fn new(path: Option<Arc<Path>>, unit: &'static str, number: u64) -> Self {
        Self { path, unit, number }
    }

    pub(crate) fn line(path: &Arc<Path>, number: u64) -> Self {
        Self::new(Some(path.clone()), "line", number)
    }
}

impl fmt::Display for RowLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}, ", path.display())?;
        }
        write!(f, "{} {}", self.unit, self.number)
    }
}

/// A row that cannot be read, with its location and the cause.
#[derive(Debug)]
pub struct BadRow {
    location: RowLocation,
    /// The part of the message that follows the location.
    cause: String,
    /// The column at fault, unless the row is wrong as a whole.
    pub column: Option<String>,
    /// Whether the row is valid and only an option is missing. Such a row is never skipped.
    needs_option: bool,
    /// What is wrong with its value.
    error: Option<ParseError>,
}

impl BadRow {
    /// A row that is wrong as a whole.
    pub fn new(location: RowLocation, text: &[u8], cause: impl fmt::Display) -> Self {
        let text = quoted(String::from_utf8_lossy(text).trim_end());
        Self {
            location,
            cause: format!(": {text} {cause}"),
            column: None,
            needs_option: false,
            error: None,
        }
    }

    /// Marks the row as valid under some option, so that it is never skipped.
    pub(crate) fn needing_option(self) -> Self {
        Self {
            needs_option: true,
            ..self
        }
    }

    fn message(&self, takes_options: bool) -> String {
        let advice = self.error.map_or("", |error| error.advice(takes_options));
        format!("{}{}{advice}", self.location, self.cause)
    }

    pub(crate) fn of_value(
        location: RowLocation,
        column: &str,
        value: &str,
        reason: ParseError,
    ) -> Self {
        Self {
            location,
            cause: format!(", column {column}: {}", reason.about(value)),
            column: Some(column.to_owned()),
            needs_option: reason.is_ambiguity(),
            error: Some(reason),
        }
    }
}

impl fmt::Display for BadRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(true))
    }
}

/// The rows of one batch that were left out.
#[derive(Debug, Default)]
pub struct RejectedRows {
    bad: Vec<BadRow>,
    /// The comment lines among its rows.
    pub comments: Vec<RowLocation>,
    /// Whether its numeric times may be dates, in which case the whole input is refused.
    pub(crate) numeric_times: NumericTimes,
}

impl RejectedRows {
    /// Adds a bad row.
    pub fn push(&mut self, row: BadRow) {
        self.bad.push(row);
    }

    /// The bad row that comes first in the input.
    pub fn first(&self) -> Option<&BadRow> {
        self.bad.iter().min_by_key(|row| row.location.number)
    }
}

/// Applies [`OnError`] to the batches of an input, in order.
#[derive(Default)]
pub struct BadRowPolicy {
    on_error: OnError,
    kept: u64,
    skipped: u64,
    first_skipped: Vec<BadRow>,
    comments: u64,
    first_comment: Option<RowLocation>,
    numeric_times: NumericTimes,
    /// Whether the statement takes no options, so that errors must advise none.
    pub(crate) lacks_options: bool,
}

impl BadRowPolicy {
    /// A policy that has seen no rows.
    pub fn new(on_error: OnError) -> Self {
        Self {
            on_error,
            ..Self::default()
        }
    }

    /// Counts the `kept` and the rejected rows of a batch. Fails at the first row that must stop
    /// the statement.
    pub fn add(&mut self, kept: usize, mut rejected: RejectedRows) -> Result<()> {
        self.kept += kept as u64;
        self.numeric_times.merge(rejected.numeric_times);
        rejected.bad.sort_by_key(|row| row.location.number);
        let stops = |row: &&BadRow| self.on_error == OnError::Stop || row.needs_option;
        if let Some(row) = rejected.bad.iter().find(stops) {
            return Err(Error::BadRow(row.message(!self.lacks_options)));
        }
        self.skipped += rejected.bad.len() as u64;
        let remaining = MAX_SHOWN_ROWS - self.first_skipped.len();
        self.first_skipped
            .extend(rejected.bad.into_iter().take(remaining));
        self.comments += rejected.comments.len() as u64;
        if self.first_comment.is_none() {
            self.first_comment = rejected.comments.into_iter().next();
        }
        Ok(())
    }

    /// Reports the rows that were skipped. Fails if there are some and none was kept, since the
    /// input was then misread as a whole.
    pub fn finish(&self, monitor: &Monitor) -> Result<()> {
        self.numeric_times.check()?;
        if let Some(first) = &self.first_comment {
            let comments = counted(self.comments, "comment line");
            monitor.notice(format!(
                "passed over {comments} among the rows, starting at {first}"
            ));
        }
        let Some(first) = self.first_skipped.first() else {
            return Ok(());
        };
        if self.kept == 0 {
            return Err(Error::BadRow(format!("every row is bad; {first}")));
        }
        let rows = self.first_skipped.iter().map(|row| format!("\n  {row}"));
        let skipped = counted(self.skipped, "bad row");
        let which = match self.skipped > MAX_SHOWN_ROWS as u64 {
            true => format!("; the first {MAX_SHOWN_ROWS}"),
            false => String::new(),
        };
        let rows = String::from_iter(rows);
        monitor.notice(format!("skipped {skipped}{which}:{rows}"));
        Ok(())
    }
}
