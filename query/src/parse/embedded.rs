//! Queries, with our row-returning statements inside them.
//!
//! No dialect hook reaches a subquery, so each such statement is parsed here, and its tokens are
//! replaced by a SELECT from a placeholder function that the planner binds.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::clauses::{Words, is_word};
use super::{Embedded, Periods, Query};
use crate::Result;

/// The function that stands for an embedded statement. Its argument is the statement's number.
pub const PLACEHOLDER: &str = "embedded statement";

const OPENINGS: [[&str; 2]; 3] = [
    ["SAMPLE", "NEGATIVE"],
    ["EVALUATE", "MODEL"],
    ["CROSS", "VALIDATE"],
];

/// Tokens in which each of our statements has given way to its placeholder.
#[derive(Default)]
pub struct Spliced {
    pub tokens: Vec<TokenWithSpan>,
    embedded: Vec<Embedded>,
}

/// Parses all that is left of `words` as a query.
pub fn query(words: &mut Words) -> Result<Query> {
    if !OPENINGS
        .iter()
        .any(|[first, _]| is_word(words.peek(), first))
    {
        return Spliced::read(words)?.into_query();
    }
    let mut whole = Spliced::default();
    whole.embed(words)?;
    words.finish()?;
    whole.into_query()
}

impl Spliced {
    /// Takes all that is left of `words`.
    pub fn read(words: &mut Words) -> Result<Self> {
        let mut spliced = Self::default();
        while *words.peek() != Token::EOF {
            let opens = |[first, second]: &[&str; 2]| {
                is_word(words.peek(), first)
                    && is_word(&words.0.peek_nth_token_ref(1).token, second)
            };
            let last = spliced.tokens.last().map(|last| &last.token);
            if last == Some(&Token::LParen) && OPENINGS.iter().any(opens) {
                spliced.embed(words)?;
                if *words.peek() != Token::RParen {
                    return Err(words.expected(")"));
                }
            }
            spliced.tokens.push(words.0.next_token());
        }
        Ok(spliced)
    }

    pub fn into_query(self) -> Result<Query> {
        let (mut select, embedded) = (Words::new(self.tokens), self.embedded);
        let ast = select.0.parse_query()?;
        select.finish()?;
        Ok(Query { ast, embedded })
    }

    fn embed(&mut self, words: &mut Words) -> Result<()> {
        let number = self.embedded.len();
        self.tokens
            .extend(placeholder(number, words.0.peek_token_ref()));
        self.embedded.push(statement(words)?);
        Ok(())
    }
}

fn placeholder(number: usize, first: &TokenWithSpan) -> [TokenWithSpan; 7] {
    let tokens = [
        Token::make_keyword("SELECT"),
        Token::Mul,
        Token::make_keyword("FROM"),
        Token::make_word(PLACEHOLDER, Some('"')),
        Token::LParen,
        Token::Number(number.to_string(), false),
        Token::RParen,
    ];
    tokens.map(|token| TokenWithSpan::new(token, first.span))
}

fn statement(words: &mut Words) -> Result<Embedded> {
    if words.accept("SAMPLE") {
        return sample(words);
    }
    if words.accept("CROSS") {
        return cross_validate(words);
    }
    words.expect("EVALUATE")?;
    words.expect("MODEL")?;
    Ok(Embedded::Evaluate {
        model: words.name("a model")?,
        graph: words
            .accept("ON")
            .then(|| words.name("a graph"))
            .transpose()?,
        bounds: words.bounds()?,
        options: words.options()?,
    })
}

fn sample(words: &mut Words) -> Result<Embedded> {
    words.expect("NEGATIVE")?;
    let sampler = match words.peek() {
        Token::SingleQuotedString(_) => words.0.parse_literal_string()?,
        token if is_word(token, "FROM") => return Err(words.expected("a sampler, such as DINS")),
        _ => words.name("a sampler")?,
    };
    words.expect("FROM")?;
    let edges = words.selection()?;
    let limit = words.accept("LIMIT").then(|| words.0.parse_literal_uint());
    let limit = limit.transpose()?.map(|limit| limit as usize);
    Ok(Embedded::Sample {
        sampler,
        edges,
        limit,
    })
}

fn cross_validate(words: &mut Words) -> Result<Embedded> {
    words.expect("VALIDATE")?;
    let kinds = words.list(|words| words.name("a kind of model"))?;
    words.expect("ON")?;
    let mut edges = super::Selection {
        graph: words.name("a graph")?,
        bounds: words.bounds()?,
        options: Default::default(),
    };
    words.expect("BY")?;
    let by = match words.peek() {
        Token::LParen => Periods::Dates(words.bracketed(|words| Ok(words.0.parse_expr()?))?),
        _ => words.choose(&[
            ("MONTH", Periods::Month),
            ("WEEK", Periods::Week),
            ("DAY", Periods::Day),
        ])?,
    };
    edges.options = words.options()?;
    Ok(Embedded::CrossValidate { kinds, edges, by })
}
