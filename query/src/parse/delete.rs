//! Parses DELETE as a query for the row ids of the rows to delete.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Statement;
use super::nested_statements::QueryTokens;
use super::parser::{StatementParser, is_word};
use crate::Result;

/// The schema under which a graph has one more column, [`ROW_ID`]. A subquery that names the
/// graph in the usual way does not see that column.
pub const WITH_ROW_IDS: &str = "numbered rows";
/// The column of row ids. An edge's row id is the number of edges inserted before it.
pub const ROW_ID: &str = "(number of the row)";

/// `FROM g [[AS] alias] [WHERE condition]`
pub fn delete(parser: &mut StatementParser) -> Result<Statement> {
    parser.expect("FROM")?;
    let span = parser.0.peek_token_ref().span;
    let graph = parser.name("a graph")?;
    let is_clause = |token: &Token| {
        let clauses = ["WHERE", "USING", "ORDER", "LIMIT", "RETURNING"];
        !matches!(token, Token::Word(_)) || clauses.iter().any(|word| is_word(token, word))
    };
    let alias = match parser.accept("AS") || !is_clause(parser.peek()) {
        true => parser.name("an alias")?,
        false => graph.clone(),
    };
    let quoted = |name: &str| Token::make_word(name, Some('"'));
    let opening = [
        Token::make_keyword("SELECT"),
        quoted(ROW_ID),
        Token::make_keyword("FROM"),
        quoted(WITH_ROW_IDS),
        Token::Period,
        quoted(&graph),
        Token::make_keyword("AS"),
        quoted(&alias),
    ];
    let mut rest = QueryTokens::read(parser)?;
    let mut clause = StatementParser::new(rest.tokens.clone());
    let has_condition = clause.bounds()?.is_some();
    if *clause.peek() != Token::EOF {
        return Err(clause.expected(match has_condition {
            true => "the end of the DELETE; to choose rows by a join or a limit, use a subquery",
            false => "WHERE or the end of the statement",
        }));
    }
    let opening = opening.map(|token| TokenWithSpan::new(token, span));
    rest.tokens.splice(..0, opening);
    let row_ids = rest.into_query()?;
    Ok(Statement::Delete { graph, row_ids })
}
