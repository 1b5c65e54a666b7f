//! The line editor: when a statement is finished, its colours, and what Tab offers.

use std::borrow::Cow;
use std::path::Path;

use super::complete::{Completion, complete};
use crate::Database;
use crate::help::lex;
use rustyline::completion::{Completer, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};
use tidegraph_query::is_complete;

use super::commands::{self, COMMANDS};
use super::highlight::highlighted;
use super::text::is_control_char;

/// Colouring redraws the whole text, which past this many bytes is too slow to do at every key.
const MAX_HIGHLIGHT_BYTES: usize = 2000;
/// The editor counts candidates in 16 bits.
const MAX_CANDIDATES: usize = u16::MAX as usize;

pub struct ReplHelper<'a>(pub &'a Database);

impl Helper for ReplHelper<'_> {}

impl Validator for ReplHelper<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let input = context.input();
        let asks_for_help = || lex(input).first().is_some_and(|first| first.is("HELP"));
        Ok(
            match commands::is_command(input) || is_complete(input) || asks_for_help() {
                true => ValidationResult::Valid(None),
                false => ValidationResult::Incomplete,
            },
        )
    }
}

impl Highlighter for ReplHelper<'_> {
    fn highlight<'l>(&self, script: &'l str, _cursor: usize) -> Cow<'l, str> {
        match commands::is_command(script) {
            true => script.into(),
            false => highlighted(script).into(),
        }
    }

    fn highlight_char(&self, script: &str, _cursor: usize, change: CmdKind) -> bool {
        change != CmdKind::MoveCursor && script.len() <= MAX_HIGHLIGHT_BYTES
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        console::style(hint)
            .dim()
            .force_styling(true)
            .to_string()
            .into()
    }
}

/// Says why Enter ran nothing. It is never inserted.
pub struct SemicolonHint(&'static str);

impl Hint for SemicolonHint {
    fn display(&self) -> &str {
        self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for ReplHelper<'_> {
    type Hint = SemicolonHint;

    fn hint(&self, script: &str, cursor: usize, _: &Context<'_>) -> Option<SemicolonHint> {
        if cursor < script.len() || !script.ends_with('\n') || is_complete(script) {
            return None;
        }
        Some(SemicolonHint(match lex(script).last()?.is_open {
            true => "... a quote or comment is open",
            false => "... end with ;",
        }))
    }
}

impl Completer for ReplHelper<'_> {
    type Candidate = Pair;

    fn complete(
        &self,
        script: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &script[..cursor];
        let (start, mut pairs) = if let Some(path) = typed.strip_prefix(".read ") {
            (cursor - path.len(), files(path))
        } else if typed.starts_with('.') {
            let names = COMMANDS.iter().filter(|name| name.starts_with(typed));
            (0, names.map(|name| pair(format!("{name} "))).collect())
        } else {
            self.in_statement(script, cursor)
        };
        // The editor would send such a name to the terminal as it is.
        pairs.retain(|pair| !pair.replacement.contains(is_control_char));
        pairs.truncate(MAX_CANDIDATES);
        Ok((start, pairs))
    }
}

impl ReplHelper<'_> {
    fn in_statement(&self, script: &str, cursor: usize) -> (usize, Vec<Pair>) {
        let Completion {
            start,
            candidates,
            is_path,
        } = complete(self.0, script, cursor);
        let mut pairs = Vec::from_iter(candidates.into_iter().map(pair));
        if is_path {
            for mut file in files(&script[start + 1..cursor].replace("''", "'")) {
                let stays_open =
                    file.replacement.ends_with('/') || script[cursor..].starts_with('\'');
                let end = if stays_open { "" } else { "'" };
                file.replacement = format!("'{}{end}", file.replacement.replace('\'', "''"));
                pairs.push(file);
            }
        }
        (start, pairs)
    }
}

fn pair(replacement: String) -> Pair {
    let display = replacement.trim_end_matches([' ', '=', '>']).to_owned();
    Pair {
        display,
        replacement,
    }
}

/// The files and folders whose paths start with `typed`. Hidden ones must be asked for.
fn files(typed: &str) -> Vec<Pair> {
    let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let entries = Path::new(".").join(folder).read_dir().into_iter().flatten();
    let pairs = entries.flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        if !name.starts_with(start) || (start.is_empty() && name.starts_with('.')) {
            return None;
        }
        let display = name + if entry.path().is_dir() { "/" } else { "" };
        Some(Pair {
            replacement: format!("{folder}{display}"),
            display,
        })
    });
    let mut pairs = Vec::from_iter(pairs);
    pairs.sort_by(|one, other| one.display.cmp(&other.display));
    pairs
}
