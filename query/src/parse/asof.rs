//! sqlparser reads `ASOF JOIN` only with a `MATCH_CONDITION`. It does read `GLOBAL` before any
//! join, which means nothing here, so that word carries the `ASOF` of the usual form to the planner.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::parser::is_word;
use crate::{Error, Result};

const JOINS: [&str; 7] = [
    "JOIN",
    "INNER JOIN",
    "LEFT JOIN",
    "LEFT OUTER JOIN",
    "RIGHT",
    "FULL",
    "CROSS",
];
/// The first so many of `JOINS` can be ASOF.
const ASOF_JOINS: usize = 4;
const BEFORE_NAMES: [&str; 7] = ["FROM", "JOIN", "AS", "ON", "AND", "OR", "NOT"];

pub fn with_asof_as_global(mut tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    if (tokens.iter()).any(|it| is_word(&it.token, "MATCH_CONDITION")) {
        return Ok(tokens);
    }
    for index in 0..tokens.len() {
        let is = |at: usize, word| tokens.get(at).is_some_and(|it| is_word(&it.token, word));
        // After one of these, the word is a name.
        let is_name = || match index.checked_sub(1).map(|it| &tokens[it].token) {
            Some(word @ Token::Word(_)) => BEFORE_NAMES.iter().any(|it| is_word(word, it)),
            Some(Token::RParen | Token::Number(..) | Token::SingleQuotedString(_)) => false,
            _ => true,
        };
        if !is(index, "ASOF") && !is(index, "GLOBAL") || is_name() {
            continue;
        }
        let follows = |words: &&'static str| {
            (index + 1..)
                .zip(words.split(' '))
                .all(|(at, it)| is(at, it))
        };
        match JOINS.iter().position(follows) {
            None => {}
            Some(0..ASOF_JOINS) if is(index, "ASOF") => {
                tokens[index].token = Token::make_keyword("GLOBAL")
            }
            Some(_) => {
                let message =
                    "this kind of join is not supported; write JOIN, ASOF JOIN or ASOF LEFT JOIN";
                return Err(Error::invalid(message).at(tokens[index].span.start));
            }
        }
    }
    Ok(tokens)
}
