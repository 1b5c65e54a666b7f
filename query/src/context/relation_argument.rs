//! Reads a table, a view or a graph that a function's argument names.

use std::cell::Cell;
use std::sync::Arc;

use sqlparser::ast::Ident;

use super::{StatementContext, find_by_name};
use crate::parse::parse_query;
use crate::{Error, ErrorKind, Result, Rows};

/// It also stops a view that reads itself.
const MAX_DEPTH: usize = 8;

impl StatementContext {
    /// The graph, table or view that a string names, as it is stored.
    pub fn relation_name(&self, given: &str) -> Result<String> {
        find_by_name(given, |name| self.relation(name).map(|_| name.to_owned()))
    }
}

/// The `columns` of the relation with this name, or `None` if there is none. They must be read
/// while the statement is planned, as a query cannot run inside another that is being executed.
pub fn rows_of(context: &Arc<StatementContext>, name: &str, columns: &str) -> Result<Option<Rows>> {
    let found = match context.relation_name(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    let text = format!("SELECT {columns} FROM {}", Ident::with_quote('"', found));
    let rows = context.edge_rows(parse_query(&text)?);
    // That text is not the user's, so a fault in it is shown at the name.
    rows.map(Some)
        .map_err(|error| Error::new(error.kind(), error.message()).about(name))
}

/// Counts the functions that this thread is planning, one inside the view of another.
pub struct Nesting;

thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

impl Nesting {
    pub fn enter(name: &str) -> Result<Self> {
        if DEPTH.get() == MAX_DEPTH {
            let message =
                format!("the view {name} refers to itself, or lies {MAX_DEPTH} functions deep");
            return Err(Error::invalid(message));
        }
        DEPTH.set(DEPTH.get() + 1);
        Ok(Self)
    }
}

impl Drop for Nesting {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}
