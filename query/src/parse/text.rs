//! Cuts a script into statements, and points at the offending text in one.

use std::sync::Arc;

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use unicode_width::UnicodeWidthStr;

use super::depth::depth;
use super::{Query, Statement, grammar};
use crate::error::ErrorLocation;
use crate::{Error, Params, Result};

/// How many characters an excerpt shows on each side of the fault.
const CONTEXT: usize = 60;
/// The stack that parsing and planning may take for each level of a syntax tree.
const STACK_PER_LEVEL: usize = 16 << 10;

/// One statement of a script, not yet parsed.
pub struct StatementText {
    script: Arc<str>,
    /// Without white space and comments.
    tokens: Vec<TokenWithSpan>,
    /// The error, if the rest of the script cannot be tokenized or the parameters do not match.
    unreadable: Option<Error>,
}

fn tokenize(script: &str) -> (Vec<TokenWithSpan>, Option<Error>) {
    let mut tokens = Vec::new();
    let result =
        Tokenizer::new(&GenericDialect, script).tokenize_with_location_into_buf(&mut tokens);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let error = result
        .err()
        .map(|error| Error::syntax(error.message, error.location));
    (tokens, error)
}

/// Whether `script` is blank or ends in a semicolon that is outside any string or comment.
pub fn is_complete(script: &str) -> bool {
    let (tokens, error) = tokenize(script);
    error.is_none()
        && tokens
            .last()
            .is_none_or(|last| last.token == Token::SemiColon)
}

/// The statements of `script`. A fault in one does not keep those before it from running, but
/// values that do not fit the placeholders do.
pub fn split(script: &str, params: &Params) -> Vec<StatementText> {
    let script: Arc<str> = script.trim_start_matches('\u{feff}').into();
    let (tokens, unreadable) = tokenize(&script);
    let text = |tokens, unreadable| StatementText {
        script: script.clone(),
        tokens,
        unreadable,
    };
    let tokens = match params.is_empty() {
        true => tokens,
        false => match params.bind(&tokens) {
            Ok(bound) => bound,
            Err(mismatch) => return vec![text(Vec::new(), unreadable.or(Some(mismatch)))],
        },
    };
    let (mut statements, mut current) = (Vec::new(), Vec::new());
    for token in tokens {
        match token.token {
            Token::SemiColon if current.is_empty() => {}
            Token::SemiColon => statements.push(text(std::mem::take(&mut current), None)),
            _ => current.push(token),
        }
    }
    if !current.is_empty() || unreadable.is_some() {
        statements.push(text(current, unreadable));
    }
    statements
}

/// The query of a stored view.
pub fn parse_query(sql: &str) -> Result<Query> {
    if let [text] = &split(sql, &Params::default())[..]
        && let Statement::Query(query) = text.with_stack(|| text.parse())?
    {
        return Ok(query);
    }
    Err(Error::invalid("its text is not a query"))
}

/// The text of a literal that stands for a parameter.
fn literal(token: &Token) -> String {
    match token {
        Token::SingleQuotedString(text) => format!("'{}'", text.replace('\'', "''")),
        Token::Number(word, _) if word.parse().is_ok_and(|it: f64| !it.is_finite()) => {
            format!("'{word}'::DOUBLE")
        }
        other => other.to_string(),
    }
}

impl StatementText {
    /// Runs `work` on a stack that suffices to parse and plan the statement. A statement that is too
    /// deep is an error.
    pub fn with_stack<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let stack = depth(&self.tokens)? * STACK_PER_LEVEL;
        stacker::maybe_grow(stack, stack, work)
    }

    pub fn parse(&self) -> Result<Statement> {
        if let Some(error) = &self.unreadable {
            return Err(error.clone());
        }
        let end = self
            .tokens
            .last()
            .map_or(Location::empty(), |last| last.span.end);
        // A placeholder that is still here has no value, which this reports.
        let mut tokens = Params::default().bind(&self.tokens)?;
        // sqlparser lets `||` bind as tightly as `*`. Any operator that it does not know binds
        // more loosely than `+`, which is right for `||` too.
        for TokenWithSpan { token, .. } in &mut tokens {
            if *token == Token::StringConcat {
                *token = Token::CustomBinaryOperator(token.to_string());
            }
        }
        let mut statement = grammar::statement(tokens).map_err(|error| error.at(end))?;
        if let Statement::CreateView { start, sql, .. } = &mut statement {
            *sql = self.text_from(*start);
        }
        Ok(statement)
    }

    /// The statement as it was written from `start` on, with a literal for each parameter.
    fn text_from(&self, start: Location) -> String {
        let (mut characters, mut at) = (self.script.chars(), Location::new(1, 1));
        let mut read_to = |end: Location| {
            let mut text = String::new();
            while at < end
                && let Some(character) = characters.next()
            {
                at = match character {
                    '\n' => Location::new(at.line + 1, 1),
                    _ => Location::new(at.line, at.column + 1),
                };
                text.push(character);
            }
            text
        };
        read_to(start);
        let mut text = String::new();
        // The tokens of one parameter all have the span of its placeholder.
        let groups = self.tokens.chunk_by(|left, right| left.span == right.span);
        for group in groups.filter(|group| group[0].span.start >= start) {
            text += &read_to(group[0].span.start);
            let written = read_to(group[0].span.end);
            text += &match tokenize(&written).0.first().map(|first| &first.token) {
                Some(Token::Placeholder(_)) => {
                    let literals = Vec::from_iter(group.iter().map(|it| literal(&it.token)));
                    format!(" {} ", literals.join(" "))
                }
                _ => written,
            };
        }
        text.trim_end().to_owned()
    }

    /// Adds to `error` the line that it concerns, with a mark under the offending text.
    pub fn explain(&self, mut error: Error, first_line: u64) -> Error {
        let location = error.location.take();
        if let Some(at) = location.and_then(|location| self.locate(&location)) {
            error.excerpt = self.excerpt(at, first_line);
        }
        error
    }

    fn locate(&self, location: &ErrorLocation) -> Option<Location> {
        let spells = |token: &TokenWithSpan, name: &str| match &token.token {
            Token::Word(word) => word.value.eq_ignore_ascii_case(name),
            Token::SingleQuotedString(text) => text.eq_ignore_ascii_case(name),
            _ => false,
        };
        let token = match location {
            ErrorLocation::At(location) => return Some(*location),
            ErrorLocation::Name(name) => self.tokens.iter().find(|token| spells(token, name))?,
            ErrorLocation::Option(name) => {
                let assigns = |token: &Token| matches!(token, Token::Eq | Token::RArrow);
                let mut pairs = self.tokens.windows(2);
                &pairs.rfind(|pair| spells(&pair[0], name) && assigns(&pair[1].token))?[0]
            }
        };
        Some(token.span.start)
    }

    fn excerpt(&self, at: Location, first_line: u64) -> Option<String> {
        let line = self.script.lines().nth(at.line.checked_sub(1)? as usize)?;
        let column = at.column.checked_sub(1)? as usize;
        let skipped = column.saturating_sub(CONTEXT);
        let shown = line.chars().skip(skipped).take(column - skipped + CONTEXT);
        let shown: String = shown
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let cut = if skipped > 0 { "..." } else { "" };
        let label = format!("line {}: {cut}", first_line + at.line - 1);
        let before = String::from_iter(shown.chars().take(column - skipped));
        let indent = " ".repeat(label.len() + before.width());
        Some(format!("{label}{shown}\n{indent}^"))
    }
}
