//! The tokens that spell a value.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Value;
use crate::{Error, Result};

/// How many lists may lie inside each other.
const MAX_NESTING: usize = 16;

/// What stands around a placeholder, which decides its brackets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlaceholderContext {
    /// `IN ?` or `BY ?`
    BareChoices,
    /// `IN (?)` or `BY (?)`
    BracketedChoices,
    /// `-?`
    Negated,
    /// `t.?` or `AS ?`, where sqlparser would take text for a name.
    Name,
    Other,
}

impl PlaceholderContext {
    pub fn of(tokens: &[TokenWithSpan], index: usize) -> Self {
        let token = |offset| Some(&tokens.get(index.checked_add_signed(offset)?)?.token);
        let takes_choices = |offset| matches!(token(offset), Some(Token::Word(word)) if matches!(word.keyword, Keyword::IN | Keyword::BY));
        match (token(-1), token(1)) {
            _ if takes_choices(-1) => Self::BareChoices,
            (Some(Token::LParen), Some(Token::RParen)) if takes_choices(-2) => {
                Self::BracketedChoices
            }
            (Some(Token::Minus), _) => Self::Negated,
            (Some(Token::Period), _) | (_, Some(Token::Period)) => Self::Name,
            (Some(Token::Word(word)), _) if word.keyword == Keyword::AS => Self::Name,
            _ => Self::Other,
        }
    }
}

pub fn tokens(value: &Value, context: PlaceholderContext) -> Result<Vec<Token>> {
    let mut out = Vec::new();
    match (value, context) {
        (_, PlaceholderContext::Name) => {
            return Err(Error::invalid(
                "a parameter is a value, and cannot be a name",
            ));
        }
        (Value::List(items), PlaceholderContext::BareChoices) => {
            out.push(Token::LParen);
            choices(items, &mut out)?;
            out.push(Token::RParen);
        }
        (Value::List(items), PlaceholderContext::BracketedChoices) => choices(items, &mut out)?,
        // DataFusion would join the two signs of a negative number.
        (Value::Integer(_) | Value::Double(_), PlaceholderContext::Negated) => {
            out.push(Token::LParen);
            spell(value, 0, &mut out)?;
            out.push(Token::RParen);
        }
        _ => spell(value, 0, &mut out)?,
    }
    Ok(out)
}

fn choices(items: &[Value], out: &mut Vec<Token>) -> Result<()> {
    if items.is_empty() {
        // SQL has no `IN ()`.
        out.extend(["SELECT", "NULL", "WHERE", "FALSE"].map(Token::make_keyword));
    }
    separated(items, 1, out)
}

fn separated(items: &[Value], depth: usize, out: &mut Vec<Token>) -> Result<()> {
    if depth > MAX_NESTING {
        let message = format!("a parameter has at most {MAX_NESTING} levels of lists");
        return Err(Error::invalid(message));
    }
    for (index, item) in items.iter().enumerate() {
        out.extend((index > 0).then_some(Token::Comma));
        spell(item, depth, out)?;
    }
    Ok(())
}

/// A number is one token with its sign, so that no operator beside it can come between the two.
fn spell(value: &Value, depth: usize, out: &mut Vec<Token>) -> Result<()> {
    let number = |digits: String| Token::Number(digits, false);
    match value {
        Value::Null => out.push(Token::make_keyword("NULL")),
        Value::Boolean(true) => out.push(Token::make_keyword("TRUE")),
        Value::Boolean(false) => out.push(Token::make_keyword("FALSE")),
        Value::Integer(integer) => out.push(number(integer.to_string())),
        Value::Double(float) => out.push(number(format!("{float:?}"))),
        Value::Text(text) => out.push(Token::SingleQuotedString(text.clone())),
        Value::Timestamp(time) => out.extend([
            Token::make_keyword("TIMESTAMP"),
            Token::SingleQuotedString(time.to_string()),
        ]),
        Value::Span(span) => out.extend([
            Token::make_keyword("INTERVAL"),
            Token::SingleQuotedString(span.to_string()),
        ]),
        Value::List(items) => {
            out.push(Token::LBracket);
            separated(items, depth + 1, out)?;
            out.push(Token::RBracket);
        }
    }
    Ok(())
}
