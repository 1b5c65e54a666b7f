//! The form of each statement.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tidegraph_core::suggestion;

use super::delete::delete;
use super::nested_statements::query;
use super::parser::{StatementParser, is_word};
use super::{CreateTarget, GraphContents, Object, Query, Statement};
use crate::{Error, Result};

type Rule = fn(&mut StatementParser) -> Result<Statement>;

/// The first word of each statement that is not a query, and the rule for what follows it.
const RULES: [(&str, Rule); 17] = [
    ("CREATE", create),
    ("INSERT", insert),
    ("DELETE", delete),
    ("COPY", copy),
    ("DROP", drop),
    ("SHOW", show),
    ("DESCRIBE", describe),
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

fn create_target(
    parser: &mut StatementParser,
    what: &str,
    or_replace: bool,
) -> Result<CreateTarget> {
    Ok(CreateTarget {
        or_replace,
        if_not_exists: parser.accept("IF NOT EXISTS"),
        name: parser.name(what)?,
    })
}

fn create(parser: &mut StatementParser) -> Result<Statement> {
    let at = parser.location();
    let or_replace = parser.accept("OR REPLACE");
    let temporary = parser.accept("TEMP") || parser.accept("TEMPORARY");
    if parser.accept("GRAPH") {
        let message = "a graph is neither temporary nor replaced; use DROP GRAPH IF EXISTS";
        return match temporary || or_replace {
            true => Err(Error::syntax(message, at)),
            false => create_graph(parser),
        };
    }
    let rule = if parser.accept("TABLE") {
        create_table
    } else if parser.accept("VIEW") {
        create_view
    } else {
        return Err(parser.expected("GRAPH, TEMP TABLE or TEMP VIEW"));
    };
    if !temporary {
        let message = "tables and views are not saved; write CREATE TEMP TABLE or CREATE TEMP VIEW, \
                       or keep the rows with CREATE GRAPH or COPY ... TO";
        return Err(Error::syntax(message, at));
    }
    rule(parser, or_replace)
}

fn create_graph(parser: &mut StatementParser) -> Result<Statement> {
    let target = create_target(parser, "a graph", false)?;
    let declared = if parser.accept("FROM") {
        Some(GraphContents::Files(parser.path()?))
    } else if *parser.peek() == Token::LParen {
        Some(GraphContents::Columns(
            parser.bracketed(StatementParser::column)?,
        ))
    } else {
        None
    };
    let options = parser.options()?;
    let contents = match declared {
        Some(contents) => contents,
        None if parser.accept("AS") => GraphContents::Query(query(parser)?),
        None => return Err(parser.expected("FROM 'path', AS SELECT or a list of columns")),
    };
    Ok(Statement::CreateGraph {
        target,
        contents,
        options,
    })
}

fn create_table(parser: &mut StatementParser, or_replace: bool) -> Result<Statement> {
    let target = create_target(parser, "a table", or_replace)?;
    let columns = match parser.peek() {
        Token::LParen => parser.bracketed(StatementParser::column)?,
        _ => Vec::new(),
    };
    let query = parser.accept("AS").then(|| query(parser)).transpose()?;
    if columns.is_empty() && query.is_none() {
        return Err(parser.expected("AS SELECT or a list of columns"));
    }
    Ok(Statement::CreateTable {
        target,
        columns,
        query,
    })
}

fn create_view(parser: &mut StatementParser, or_replace: bool) -> Result<Statement> {
    let target = create_target(parser, "a view", or_replace)?;
    parser.expect("AS")?;
    let query = query(parser)?;
    Ok(Statement::CreateView { target, query })
}

fn insert(parser: &mut StatementParser) -> Result<Statement> {
    parser.expect("INTO")?;
    let table = parser.name("a graph")?;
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
        let graph = parser.name("a graph")?;
        parser.expect("FROM")?;
        let (path, options) = (parser.path()?, parser.options()?);
        return Ok(Statement::CopyFrom {
            graph,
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

/// `SELECT * FROM` the next token.
fn select_all(parser: &mut StatementParser) -> Result<Query> {
    let relation = parser.0.next_token();
    let opening = [
        Token::make_keyword("SELECT"),
        Token::Mul,
        Token::make_keyword("FROM"),
    ];
    let opening = opening.map(|token| TokenWithSpan::new(token, relation.span));
    query(&mut StatementParser::new(
        opening.into_iter().chain([relation]).collect(),
    ))
}

fn drop(parser: &mut StatementParser) -> Result<Statement> {
    let object = parser.choose(&[
        ("GRAPH", Object::Graph),
        ("MODEL", Object::Model),
        ("TABLE", Object::Table),
        ("VIEW", Object::Table),
    ])?;
    let if_exists = parser.accept("IF EXISTS");
    let name = parser.name("what to drop")?;
    Ok(Statement::Drop {
        object,
        name,
        if_exists,
    })
}

fn show(parser: &mut StatementParser) -> Result<Statement> {
    let lists = [
        ("GRAPHS", Some(Object::Graph)),
        ("MODELS", Some(Object::Model)),
        ("TABLES", Some(Object::Table)),
        ("SETTINGS", None),
    ];
    Ok((parser.choose(&lists)?).map_or(Statement::ShowSettings, Statement::Show))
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

/// `COMPACT [DATABASE | [GRAPH] g]`
fn compact(parser: &mut StatementParser) -> Result<Statement> {
    if *parser.peek() == Token::EOF || parser.accept("DATABASE") {
        return Ok(Statement::Compact(None));
    }
    parser.accept("GRAPH");
    Ok(Statement::Compact(Some(parser.name("a graph")?)))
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
            let _ = !is_last && (parser.accept("GRAPH") || parser.accept("MODEL"));
            parser
                .name("a graph or a model")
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
    create_target(parser, "a model", or_replace)
}

fn train(parser: &mut StatementParser) -> Result<Statement> {
    let target = model_target(parser)?;
    parser.expect("USING")?;
    let kind = parser.name("a kind of model")?;
    parser.expect("ON")?;
    let edges = parser.selection()?;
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
    })
}
