//! Parses DELETE and UPDATE as queries for the row ids of the rows to change.

use sqlparser::ast::Expr;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::nested_statements::QueryTokens;
use super::parser::{StatementParser, is_word, literal_text};
use super::{Query, Statement};
use crate::{Error, Result};

/// The schema under which a graph or a table has one more column, [`ROW_ID`]. A subquery that names
/// it in the usual way does not see that column.
pub const WITH_ROW_IDS: &str = "numbered rows";
/// The column of row ids. A row's id is the number of rows inserted before it.
pub const ROW_ID: &str = "(number of the row)";

/// `FROM t [[AS] alias] [WHERE condition]`
pub fn delete(parser: &mut StatementParser) -> Result<Statement> {
    parser.expect("FROM")?;
    let mut query = RowQuery::start(parser)?;
    let condition = query.condition("DELETE", "WHERE or the end of the statement")?;
    let select = query.tokens([Token::make_keyword("SELECT"), quoted(ROW_ID)]);
    let (table, from) = (query.table.clone(), query.from());
    let row_ids = query.finish([select, from, condition].concat())?;
    Ok(Statement::Delete { table, row_ids })
}

/// `t [[AS] alias] SET column = value, ... [FROM relations] [WHERE condition]`
pub fn update(parser: &mut StatementParser) -> Result<Statement> {
    let mut query = RowQuery::start(parser)?;
    query.parser.expect("SET")?;
    let (mut columns, mut values) = (Vec::new(), Vec::new());
    while columns.is_empty() || query.parser.0.consume_token(&Token::Comma) {
        let (at, column) = (query.parser.location(), query.parser.name("a column")?);
        if columns.contains(&column) {
            return Err(Error::invalid(format!("the column {column} is set twice")).at(at));
        }
        values.extend(query.tokens([Token::Comma]));
        values.extend(query.value(&column)?);
        let alias = quoted(&format!("(value {})", columns.len()));
        values.extend(query.tokens([Token::make_keyword("AS"), alias]));
        columns.push(column);
    }
    let (mut select, mut from) = (vec![Token::make_keyword("SELECT")], query.from());
    if query.parser.accept("FROM") {
        // A row that has several matches is set once if they agree on its values.
        select.push(Token::make_keyword("DISTINCT"));
        from.extend(query.tokens([Token::Comma]));
        let relation = |parser: &mut StatementParser| Ok(parser.0.parse_table_and_joins()?);
        from.extend(query.read(|parser| parser.list(relation))?.1);
    }
    let condition =
        query.condition("UPDATE", "a comma, FROM, WHERE or the end of the statement")?;
    let select = query.tokens(select.into_iter().chain([quoted(ROW_ID)]));
    let order = ["ORDER", "BY"].map(Token::make_keyword).into_iter();
    let order = query.tokens(order.chain([quoted(ROW_ID)]));
    Ok(Statement::Update {
        table: query.table.clone(),
        columns,
        values: query.finish([select, values, from, condition, order].concat())?,
    })
}

fn quoted(name: &str) -> Token {
    Token::make_word(name, Some('"'))
}

/// Builds a query over a table with row ids from the clauses of a statement.
struct RowQuery {
    table: String,
    alias: String,
    /// That of the table's name, which the added tokens share.
    span: Span,
    /// All that follows the table and its alias, and a parser of the same tokens.
    rest: QueryTokens,
    parser: StatementParser,
}

impl RowQuery {
    fn start(parser: &mut StatementParser) -> Result<Self> {
        let span = parser.0.peek_token_ref().span;
        let table = parser.name("a graph or a table")?;
        let is_clause = |token: &Token| {
            let clauses = ["SET", "WHERE", "USING", "ORDER", "LIMIT", "RETURNING"];
            !matches!(token, Token::Word(_)) || clauses.iter().any(|word| is_word(token, word))
        };
        let alias = match parser.accept("AS") || !is_clause(parser.peek()) {
            true => parser.name("an alias")?,
            false => table.clone(),
        };
        let rest = QueryTokens::read(parser)?;
        Ok(Self {
            table,
            alias,
            span,
            parser: StatementParser::new(rest.tokens.clone()),
            rest,
        })
    }

    fn tokens(&self, tokens: impl IntoIterator<Item = Token>) -> Vec<TokenWithSpan> {
        let spanned = |token| TokenWithSpan::new(token, self.span);
        tokens.into_iter().map(spanned).collect()
    }

    /// The result of `rule`, and the tokens that it has consumed.
    fn read<T>(
        &mut self,
        rule: impl FnOnce(&mut StatementParser) -> Result<T>,
    ) -> Result<(T, Vec<TokenWithSpan>)> {
        let start = self.parser.0.index();
        let parsed = rule(&mut self.parser)?;
        let count = self.parser.0.index() - start;
        let consumed = self.rest.tokens.iter().skip(start).take(count);
        Ok((parsed, consumed.cloned().collect()))
    }

    /// `= value`. A literal stays the text that was written, as it does in an INSERT.
    fn value(&mut self, column: &str) -> Result<Vec<TokenWithSpan>> {
        if *self.parser.peek() == Token::Period {
            let message = "name the column to set without its table, as in SET weight = 1";
            return Err(Error::syntax(message, self.parser.location()));
        }
        if !self.parser.0.consume_token(&Token::Eq) {
            return Err(self.parser.expected(&format!("= and a value for {column}")));
        }
        let (value, tokens): (Expr, _) = self.read(|parser| Ok(parser.0.parse_expr()?))?;
        let text = literal_text(&value).map(Token::SingleQuotedString);
        Ok(text.map_or(tokens, |text| self.tokens([text])))
    }

    fn from(&self) -> Vec<TokenWithSpan> {
        self.tokens([
            Token::make_keyword("FROM"),
            quoted(WITH_ROW_IDS),
            Token::Period,
            quoted(&self.table),
            Token::make_keyword("AS"),
            quoted(&self.alias),
        ])
    }

    /// `[WHERE condition]`, which ends the `statement`.
    fn condition(&mut self, statement: &str, expected: &str) -> Result<Vec<TokenWithSpan>> {
        let (condition, tokens) = self.read(StatementParser::bounds)?;
        match (self.parser.peek(), condition) {
            (Token::EOF, _) => Ok(tokens),
            (_, None) => Err(self.parser.expected(expected)),
            (_, Some(_)) => Err(self.parser.expected(&format!(
                "the end of the {statement}; to choose rows by a join or a limit, use a subquery"
            ))),
        }
    }

    fn finish(mut self, tokens: Vec<TokenWithSpan>) -> Result<Query> {
        self.rest.tokens = tokens;
        self.rest.into_query()
    }
}
