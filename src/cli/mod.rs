//! The `tidegraph` command.

mod commands;
pub mod complete;
mod console;
mod editor;
mod highlight;
mod history;
mod interrupt;
mod markdown;
mod progress;
mod repl;
mod shell;
mod table;
mod text;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;

use clap::Parser;

use self::console::Console;
use crate::Database;
pub use complete::{Completion, complete};
use shell::{Failure, Format, Shell};
pub use text::escaped_except;

/// An embedded temporal graph database with machine learning built in.
///
/// Runs the statements of -c, or else the script on standard input, or else starts a REPL.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The database's directory, which is created if it is new
    database: PathBuf,
    /// Statements to run, separated by semicolons
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: Vec<String>,
    /// How to print rows
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Open for reading, which works beside a writer
    #[arg(long)]
    read_only: bool,
    /// The number of threads to work on [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Neither read nor write the REPL's history file
    #[arg(long)]
    no_history: bool,
}

/// Runs the command, whose own name is the first of `arguments`, and gives its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => {
            // If printing fails, there is nowhere to report that.
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    // libtorch reports by panicking. Each panic comes back as its statement's error.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let console = Console::new();
    let outcome = std::panic::catch_unwind(AssertUnwindSafe(|| run(arguments, &console)));
    let unexplained = "internal error; set RUST_BACKTRACE=1 to see where";
    match outcome.unwrap_or_else(|_| Err(io::Error::other(unexplained).into())) {
        Ok(()) => 0,
        Err(failure) if failure.is_closed_pipe() => 0,
        Err(failure) => {
            failure.report(&console);
            1
        }
    }
}

fn run(arguments: Arguments, console: &Console) -> Result<(), Failure> {
    if let Some(threads) = arguments.threads.map(usize::from) {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        pool.build_global().map_err(io::Error::other)?;
    }
    let database = match arguments.read_only {
        true => Database::open_read_only(&arguments.database)?,
        false => Database::open(&arguments.database)?,
    };
    let is_interactive = arguments.command.is_empty() && io::stdin().is_terminal();
    let mut shell = Shell::new(&database, console.clone(), is_interactive)?;
    shell.settings.format = arguments.format;
    let outcome = match &arguments.command[..] {
        [] if is_interactive => repl::run(shell, !arguments.no_history),
        [] => shell.run_lines(io::stdin().lock()),
        scripts => scripts.iter().try_for_each(|script| shell.run(script, 1)),
    };
    database.abandon_transactions(&console.monitor());
    outcome
}
