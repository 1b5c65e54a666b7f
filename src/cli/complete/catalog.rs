//! The names that a session knows. Where the catalog cannot be read, there are none to offer.

use tidegraph_query::{Definition, Session};
use tidegraph_storage::ObjectKind;

use crate::help::functions;
use crate::help::keywords::is_keyword;
use crate::help::lexer::{Kind, Lexeme, tokens};
use crate::help::manual::Section;
use crate::help::syntax::forms;

/// How far into views of views columns are looked for. It also stops a view that names itself.
const MAX_VIEW_DEPTH: usize = 3;

#[derive(Clone, Copy)]
pub struct Catalog<'a>(pub &'a Session);

impl Catalog<'_> {
    pub fn graphs(self) -> Vec<String> {
        self.0.names(ObjectKind::Graph)
    }

    pub fn models(self) -> Vec<String> {
        self.0.names(ObjectKind::Model)
    }

    /// The tables and the views, stored or temporary.
    pub fn tables(self) -> Vec<String> {
        let [tables, views] = [ObjectKind::Table, ObjectKind::View].map(|kind| self.0.names(kind));
        [tables, views, self.0.temporary_names()].concat()
    }

    /// All that can stand after FROM.
    pub fn relations(self) -> Vec<String> {
        [self.graphs(), self.tables()].concat()
    }

    /// The columns of whatever `statement` reads, and the names that it gives with AS.
    pub fn columns(self, statement: &[Lexeme]) -> Vec<String> {
        self.columns_within(statement, MAX_VIEW_DEPTH)
    }

    pub fn columns_of(self, table: &str) -> Vec<String> {
        self.table_columns(table, MAX_VIEW_DEPTH)
    }

    fn columns_within(self, statement: &[Lexeme], depth: usize) -> Vec<String> {
        let mut unread = self.relations();
        let mut columns = Vec::new();
        for (index, token) in statement.iter().enumerate() {
            let (name, earlier) = (token.value(), &statement[..index]);
            let is_after = |text| earlier.last().is_some_and(|last| last.is(text));
            let is_call = statement.get(index + 1).is_some_and(|next| next.is("("));
            let has_properties = matches!(earlier, [.., callee, _] if callee.is("neighbors"));
            if is_call && let Some(function) = functions::named(&name) {
                columns.extend(function.columns().into_iter().map(str::to_owned));
            } else if is_after("(") && token.kind == Kind::Word {
                columns.extend(result_columns(&name).map(str::to_owned));
            } else if is_after("AS") && token.is_name() && !is_keyword(token.text) {
                columns.push(name.clone());
            }
            let table = unread.iter().position(|table| *table == name);
            match table.map(|index| (token.kind, index)) {
                Some((Kind::Text, _)) if has_properties => columns.extend(self.properties(&name)),
                Some((Kind::Word | Kind::Quoted, index)) => {
                    columns.extend(self.table_columns(&unread.swap_remove(index), depth));
                }
                _ => {}
            }
        }
        columns
    }

    fn table_columns(self, table: &str, depth: usize) -> Vec<String> {
        match self.0.definition(table) {
            Some(Definition::Columns(schema)) => {
                Vec::from_iter(schema.fields().iter().map(|field| field.name().clone()))
            }
            // Planning a view may read whole files, so its text is searched instead.
            Some(Definition::Query(text)) if depth > 0 => {
                self.columns_within(&tokens(&text), depth - 1)
            }
            _ => Vec::new(),
        }
    }

    fn properties(self, graph: &str) -> Vec<String> {
        let mut columns = self.columns_of(graph);
        columns.retain(|column| !["src", "dst", "ts"].contains(&column.as_str()));
        columns
    }
}

/// The columns of the statement of ours that starts with `word`, where it stands in brackets.
fn result_columns(word: &str) -> impl Iterator<Item = &'static str> {
    let found = forms().filter(move |form| form.is_query && form.matches_topic(&[word]));
    let sections = found.flat_map(|form| form.sections.iter().copied());
    sections.flat_map(Section::columns)
}
