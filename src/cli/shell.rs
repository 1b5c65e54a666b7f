//! Runs scripts and prints what they return.

use std::fmt;
use std::io::{self, BufRead, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::help::{self, lexer::Kind};
use arrow::array::{AsArray, RecordBatch};
use console::Term;
use tidegraph_io::{write_csv, write_json_lines};
use tidegraph_query::is_complete;

use super::console::Console;
use super::interrupt::Interrupts;
use super::markdown::render_markdown;
use super::progress::Activity;
use super::table::{Limits, Table};
use super::text::{escaped_except, width_of};
use crate::{Database, Monitor, Output, Rows, Script};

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

/// How wide a table may be.
#[derive(Clone, Copy, Default)]
pub enum Width {
    /// As wide as the terminal is now. A file or a pipe sets no limit.
    #[default]
    Terminal,
    Fixed(usize),
    Unlimited,
}

#[derive(Default)]
pub struct Settings {
    pub format: Format,
    pub max_rows: Option<usize>,
    pub width: Width,
    /// Whether each statement is followed by its time.
    pub is_timed: bool,
}

pub enum Failure {
    Statement(crate::Error),
    /// One of the REPL's own commands failed, or a value cannot be printed.
    Command(String),
    Io(io::Error),
}

pub struct Shell<'a> {
    pub database: &'a Database,
    pub console: Console,
    pub settings: Settings,
    monitor: Monitor,
    interrupts: Interrupts,
    is_interactive: bool,
}

impl<'a> Shell<'a> {
    pub fn new(database: &'a Database, console: Console, is_interactive: bool) -> io::Result<Self> {
        let monitor = console.monitor();
        Ok(Self {
            interrupts: Interrupts::catch(monitor.clone(), console.clone(), is_interactive)?,
            database,
            console,
            settings: Settings::default(),
            monitor,
            is_interactive,
        })
    }

    /// Runs each statement as soon as its last line has been read.
    pub fn run_lines(&self, input: impl BufRead) -> Result<(), Failure> {
        let (mut script, mut first_line) = (String::new(), 1);
        // The start of the last token, and the quote that would close it. After a stray quote no
        // statement ends, and without these each new line would cause all earlier ones to be lexed
        // again.
        let (mut settled, mut awaited) = (0, None::<char>);
        for (line, number) in input.lines().zip(1..) {
            let line = line.map_err(|error| io::Error::other(format!("line {number}: {error}")))?;
            script.extend([&line, "\n"]);
            awaited.take_if(|mark| line.contains(*mark));
            if awaited.is_some() || !line.contains(';') {
                continue;
            }
            if is_complete(&script[settled..]) {
                self.run(&std::mem::take(&mut script), first_line)?;
                (first_line, settled) = (number + 1, 0);
                continue;
            }
            let lexemes = help::lex(&script[settled..]);
            let open = (lexemes.last()).filter(|it| it.is_open && it.kind != Kind::Symbol);
            awaited = open.and_then(|it| it.text.chars().next());
            let last = lexemes.iter().rfind(|it| it.kind != Kind::Comment);
            settled += last.map_or(0, |it| it.start);
        }
        self.run(&script, first_line)
    }

    pub fn run(&self, script: &str, first_line: u64) -> Result<(), Failure> {
        let statements = self.database.run(script, &self.monitor);
        let statements = statements.starting_at_line(first_line);
        let outcome = self.interrupts.during(|| self.run_each(statements));
        self.console.watch(None);
        outcome
    }

    /// Prints the CREATE statement of `name`, or of everything if that is empty.
    pub fn print_schema(&self, name: &str) -> Result<(), Failure> {
        for batch in self.database.execute(&format!("SHOW SCHEMA {name}"))? {
            let statements = batch.column_by_name("sql").into_iter();
            for sql in statements.flat_map(|it| it.as_string::<i32>()).flatten() {
                self.write((escaped_except(sql, &['\n']) + "\n").as_bytes())?;
            }
        }
        Ok(())
    }

    fn run_each(&self, mut statements: Script) -> Result<(), Failure> {
        loop {
            let started = Instant::now();
            self.console.watch(Some(Activity::new(self.is_interactive)));
            match statements.next().transpose()? {
                None => return Ok(()),
                Some(Output::Done(what)) if self.is_table() => self.console.say(&what),
                Some(Output::Done(_)) => {}
                Some(Output::Rows(rows)) if self.is_table() && rows.is_page() => {
                    self.print_page(rows)?;
                    continue;
                }
                Some(Output::Rows(rows)) if self.is_table() => self.print_table(rows)?,
                Some(Output::Rows(rows)) => self.print_exact(rows)?,
            }
            if self.settings.is_timed {
                self.console.remark(&duration(started.elapsed()));
            }
        }
    }

    fn is_table(&self) -> bool {
        self.settings.format == Format::Table
    }

    fn width(&self) -> Option<usize> {
        match self.settings.width {
            Width::Terminal => width_of(&Term::stdout()),
            Width::Fixed(width) => Some(width),
            Width::Unlimited => None,
        }
    }

    fn print_page(&self, rows: Rows) -> Result<(), Failure> {
        for batch in rows {
            let batch = batch?;
            for text in batch.column(1).as_string::<i32>().iter().flatten() {
                self.write((render_markdown(text, self.width()) + "\n").as_bytes())?;
            }
        }
        Ok(())
    }

    fn print_table(&self, rows: Rows) -> Result<(), Failure> {
        let limits = Limits {
            rows: self.settings.max_rows,
            width: self.width(),
        };
        let mut table = Table::new(&rows.schema(), limits);
        let outcome = self.batches(rows)?.try_for_each(|batch| {
            let mut text = String::new();
            table.add(&batch?, &mut text).map_err(unprintable)?;
            Ok(self.write(text.as_bytes())?)
        });
        let mut text = String::new();
        table.finish(outcome.is_ok(), &mut text);
        if !self.settings.is_timed {
            text.push('\n');
        }
        self.write(text.as_bytes())?;
        outcome
    }

    fn print_exact(&self, rows: Rows) -> Result<(), Failure> {
        let is_terminal = io::stdout().is_terminal();
        for (index, batch) in self.batches(rows)?.enumerate() {
            let mut text = Vec::new();
            match self.settings.format {
                Format::Json => write_json_lines(&mut text, &batch?).map_err(unprintable)?,
                _ => write_csv(&mut text, &batch?, index == 0).map_err(unprintable)?,
            }
            if is_terminal {
                text = escaped_except(&String::from_utf8_lossy(&text), &['\n']).into_bytes();
            }
            self.write(&text)?;
        }
        Ok(())
    }

    /// At least one batch. The first is awaited, so that a query that fails prints no header.
    fn batches(
        &self,
        mut rows: Rows,
    ) -> crate::Result<impl Iterator<Item = crate::Result<RecordBatch>>> {
        let first = rows.next().transpose()?;
        let first = first.unwrap_or_else(|| RecordBatch::new_empty(rows.schema()));
        Ok([Ok(first)].into_iter().chain(rows).inspect(|batch| {
            let count = batch.as_ref().map_or(0, RecordBatch::num_rows);
            self.console
                .update(|activity| activity.rows += count as u64);
        }))
    }

    fn write(&self, text: &[u8]) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.console.suspend(|| {
            let mut stdout = io::stdout().lock();
            stdout.write_all(text)?;
            stdout.flush()
        })
    }
}

fn unprintable(error: impl fmt::Display) -> Failure {
    Failure::Command(error.to_string())
}

fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        1..60 => format!("{:.2} s", time.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

impl Failure {
    /// Whether standard output was closed by its reader, such as `head`. That is not an error.
    pub fn is_closed_pipe(&self) -> bool {
        match self {
            Self::Io(error) => error.kind() == io::ErrorKind::BrokenPipe,
            Self::Statement(error) => error.io_kind() == Some(io::ErrorKind::BrokenPipe),
            Self::Command(_) => false,
        }
    }

    pub fn report(&self, console: &Console) {
        match self {
            Self::Statement(error) => console.statement_error(error),
            Self::Command(message) => console.error(message),
            Self::Io(error) => console.error(&error.to_string()),
        }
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
