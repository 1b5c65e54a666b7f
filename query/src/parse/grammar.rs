//! The form of each statement.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tidegraph_core::suggestion;
use tidegraph_storage::ObjectKind;

use super::changes::{delete, update};
use super::definitions::{alter, create, create_target};
use super::nested_statements::query;
use super::parser::{StatementParser, is_word};
use super::{CreateTarget, Listing, Query, Statement};
use crate::{Error, Result};

type Rule = fn(&mut StatementParser) -> Result<Statement>;

/// The first word of each statement that is not a query, and the rule for what follows it.
const RULES: [(&str, Rule); 23] = [
    ("CREATE", create),
    ("INSERT", insert),
    ("UPDATE", update),
    ("DELETE", delete),
    ("ALTER", alter),
    ("BEGIN", begin),
    ("COMMIT", |parser| {
        Ok(end_transaction(parser, Statement::Commit))
    }),
    ("ROLLBACK", |parser| {
        Ok(end_transaction(parser, Statement::Rollback))
    }),
    ("COPY", copy),
    ("DROP", drop),
    ("SHOW", show),
    ("DESCRIBE", describe),
    ("SUMMARIZE", summarize),
    ("EXPLAIN", explain),
    ("TRAIN", train),
    ("EXPORT", export),
    ("IMPORT", import),
    ("COMPACT", compact),
    ("CHECK", check),
    ("BACKUP", backup),
    ("SET", set),
    ("RESET", reset),
    ("HELP", help),
];
const QUERY_WORDS: [&str; 7] = [
    "SELECT", "WITH", "VALUES", "FROM", "SAMPLE", "EVALUATE", "CROSS",
];

/// The words that a statement can start with.
fn first_words() -> impl Iterator<Item = &'static str> {
    RULES.map(|(word, _)| word).into_iter().chain(QUERY_WORDS)
}

pub fn statement(tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    let parser = &mut StatementParser::new(tokens);
    if starts_query(parser.peek()) {
        return query(parser).map(Statement::Query);
    }
    let Some((_, rule)) = RULES.iter().find(|(word, _)| parser.accept(word)) else {
        let first = parser.peek().to_string();
        let hint = suggestion(&first, first_words());
        let message = format!("no statement starts with {first}{hint}");
        return Err(Error::syntax(message, parser.location()));
    };
    let statement = rule(parser)?;
    parser.finish()?;
    Ok(statement)
}

fn starts_query(token: &Token) -> bool {
    *token == Token::LParen || QUERY_WORDS.iter().any(|word| is_word(token, word))
}

/// `BEGIN [TRANSACTION] [READ ONLY]`
fn begin(parser: &mut StatementParser) -> Result<Statement> {
    parser.accept("TRANSACTION");
    let read_only = parser.accept("READ ONLY");
    Ok(Statement::Begin { read_only })
}

fn end_transaction(parser: &mut StatementParser, statement: Statement) -> Statement {
    parser.accept("TRANSACTION");
    statement
}

fn insert(parser: &mut StatementParser) -> Result<Statement> {
    parser.expect("INTO")?;
    let table = parser.name("a graph or a table")?;
    let [first, second, third] = parser.0.peek_tokens_ref().map(|token| &token.token);
    let names_columns =
        *first == Token::LParen && (!starts_query(second) || *third == Token::Comma);
    let columns = match names_columns {
        true => parser.bracketed(|parser| parser.name("a column"))?,
        false => Vec::new(),
    };
    let query = query(parser)?;
    Ok(Statement::Insert {
        table,
        columns,
        query,
    })
}

fn copy(parser: &mut StatementParser) -> Result<Statement> {
    let query = if parser.0.consume_token(&Token::LParen) {
        query(&mut StatementParser::new(parser.rest_of_brackets()?))?
    } else if is_word(&parser.0.peek_nth_token_ref(1).token, "FROM") {
        let table = parser.name("a graph or a table")?;
        parser.expect("FROM")?;
        let (path, options) = (parser.path()?, parser.options()?);
        return Ok(Statement::CopyFrom {
            table,
            path,
            options,
        });
    } else {
        select_all(parser)?
    };
    parser.expect("TO")?;
    let (path, options) = (parser.path()?, parser.options()?);
    Ok(Statement::CopyTo {
        query,
        path,
        options,
    })
}

/// `SELECT * FROM` the next token, with its arguments if it is a function.
fn select_all(parser: &mut StatementParser) -> Result<Query> {
    let mut relation = vec![parser.0.next_token()];
    let span = relation[0].span;
    if *parser.peek() == Token::LParen {
        relation.push(parser.0.next_token());
        relation.extend(parser.rest_of_brackets()?);
        relation.push(TokenWithSpan::new(Token::RParen, span));
    }
    let opening = [
        Token::make_keyword("SELECT"),
        Token::Mul,
        Token::make_keyword("FROM"),
    ];
    let opening = opening.map(|token| TokenWithSpan::new(token, span));
    query(&mut StatementParser::new(
        opening.into_iter().chain(relation).collect(),
    ))
}

fn drop(parser: &mut StatementParser) -> Result<Statement> {
    let kind = parser.choose(&[
        ("GRAPH", ObjectKind::Graph),
        ("MODEL", ObjectKind::Model),
        ("TABLE", ObjectKind::Table),
        ("VIEW", ObjectKind::View),
    ])?;
    let if_exists = parser.accept("IF EXISTS");
    let name = parser.name("what to drop")?;
    Ok(Statement::Drop {
        kind,
        name,
        if_exists,
    })
}

fn show(parser: &mut StatementParser) -> Result<Statement> {
    let mut listing = parser.choose(&[
        ("GRAPHS", Listing::Graphs),
        ("MODELS", Listing::Models),
        ("TABLES", Listing::Tables),
        ("SCHEMA", Listing::Schema(None)),
        ("FUNCTIONS", Listing::Functions),
        ("SETTINGS", Listing::Settings),
    ])?;
    if let Listing::Schema(only) = &mut listing
        && *parser.peek() != Token::EOF
    {
        *only = Some(parser.name("a graph, a table or a view")?);
    }
    Ok(Statement::Show(listing))
}

/// `SUMMARIZE {name | 'path' | function(...) | query}`
fn summarize(parser: &mut StatementParser) -> Result<Statement> {
    let is_last = parser.0.peek_nth_token_ref(1).token == Token::EOF;
    match parser.peek() {
        token if !is_last && starts_query(token) => query(parser),
        Token::Word(_) | Token::SingleQuotedString(_) => select_all(parser),
        _ => Err(parser.expected("a name, a path in single quotes or a query")),
    }
    .map(Statement::Summarize)
}

/// `name {= | TO} {value | DEFAULT}`
fn set(parser: &mut StatementParser) -> Result<Statement> {
    let name = parser.name("a setting")?;
    if !parser.0.consume_token(&Token::Eq) && !parser.accept("TO") {
        return Err(parser.expected(&format!("= and a value for {name}")));
    }
    let value = (!parser.accept("DEFAULT")).then(|| parser.option_value(&name));
    let value = value.transpose()?;
    Ok(Statement::Set { name, value })
}

fn reset(parser: &mut StatementParser) -> Result<Statement> {
    let name = parser.name("a setting")?;
    Ok(Statement::Set { name, value: None })
}

/// `COMPACT [DATABASE | [GRAPH | TABLE] name]`
fn compact(parser: &mut StatementParser) -> Result<Statement> {
    if *parser.peek() == Token::EOF || parser.accept("DATABASE") {
        return Ok(Statement::Compact(None));
    }
    let _ = parser.accept("GRAPH") || parser.accept("TABLE");
    Ok(Statement::Compact(Some(parser.name("a graph or a table")?)))
}

fn check(parser: &mut StatementParser) -> Result<Statement> {
    parser.expect("DATABASE").map(|()| Statement::Check)
}

fn backup(parser: &mut StatementParser) -> Result<Statement> {
    parser.accept("DATABASE");
    parser.expect("TO")?;
    parser.path().map(Statement::Backup)
}

fn help(parser: &mut StatementParser) -> Result<Statement> {
    let topic = std::iter::from_fn(|| match parser.0.next_token().token {
        Token::EOF => None,
        Token::SingleQuotedString(text) => Some(text),
        token => Some(token.to_string()),
    });
    Ok(Statement::Help(Vec::from_iter(topic).join(" ")))
}

fn describe(parser: &mut StatementParser) -> Result<Statement> {
    let is_last = parser.0.peek_nth_token_ref(1).token == Token::EOF;
    match parser.peek() {
        Token::SingleQuotedString(_) => select_all(parser).map(Statement::DescribeQuery),
        token if !is_last && starts_query(token) => query(parser).map(Statement::DescribeQuery),
        _ => {
            let kinds = ["GRAPH", "TABLE", "VIEW", "MODEL"];
            let _ = !is_last && kinds.iter().any(|kind| parser.accept(kind));
            parser
                .name("a graph, a table or a model")
                .map(Statement::DescribeName)
        }
    }
}

fn explain(parser: &mut StatementParser) -> Result<Statement> {
    let (analyze, verbose) = (parser.accept("ANALYZE"), parser.accept("VERBOSE"));
    if !starts_query(parser.peek()) {
        return Err(parser.expected("SELECT, SAMPLE, EVALUATE or CROSS VALIDATE"));
    }
    let query = query(parser)?;
    Ok(Statement::Explain {
        query,
        analyze,
        verbose,
    })
}

fn model_target(parser: &mut StatementParser) -> Result<CreateTarget> {
    let or_replace = parser.accept("OR REPLACE");
    parser.expect("MODEL")?;
    create_target(parser, ObjectKind::Model, or_replace)
}

fn train(parser: &mut StatementParser) -> Result<Statement> {
    let target = model_target(parser)?;
    parser.expect("USING")?;
    let kind = parser.name("a kind of model")?;
    parser.expect("ON")?;
    let mut edges = parser.training_selection()?;
    edges.options = parser.options()?;
    Ok(Statement::Train {
        target,
        kind,
        edges,
    })
}

fn export(parser: &mut StatementParser) -> Result<Statement> {
    parser.expect("MODEL")?;
    let model = parser.name("a model")?;
    parser.expect("TO")?;
    let path = parser.path()?;
    Ok(Statement::ExportModel { model, path })
}

fn import(parser: &mut StatementParser) -> Result<Statement> {
    let target = model_target(parser)?;
    parser.expect("FROM")?;
    let path = parser.path()?;
    parser.expect("ON")?;
    let graph = parser.name("a graph")?;
    Ok(Statement::ImportModel {
        target,
        path,
        graph,
        options: parser.options()?,
    })
}
