//! Bounds how deep a statement's syntax tree and plan can be, before anything recurses over them.
//!
//! sqlparser limits brackets, but reads `a OR b OR c ...`, `x UNION y UNION z ...`, `INT[][][]...`
//! and `FROM a, b, c ...` in a loop, and each becomes a tree as deep as the chain is long.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::{Error, Result};

/// The most tokens in one expression, with those of the deepest brackets inside it.
const MAX_DEPTH: usize = 8000;
/// A UNION, or another link in a chain of relations, counts as this many tokens.
const TOKENS_PER_RELATION: usize = 8;

/// What stands inside one pair of brackets, or outside all.
#[derive(Default)]
struct Level {
    /// The tokens of the item being read. Brackets count as one.
    tokens: usize,
    /// The depth of the deepest brackets in that item.
    inner: usize,
    /// The depth of the deepest earlier item.
    earlier: usize,
    links: usize,
    /// Whether commas separate relations here, as they do after FROM and WITH.
    lists_relations: bool,
}

impl Level {
    fn depth(&self) -> usize {
        self.links * TOKENS_PER_RELATION + self.earlier.max(self.tokens + self.inner)
    }

    fn end_item(&mut self, is_link: bool) {
        self.earlier = self.earlier.max(self.tokens + self.inner);
        (self.tokens, self.inner) = (0, 0);
        self.links += usize::from(is_link);
    }

    /// This level, after the nested level `inside` has closed.
    fn around(mut self, inside: &Level) -> Self {
        self.tokens += 1;
        self.inner = self.inner.max(inside.depth());
        self
    }

    fn add(&mut self, token: &Token, previous: Keyword) {
        use Keyword::{BY, DISTINCT, EXCEPT, FROM, INTERSECT, SELECT, STRUCT};
        use Keyword::{TIMESTAMP, UNION, VALUES, WITH};
        match (token, keyword(token), previous) {
            (Token::Comma, ..) => return self.end_item(self.lists_relations),
            (Token::VerticalBarRightAngleBracket, ..)
            | (Token::Lt, _, STRUCT)
            | (_, UNION | EXCEPT | INTERSECT, _) => return self.end_item(true),
            (_, FROM, DISTINCT) | (_, WITH, TIMESTAMP) => {}
            (_, FROM | WITH, _) => self.lists_relations = true,
            (_, SELECT | VALUES | BY, _) => self.lists_relations = false,
            _ => {}
        }
        self.tokens += 1;
    }
}

fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// An upper bound on the depth of the tree that `tokens` make.
pub fn depth(tokens: &[TokenWithSpan]) -> Result<usize> {
    let (mut outer, mut level) = (Vec::<Level>::new(), Level::default());
    let mut previous = Keyword::NoKeyword;
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                outer.push(std::mem::take(&mut level));
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                level = outer.pop().unwrap_or_default().around(&level);
            }
            other => level.add(other, previous),
        }
        previous = keyword(&token.token);
        if outer.len() + level.depth() > MAX_DEPTH {
            let message = format!(
                "the statement is too deep: an expression has at most {MAX_DEPTH} tokens, and a query {} UNIONs \
                 or relations; use IN (...), VALUES or a join",
                MAX_DEPTH / TOKENS_PER_RELATION
            );
            return Err(Error::syntax(message, token.span.start));
        }
    }
    // Brackets that never close are a syntax error, but the parser descends into them first.
    let whole = outer
        .into_iter()
        .rfold(level, |inside, level| level.around(&inside));
    Ok(whole.depth().min(MAX_DEPTH))
}
