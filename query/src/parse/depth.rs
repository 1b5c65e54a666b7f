//! Bounds how deep a statement's syntax tree can be, before anything recurses over it.
//!
//! sqlparser limits brackets, but reads `a OR b OR c ...` and `x UNION y UNION z ...` in a loop, into
//! a tree as deep as the chain is long.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::{Error, Result};

/// The most tokens in one expression, those of the brackets around it included.
const MOST_DEPTH: usize = 8000;
/// A UNION counts as this many tokens.
const SET_OPERATOR: usize = 8;

/// An upper bound on the depth of the tree that `tokens` make.
pub fn depth(tokens: &[TokenWithSpan]) -> Result<usize> {
    // For each open bracket: the depth outside it, and where its items start from.
    let mut brackets = Vec::new();
    let (mut floor, mut current, mut deepest) = (0, 0, 0);
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket => {
                brackets.push((floor, current));
                current += 1;
                floor = current;
            }
            Token::RParen | Token::RBracket => {
                (floor, current) = brackets.pop().unwrap_or((floor, current))
            }
            Token::Comma => current = floor,
            Token::Word(word)
                if matches!(
                    word.keyword,
                    Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT
                ) =>
            {
                floor += SET_OPERATOR;
                current = floor;
            }
            _ => current += 1,
        }
        if current > MOST_DEPTH {
            let message = format!(
                "the statement is too deep: an expression has at most {MOST_DEPTH} tokens, and a query {} UNIONs; \
                 use IN (...), VALUES or a join",
                MOST_DEPTH / SET_OPERATOR
            );
            return Err(Error::syntax(message, token.span.start));
        }
        deepest = deepest.max(current);
    }
    Ok(deepest)
}
