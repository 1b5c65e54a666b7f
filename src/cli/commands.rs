//! What the REPL takes beside statements. The names are those of DuckDB's and SQLite's shells.

use clap::ValueEnum;

use super::shell::{Format, Settings, Width};

pub const COMMANDS: [&str; 9] = [
    ".help",
    ".maxrows",
    ".maxwidth",
    ".mode",
    ".quit",
    ".read",
    ".schema",
    ".tables",
    ".timer",
];
const WAYS_OUT: [&str; 5] = ["exit", "quit", ".exit", ".quit", "\\q"];

/// What the REPL must do for one entry.
pub enum Action<'a> {
    Run(&'a str),
    RunFile(&'a str),
    /// Prints the definition of what has this name, as it was typed, or else of everything.
    PrintSchema(&'a str),
    Nothing,
    Leave,
}

fn bare(entry: &str) -> &str {
    entry.trim().trim_end_matches(';').trim_end()
}

fn leaves(entry: &str) -> bool {
    let mut ways = WAYS_OUT.iter();
    ways.any(|way| way.eq_ignore_ascii_case(bare(entry)))
}

/// Whether `entry` is not SQL, and so needs no semicolon.
pub fn is_command(entry: &str) -> bool {
    bare(entry).starts_with(['.', '\\', '?']) || leaves(entry)
}

/// Makes the change to `settings` that `entry` asks for, if any. An error is its message.
pub fn interpret<'a>(entry: &'a str, settings: &mut Settings) -> Result<Action<'a>, String> {
    if leaves(entry) {
        return Ok(Action::Leave);
    }
    if !is_command(entry) {
        return Ok(Action::Run(entry));
    }
    let (name, argument) = bare(entry).split_once(' ').unwrap_or((bare(entry), ""));
    if name == ".schema" {
        return Ok(Action::PrintSchema(argument));
    }
    let argument = argument.trim().trim_matches(['\'', '"']);
    let takes = |what: &str| format!("{name} takes {what}");
    match (name, argument) {
        (".help" | "\\?" | "?", _) => return Ok(Action::Run("HELP the REPL")),
        (".tables", _) => return Ok(Action::Run("SHOW TABLES")),
        (".read", "") => return Err(takes("the path of a script")),
        (".read", path) => return Ok(Action::RunFile(path)),
        (".mode", format) => {
            settings.format =
                Format::from_str(format, true).map_err(|_| takes("table, csv or json"))?;
        }
        (".maxrows", rows) => {
            let rows = rows.parse().map_err(|_| takes("a number, or 0 for all"))?;
            settings.max_rows = Some(rows).filter(|rows| *rows > 0);
        }
        (".maxwidth", "auto") => settings.width = Width::Terminal,
        (".maxwidth", "0") => settings.width = Width::Unlimited,
        (".maxwidth", width) => {
            let width = width
                .parse()
                .map_err(|_| takes("a number, 0 for no limit, or auto"))?;
            settings.width = Width::Fixed(width);
        }
        (".timer", "on" | "off") => settings.is_timed = argument == "on",
        (".timer", _) => return Err(takes("on or off")),
        _ => {
            return Err(format!(
                "there is no command {name}; choose from {}",
                COMMANDS.join(", ")
            ));
        }
    }
    Ok(Action::Nothing)
}
