//! The interactive prompt.

use std::io::{self, IsTerminal};

use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, Cmd, CompletionType, Config, Editor, KeyCode, KeyEvent, Modifiers};

use super::commands::{Action, interpret};
use super::editor::ReplHelper;
use super::history::HistoryFile;
use super::shell::{Failure, Shell};

const PROMPT: &str = "tidegraph> ";
const TRANSACTION_PROMPT: &str = "tidegraph*> ";
const GREETING: &str = concat!(
    "Tidegraph ",
    env!("CARGO_PKG_VERSION"),
    ". HELP lists the statements, Tab completes, and Ctrl-D leaves."
);
const MAX_ROWS: usize = 40;
const MAX_HISTORY: usize = 10_000;

pub fn run(mut shell: Shell, keeps_history: bool) -> Result<(), Failure> {
    let console = shell.console.clone();
    let mut editor = editor().map_err(io::Error::other)?;
    editor.set_helper(Some(ReplHelper(shell.database)));
    shell.settings.is_timed = true;
    shell.settings.max_rows = io::stdout().is_terminal().then_some(MAX_ROWS);
    console.say(GREETING);
    let mut history = HistoryFile::open(keeps_history, editor.history_mut(), &console);
    loop {
        let prompt = match shell.database.in_transaction() {
            true => TRANSACTION_PROMPT,
            false => PROMPT,
        };
        let entry = match editor.readline(prompt) {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                console.error("what was typed is not UTF-8");
                continue;
            }
            Err(ReadlineError::Io(error)) => return Err(error.into()),
            Err(error) => return Err(io::Error::other(error).into()),
        };
        let added = editor.add_history_entry(entry.trim_end());
        added.map_err(io::Error::other)?;
        history.save(editor.history_mut());
        let outcome = match interpret(&entry, &mut shell.settings) {
            Ok(Action::Run(script)) => shell.run(script, 1),
            Ok(Action::RunFile(path)) => match std::fs::read_to_string(path) {
                Ok(script) => shell.run(&script, 1),
                Err(error) => Err(Failure::Command(format!("{path}: {error}"))),
            },
            Ok(Action::PrintSchema(name)) => shell.print_schema(name),
            Ok(Action::Nothing) => Ok(()),
            Ok(Action::Leave) => return Ok(()),
            Err(message) => Err(Failure::Command(message)),
        };
        match outcome {
            Ok(()) => {}
            Err(failure @ Failure::Io(_)) => return Err(failure),
            Err(failure) => failure.report(&console),
        }
    }
}

fn editor<'a>() -> rustyline::Result<Editor<ReplHelper<'a>, FileHistory>> {
    // Where the rows go to a file, the prompt must not go with them.
    let behavior = match io::stdout().is_terminal() {
        true => Behavior::Stdio,
        false => Behavior::PreferTerm,
    };
    let config = Config::builder()
        .behavior(behavior)
        .max_history_size(MAX_HISTORY)?
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true);
    let mut editor = Editor::with_config(config.build())?;
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    Ok(editor)
}
