//! CREATE and ALTER.

use sqlparser::tokenizer::Token;
use tidegraph_storage::{Alteration, ObjectKind, Property, PropertyType};

use super::nested_statements::query;
use super::parser::{StatementParser, is_word};
use super::{Contents, CreateTarget, Statement};
use crate::{Error, Result};

/// `[IF NOT EXISTS] name`
pub fn create_target(
    parser: &mut StatementParser,
    kind: ObjectKind,
    or_replace: bool,
) -> Result<CreateTarget> {
    Ok(CreateTarget {
        kind,
        or_replace,
        is_temporary: false,
        if_not_exists: parser.accept("IF NOT EXISTS"),
        name: parser.name(&format!("a {kind}"))?,
    })
}

pub fn create(parser: &mut StatementParser) -> Result<Statement> {
    let at = parser.location();
    let or_replace = parser.accept("OR REPLACE");
    let is_temporary = parser.accept("TEMP") || parser.accept("TEMPORARY");
    let kind = parser.choose(&[
        ("GRAPH", ObjectKind::Graph),
        ("TABLE", ObjectKind::Table),
        ("VIEW", ObjectKind::View),
    ])?;
    if kind == ObjectKind::Graph && (is_temporary || or_replace) {
        let message = "a graph is neither temporary nor replaced; use DROP GRAPH IF EXISTS";
        return Err(Error::syntax(message, at));
    }
    let target = CreateTarget {
        is_temporary,
        ..create_target(parser, kind, or_replace)?
    };
    match kind {
        ObjectKind::View => create_view(parser, target),
        _ => create_relation(parser, target),
    }
}

/// `[(columns)] [FROM 'path'] [WITH (options)] [AS query]`
fn create_relation(parser: &mut StatementParser, target: CreateTarget) -> Result<Statement> {
    let columns = match parser.peek() {
        Token::LParen => {
            parser.bracketed(|parser| column(parser, target.kind, target.is_temporary))?
        }
        _ => Vec::new(),
    };
    let may_have_rows = columns.is_empty() || target.kind == ObjectKind::Table;
    let path = (may_have_rows && parser.accept("FROM")).then(|| parser.path());
    let (path, options) = (path.transpose()?, parser.options()?);
    let contents = match path {
        Some(path) => Some(Contents::Files(path)),
        None if may_have_rows && parser.accept("AS") => Some(Contents::Query(query(parser)?)),
        None if columns.is_empty() => {
            return Err(parser.expected("FROM 'path', AS SELECT or a list of columns"));
        }
        None => None,
    };
    Ok(Statement::Create {
        target,
        columns,
        contents,
        options,
    })
}

fn create_view(parser: &mut StatementParser, target: CreateTarget) -> Result<Statement> {
    parser.expect("AS")?;
    Ok(Statement::CreateView {
        target,
        start: parser.location(),
        query: query(parser)?,
        sql: String::new(),
    })
}

/// `name TYPE`, in a graph or a table.
fn column(parser: &mut StatementParser, kind: ObjectKind, is_temporary: bool) -> Result<Property> {
    let mut column = parser.column()?;
    if kind == ObjectKind::Graph && column.kind == PropertyType::Date {
        column.kind = PropertyType::Timestamp;
    }
    if (kind == ObjectKind::Graph || is_temporary) && ["src", "dst", "ts"].contains(&&*column.name)
    {
        parser.accept("NOT NULL");
    }
    let constraints = ["PRIMARY", "NOT", "UNIQUE", "DEFAULT", "CHECK", "REFERENCES"];
    match constraints.iter().any(|word| is_word(parser.peek(), word)) {
        false => Ok(column),
        true => Err(Error::syntax(
            "a column has a name and a type, and no constraint or default; \
             a table's first column is indexed anyway",
            parser.location(),
        )),
    }
}

/// `{GRAPH | TABLE} name {ADD | DROP | RENAME} ...`
pub fn alter(parser: &mut StatementParser) -> Result<Statement> {
    let kind = parser.choose(&[("GRAPH", ObjectKind::Graph), ("TABLE", ObjectKind::Table)])?;
    let name = parser.name(&format!("a {kind}"))?;
    let actions = ["ADD", "DROP", "RENAME TO", "RENAME"].map(|action| (action, action));
    let action = parser.choose(&actions)?;
    let _ = action != "RENAME TO" && parser.accept("COLUMN");
    let alteration = match action {
        "ADD" => Alteration::AddColumn(column(parser, kind, false)?),
        "DROP" => Alteration::DropColumn(parser.name("a column")?),
        "RENAME TO" => Alteration::Rename(parser.name(&format!("a {kind}"))?),
        _ => {
            let from = parser.name("a column")?;
            parser.expect("TO")?;
            Alteration::RenameColumn(from, parser.name("a column")?)
        }
    };
    Ok(Statement::Alter {
        kind,
        name,
        alteration,
    })
}
