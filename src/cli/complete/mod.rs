//! Completes the word at the cursor. It reads the catalog and the manual, and never an edge.

mod catalog;
mod context;

use crate::Database;
use crate::help::keywords;
use crate::help::lexer::{Kind, Lexeme, levels, lex, tokens};
use catalog::Catalog;
use context::Context;

/// The ways to finish a word.
#[derive(Debug, Default)]
pub struct Completion {
    /// The byte at which the word starts, with its opening quote if it has one.
    pub start: usize,
    /// What may replace the text from there to the cursor, in order.
    pub candidates: Vec<String>,
    /// Whether the word is an open string that may name a file.
    pub is_path: bool,
}

/// Something that may be written at the cursor.
enum Candidate {
    /// Written as it is, and then `suffix`.
    Word {
        word: String,
        suffix: &'static str,
    },
    /// Written in double quotes if it needs them.
    Name(String),
    /// Written in single quotes.
    Text(String),
    Path,
}

/// The ways to finish what ends at the byte `cursor` of `script`.
pub fn complete(database: &Database, script: &str, cursor: usize) -> Completion {
    let Some((head, tail)) = script.split_at_checked(cursor) else {
        return Completion::default();
    };
    let mut before = lex(head);
    let typed = before.pop_if(|last| last.end() == cursor && is_unfinished(last));
    if typed.is_some_and(|typed| !typed.is_name() && typed.kind != Kind::Text) {
        return Completion::default();
    }
    before.retain(|lexeme| lexeme.kind != Kind::Comment);
    let before = before.rsplit(|token| token.is(";")).next().unwrap_or(&[]);
    let quote = typed
        .filter(|typed| typed.is_open)
        .map(|open| &open.text[..1]);
    let closed_tail = quote.and_then(|quote| tail.strip_prefix(quote));
    let after = tokens(closed_tail.unwrap_or(tail));
    let after = after.split(|token| token.is(";")).next().unwrap_or(&[]);
    let context = Context {
        catalog: Catalog(&database.session),
        statement: &[before, after].concat(),
        has_typed: typed.is_some(),
    };
    let possible = context.candidates(&levels(before));
    let mut candidates = Vec::from_iter(
        possible
            .iter()
            .filter_map(|candidate| candidate.spelling(typed)),
    );
    if closed_tail.is_some() {
        for candidate in &mut candidates {
            candidate.pop();
        }
    }
    candidates.sort_unstable();
    candidates.dedup();
    Completion {
        start: typed.map_or(cursor, |typed| typed.start),
        candidates,
        is_path: quote == Some("'")
            && possible
                .iter()
                .any(|candidate| matches!(candidate, Candidate::Path)),
    }
}

/// Whether the next letter would become part of `lexeme`.
fn is_unfinished(lexeme: &Lexeme) -> bool {
    let is_line_comment = lexeme.text.starts_with("--") && !lexeme.text.ends_with('\n');
    lexeme.is_open || is_line_comment || matches!(lexeme.kind, Kind::Word | Kind::Number)
}

impl Candidate {
    fn word(word: impl Into<String>, suffix: &'static str) -> Self {
        let word = word.into();
        Self::Word { word, suffix }
    }

    fn keyword(word: &str) -> Self {
        Self::word(word.to_uppercase(), " ")
    }

    /// How to write it, if it starts with what has been `typed`.
    fn spelling(&self, typed: Option<Lexeme>) -> Option<String> {
        let quoted = |text: &str, quote: &str| {
            format!("{quote}{}{quote}", text.replace(quote, &quote.repeat(2)))
        };
        let (value, spelling) = match (self, typed.map_or(Kind::Word, |typed| typed.kind)) {
            (Self::Word { word, suffix }, Kind::Word) => (word, format!("{word}{suffix}")),
            (Self::Name(name), Kind::Word) if keywords::is_plain(name) => (name, name.clone()),
            (Self::Name(name), Kind::Word | Kind::Quoted) => (name, quoted(name, "\"")),
            (Self::Text(text), Kind::Word | Kind::Text) => (text, quoted(text, "'")),
            _ => return None,
        };
        let prefix = typed.map(|typed| typed.value()).unwrap_or_default();
        let matches = value.to_lowercase().starts_with(&prefix.to_lowercase());
        matches.then_some(spelling)
    }
}
