//! Queries, with our row-returning statements inside them.
//!
//! No dialect hook reaches a subquery, so each such statement is parsed here, and its tokens are
//! replaced by a SELECT from a placeholder function that the planner binds.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::asof::with_asof_as_global;
use super::parser::{StatementParser, is_word};
use super::{NestedStatement, Periods, Query};
use crate::Result;

/// The function that stands for a nested statement. Its argument is the statement's index.
pub const PLACEHOLDER: &str = "embedded statement";

const OPENINGS: [[&str; 2]; 3] = [
    ["SAMPLE", "NEGATIVE"],
    ["EVALUATE", "MODEL"],
    ["CROSS", "VALIDATE"],
];

/// A query's tokens, with each nested statement replaced by its placeholder.
#[derive(Default)]
pub struct QueryTokens {
    pub tokens: Vec<TokenWithSpan>,
    nested: Vec<NestedStatement>,
}

/// Parses all that is left of `parser` as a query.
pub fn query(parser: &mut StatementParser) -> Result<Query> {
    if !OPENINGS
        .iter()
        .any(|[first, _]| is_word(parser.peek(), first))
    {
        return QueryTokens::read(parser)?.into_query();
    }
    let mut whole = QueryTokens::default();
    whole.add_nested(parser)?;
    parser.finish()?;
    whole.into_query()
}

impl QueryTokens {
    /// Takes all that is left of `parser`.
    pub fn read(parser: &mut StatementParser) -> Result<Self> {
        let mut query_tokens = Self::default();
        while *parser.peek() != Token::EOF {
            let opens = |[first, second]: &[&str; 2]| {
                is_word(parser.peek(), first)
                    && is_word(&parser.0.peek_nth_token_ref(1).token, second)
            };
            let last = query_tokens.tokens.last().map(|last| &last.token);
            if last == Some(&Token::LParen) && OPENINGS.iter().any(opens) {
                query_tokens.add_nested(parser)?;
                if *parser.peek() != Token::RParen {
                    return Err(parser.expected(")"));
                }
            }
            query_tokens.tokens.push(parser.0.next_token());
        }
        Ok(query_tokens)
    }

    pub fn into_query(self) -> Result<Query> {
        let (tokens, nested) = (with_asof_as_global(self.tokens)?, self.nested);
        let mut select = StatementParser::new(tokens);
        let ast = select.0.parse_query()?;
        select.finish()?;
        Ok(Query { ast, nested })
    }

    fn add_nested(&mut self, parser: &mut StatementParser) -> Result<()> {
        let number = self.nested.len();
        self.tokens
            .extend(placeholder(number, parser.0.peek_token_ref()));
        self.nested.push(statement(parser)?);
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

fn statement(parser: &mut StatementParser) -> Result<NestedStatement> {
    if parser.accept("SAMPLE") {
        return sample(parser);
    }
    if parser.accept("CROSS") {
        return cross_validate(parser);
    }
    parser.expect("EVALUATE")?;
    parser.expect("MODEL")?;
    Ok(NestedStatement::Evaluate {
        model: parser.name("a model")?,
        graph: parser
            .accept("ON")
            .then(|| parser.name("a graph"))
            .transpose()?,
        bounds: parser.bounds()?,
        options: parser.options()?,
    })
}

fn sample(parser: &mut StatementParser) -> Result<NestedStatement> {
    parser.expect("NEGATIVE")?;
    let sampler = match parser.peek() {
        Token::SingleQuotedString(_) => parser.0.parse_literal_string()?,
        token if is_word(token, "FROM") => return Err(parser.expected("a sampler, such as DINS")),
        _ => parser.name("a sampler")?,
    };
    parser.expect("FROM")?;
    let edges = parser.selection()?;
    let limit = parser
        .accept("LIMIT")
        .then(|| parser.0.parse_literal_uint());
    let limit = limit.transpose()?.map(|limit| limit as usize);
    Ok(NestedStatement::Sample {
        sampler,
        edges,
        limit,
    })
}

fn cross_validate(parser: &mut StatementParser) -> Result<NestedStatement> {
    parser.expect("VALIDATE")?;
    let kinds = parser.list(|parser| parser.name("a kind of model"))?;
    parser.expect("ON")?;
    let mut edges = parser.training_selection()?;
    parser.expect("BY")?;
    let by = match parser.peek() {
        Token::LParen => Periods::Dates(parser.bracketed(|parser| Ok(parser.0.parse_expr()?))?),
        _ => parser.choose(&[
            ("MONTH", Periods::Month),
            ("WEEK", Periods::Week),
            ("DAY", Periods::Day),
        ])?,
    };
    edges.options = parser.options()?;
    Ok(NestedStatement::CrossValidate { kinds, edges, by })
}
