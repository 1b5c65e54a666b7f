//! The interactive prompt.

use std::io;
use std::time::{Duration, Instant};

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tidegraph_query::is_complete;

use super::shell::{Failure, Shell};

const MOST_ROWS: usize = 100;
/// A statement that takes longer is followed by its time.
const NOTICEABLE: Duration = Duration::from_millis(100);
const WAYS_OUT: [&str; 5] = ["exit", "quit", ".exit", ".quit", "\\q"];

pub fn run(shell: &mut Shell) -> Result<(), Failure> {
    let mut editor = DefaultEditor::new().map_err(io::Error::other)?;
    shell.most_rows = MOST_ROWS;
    shell.console.say(concat!(
        "Tidegraph ",
        env!("CARGO_PKG_VERSION"),
        ". End a statement with a semicolon, as in SHOW GRAPHS; Ctrl-C cancels one, and Ctrl-D leaves."
    ));
    while let Some(script) = read_script(&mut editor)? {
        editor
            .add_history_entry(script.trim_end())
            .map_err(io::Error::other)?;
        let started = Instant::now();
        shell.resume();
        match shell.run(&script, 1) {
            Err(Failure::Statement(error)) => shell.console.say(&format!("error: {error}")),
            Err(failure) => return Err(failure),
            Ok(()) if started.elapsed() > NOTICEABLE => {
                shell
                    .console
                    .say(&format!("{:.2} s", started.elapsed().as_secs_f64()));
            }
            Ok(()) => {}
        }
    }
    Ok(())
}

/// Lines up to a closing semicolon, or `None` when the user leaves. Ctrl-C starts afresh.
fn read_script(editor: &mut DefaultEditor) -> io::Result<Option<String>> {
    let mut script = String::new();
    loop {
        let prompt = if script.is_empty() {
            "tidegraph> "
        } else {
            "       ... "
        };
        match editor.readline(prompt) {
            Ok(line) => script.extend([&line, "\n"]),
            Err(ReadlineError::Interrupted) => script.clear(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(io::Error::other(error)),
        }
        let word = script.trim().trim_end_matches(';').to_lowercase();
        if WAYS_OUT.contains(&word.as_str()) {
            return Ok(None);
        }
        if !script.is_empty() && is_complete(&script) {
            return Ok(Some(script));
        }
    }
}
