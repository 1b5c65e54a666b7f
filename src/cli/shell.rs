//! Runs scripts and prints what they return.

use std::fmt;
use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Database, Monitor, Output, Rows};
use arrow::array::RecordBatch;
use tidegraph_query::{is_complete, write_csv, write_json_lines};

use super::console::Console;
use super::table::Table;

/// The exit status of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns, with floats rounded
    #[default]
    Table,
    /// A header, then rows, with exact values
    Csv,
    /// One object a line, with exact values
    Json,
}

pub enum Failure {
    Statement(crate::Error),
    Io(io::Error),
}

pub struct Shell {
    database: Database,
    format: Format,
    pub console: Console,
    /// How many rows of a result the table format shows.
    pub most_rows: usize,
    monitor: Monitor,
    is_running: Arc<AtomicBool>,
}

impl Shell {
    /// From here on, Ctrl-C cancels the running statement, and a second one ends the process.
    pub fn new(database: Database, format: Format, console: Console) -> io::Result<Self> {
        let (monitor, is_running) = (console.monitor(), Arc::<AtomicBool>::default());
        let (watched, running) = (monitor.clone(), is_running.clone());
        let interrupt = move || match running.load(Ordering::Relaxed) && watched.check().is_ok() {
            true => watched.cancel(),
            false => std::process::exit(INTERRUPTED),
        };
        ctrlc::set_handler(interrupt).map_err(io::Error::other)?;
        Ok(Self {
            database,
            format,
            console,
            most_rows: usize::MAX,
            monitor,
            is_running,
        })
    }

    /// Lets statements run again after Ctrl-C.
    pub fn resume(&self) {
        self.monitor.reset();
    }

    /// Runs each statement as soon as its last line has been read.
    pub fn run_lines(&self, input: impl BufRead) -> Result<(), Failure> {
        let (mut script, mut first_line) = (String::new(), 1);
        for (line, number) in input.lines().zip(1..) {
            let line = line.map_err(|error| io::Error::other(format!("line {number}: {error}")))?;
            script.extend([&line, "\n"]);
            if line.trim_end().ends_with(';') && is_complete(&script) {
                self.run(&std::mem::take(&mut script), first_line)?;
                first_line = number + 1;
            }
        }
        self.run(&script, first_line)
    }

    pub fn run(&self, script: &str, first_line: u64) -> Result<(), Failure> {
        self.is_running.store(true, Ordering::Relaxed);
        let mut statements = self
            .database
            .run(script, &self.monitor)
            .starting_at_line(first_line);
        let outcome = statements.try_for_each(|output| self.print(output?));
        self.console.end_progress();
        self.is_running.store(false, Ordering::Relaxed);
        outcome
    }

    fn print(&self, output: Output) -> Result<(), Failure> {
        self.console.end_progress();
        match output {
            Output::Rows(rows) => self.print_rows(rows)?,
            Output::Done(what) if self.format == Format::Table => self.console.say(&what),
            Output::Done(_) => {}
        }
        Ok(())
    }

    fn print_rows(&self, mut rows: Rows) -> Result<(), Failure> {
        let schema = rows.schema();
        let mut table = Table::new(&schema, self.most_rows);
        let mut is_first = true;
        let mut print = |batch: &RecordBatch| {
            let mut text = Vec::new();
            match self.format {
                Format::Table => table.add(batch, &mut text).map_err(io::Error::other)?,
                Format::Csv => write_csv(&mut text, batch, is_first).map_err(io::Error::other)?,
                Format::Json => write_json_lines(&mut text, batch).map_err(io::Error::other)?,
            }
            is_first = false;
            self.write(&text)
        };
        // No header is printed before the first rows are known, as the query may yet fail.
        let first = rows
            .next()
            .unwrap_or_else(|| Ok(RecordBatch::new_empty(schema)))?;
        print(&first)?;
        let outcome = rows.try_for_each(|batch| Ok(print(&batch?)?));
        if self.format == Format::Table {
            let mut text = Vec::new();
            table.finish(&mut text);
            self.write(&text)?;
        }
        outcome
    }

    fn write(&self, text: &[u8]) -> io::Result<()> {
        if !text.is_empty() {
            self.console.end_progress();
        }
        let mut stdout = io::stdout().lock();
        stdout.write_all(text)?;
        stdout.flush()
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::Statement(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Statement(error) => error.fmt(f),
            Self::Io(error) => error.fmt(f),
        }
    }
}
