//! The form of each statement.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tidegraph_core::suggestion;

use super::clauses::{Words, is_word};
use super::delete::delete;
use super::embedded::query;
use super::{Creation, GraphContents, Object, Query, Statement};
use crate::{Error, Result};

type Rule = fn(&mut Words) -> Result<Statement>;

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
    let words = &mut Words::new(tokens);
    if starts_query(words.peek()) {
        return query(words).map(Statement::Query);
    }
    let Some((_, rule)) = RULES.iter().find(|(word, _)| words.accept(word)) else {
        let first = words.peek().to_string();
        let hint = suggestion(&first, first_words());
        let message = format!("no statement starts with {first}{hint}");
        return Err(Error::syntax(message, words.location()));
    };
    let statement = rule(words)?;
    words.finish()?;
    Ok(statement)
}

fn starts_query(token: &Token) -> bool {
    *token == Token::LParen || QUERY_WORDS.iter().any(|word| is_word(token, word))
}

fn creation(words: &mut Words, what: &str, or_replace: bool) -> Result<Creation> {
    Ok(Creation {
        or_replace,
        if_not_exists: words.accept("IF NOT EXISTS"),
        name: words.name(what)?,
    })
}

fn create(words: &mut Words) -> Result<Statement> {
    let at = words.location();
    let or_replace = words.accept("OR REPLACE");
    let temporary = words.accept("TEMP") || words.accept("TEMPORARY");
    if words.accept("GRAPH") {
        let message = "a graph is neither temporary nor replaced; use DROP GRAPH IF EXISTS";
        return match temporary || or_replace {
            true => Err(Error::syntax(message, at)),
            false => create_graph(words),
        };
    }
    let rule = if words.accept("TABLE") {
        create_table
    } else if words.accept("VIEW") {
        create_view
    } else {
        return Err(words.expected("GRAPH, TEMP TABLE or TEMP VIEW"));
    };
    if !temporary {
        let message = "tables and views are not saved; write CREATE TEMP TABLE or CREATE TEMP VIEW, \
                       or keep the rows with CREATE GRAPH or COPY ... TO";
        return Err(Error::syntax(message, at));
    }
    rule(words, or_replace)
}

fn create_graph(words: &mut Words) -> Result<Statement> {
    let target = creation(words, "a graph", false)?;
    let declared = if words.accept("FROM") {
        Some(GraphContents::Files(words.path()?))
    } else if *words.peek() == Token::LParen {
        Some(GraphContents::Columns(words.bracketed(Words::column)?))
    } else {
        None
    };
    let options = words.options()?;
    let contents = match declared {
        Some(contents) => contents,
        None if words.accept("AS") => GraphContents::Query(query(words)?),
        None => return Err(words.expected("FROM 'path', AS SELECT or a list of columns")),
    };
    Ok(Statement::CreateGraph {
        target,
        contents,
        options,
    })
}

fn create_table(words: &mut Words, or_replace: bool) -> Result<Statement> {
    let target = creation(words, "a table", or_replace)?;
    let columns = match words.peek() {
        Token::LParen => words.bracketed(Words::column)?,
        _ => Vec::new(),
    };
    let query = words.accept("AS").then(|| query(words)).transpose()?;
    if columns.is_empty() && query.is_none() {
        return Err(words.expected("AS SELECT or a list of columns"));
    }
    Ok(Statement::CreateTable {
        target,
        columns,
        query,
    })
}

fn create_view(words: &mut Words, or_replace: bool) -> Result<Statement> {
    let target = creation(words, "a view", or_replace)?;
    words.expect("AS")?;
    let query = query(words)?;
    Ok(Statement::CreateView { target, query })
}

fn insert(words: &mut Words) -> Result<Statement> {
    words.expect("INTO")?;
    let table = words.name("a graph")?;
    let [first, second, third] = words.0.peek_tokens_ref().map(|token| &token.token);
    let names_columns =
        *first == Token::LParen && (!starts_query(second) || *third == Token::Comma);
    let columns = match names_columns {
        true => words.bracketed(|words| words.name("a column"))?,
        false => Vec::new(),
    };
    let query = query(words)?;
    Ok(Statement::Insert {
        table,
        columns,
        query,
    })
}

fn copy(words: &mut Words) -> Result<Statement> {
    let query = if words.0.consume_token(&Token::LParen) {
        query(&mut Words::new(words.rest_of_brackets()?))?
    } else if is_word(&words.0.peek_nth_token_ref(1).token, "FROM") {
        let graph = words.name("a graph")?;
        words.expect("FROM")?;
        let (path, options) = (words.path()?, words.options()?);
        return Ok(Statement::CopyFrom {
            graph,
            path,
            options,
        });
    } else {
        select_all(words)?
    };
    words.expect("TO")?;
    let (path, options) = (words.path()?, words.options()?);
    Ok(Statement::CopyTo {
        query,
        path,
        options,
    })
}

/// `SELECT * FROM` the next token.
fn select_all(words: &mut Words) -> Result<Query> {
    let relation = words.0.next_token();
    let opening = [
        Token::make_keyword("SELECT"),
        Token::Mul,
        Token::make_keyword("FROM"),
    ];
    let opening = opening.map(|token| TokenWithSpan::new(token, relation.span));
    query(&mut Words::new(
        opening.into_iter().chain([relation]).collect(),
    ))
}

fn drop(words: &mut Words) -> Result<Statement> {
    let object = words.choose(&[
        ("GRAPH", Object::Graph),
        ("MODEL", Object::Model),
        ("TABLE", Object::Table),
        ("VIEW", Object::Table),
    ])?;
    let if_exists = words.accept("IF EXISTS");
    let name = words.name("what to drop")?;
    Ok(Statement::Drop {
        object,
        name,
        if_exists,
    })
}

fn show(words: &mut Words) -> Result<Statement> {
    let lists = [
        ("GRAPHS", Some(Object::Graph)),
        ("MODELS", Some(Object::Model)),
        ("TABLES", Some(Object::Table)),
        ("SETTINGS", None),
    ];
    Ok((words.choose(&lists)?).map_or(Statement::ShowSettings, Statement::Show))
}

/// `name {= | TO} {value | DEFAULT}`
fn set(words: &mut Words) -> Result<Statement> {
    let name = words.name("a setting")?;
    if !words.0.consume_token(&Token::Eq) && !words.accept("TO") {
        return Err(words.expected(&format!("= and a value for {name}")));
    }
    let value = (!words.accept("DEFAULT")).then(|| words.option_value(&name));
    let value = value.transpose()?;
    Ok(Statement::Set { name, value })
}

fn reset(words: &mut Words) -> Result<Statement> {
    let name = words.name("a setting")?;
    Ok(Statement::Set { name, value: None })
}

/// `COMPACT [DATABASE | [GRAPH] g]`
fn compact(words: &mut Words) -> Result<Statement> {
    if *words.peek() == Token::EOF || words.accept("DATABASE") {
        return Ok(Statement::Compact(None));
    }
    words.accept("GRAPH");
    Ok(Statement::Compact(Some(words.name("a graph")?)))
}

fn check(words: &mut Words) -> Result<Statement> {
    words.expect("DATABASE").map(|()| Statement::Check)
}

fn backup(words: &mut Words) -> Result<Statement> {
    words.accept("DATABASE");
    words.expect("TO")?;
    words.path().map(Statement::Backup)
}

fn help(words: &mut Words) -> Result<Statement> {
    let topic = std::iter::from_fn(|| match words.0.next_token().token {
        Token::EOF => None,
        Token::SingleQuotedString(text) => Some(text),
        token => Some(token.to_string()),
    });
    Ok(Statement::Help(Vec::from_iter(topic).join(" ")))
}

fn describe(words: &mut Words) -> Result<Statement> {
    let is_last = words.0.peek_nth_token_ref(1).token == Token::EOF;
    match words.peek() {
        Token::SingleQuotedString(_) => select_all(words).map(Statement::DescribeQuery),
        token if !is_last && starts_query(token) => query(words).map(Statement::DescribeQuery),
        _ => {
            let _ = !is_last && (words.accept("GRAPH") || words.accept("MODEL"));
            words
                .name("a graph or a model")
                .map(Statement::DescribeName)
        }
    }
}

fn explain(words: &mut Words) -> Result<Statement> {
    let (analyze, verbose) = (words.accept("ANALYZE"), words.accept("VERBOSE"));
    if !starts_query(words.peek()) {
        return Err(words.expected("SELECT, SAMPLE, EVALUATE or CROSS VALIDATE"));
    }
    let query = query(words)?;
    Ok(Statement::Explain {
        query,
        analyze,
        verbose,
    })
}

fn model_creation(words: &mut Words) -> Result<Creation> {
    let or_replace = words.accept("OR REPLACE");
    words.expect("MODEL")?;
    creation(words, "a model", or_replace)
}

fn train(words: &mut Words) -> Result<Statement> {
    let target = model_creation(words)?;
    words.expect("USING")?;
    let kind = words.name("a kind of model")?;
    words.expect("ON")?;
    let edges = words.selection()?;
    Ok(Statement::Train {
        target,
        kind,
        edges,
    })
}

fn export(words: &mut Words) -> Result<Statement> {
    words.expect("MODEL")?;
    let model = words.name("a model")?;
    words.expect("TO")?;
    let path = words.path()?;
    Ok(Statement::ExportModel { model, path })
}

fn import(words: &mut Words) -> Result<Statement> {
    let target = model_creation(words)?;
    words.expect("FROM")?;
    let path = words.path()?;
    words.expect("ON")?;
    let graph = words.name("a graph")?;
    Ok(Statement::ImportModel {
        target,
        path,
        graph,
    })
}
