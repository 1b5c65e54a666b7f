//! SHOW TABLES and SHOW SCHEMA: the graphs, tables and views, and the statements that declare them.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use sqlparser::ast::Ident;
use tidegraph_storage::{GraphSchema, RelationSchema};

use super::Executor;
use super::show::{texts, type_name};
use crate::Result;
use crate::context::{READABLE, Temporary};

struct Declaration {
    name: String,
    kind: &'static str,
    /// What follows the name in its CREATE statement.
    body: String,
}

impl Executor<'_> {
    pub(super) fn show_tables(&self) -> Result<RecordBatch> {
        Ok(self.show_schema(None)?.project(&[0, 1])?)
    }

    pub(super) fn show_schema(&self, only: Option<&str>) -> Result<RecordBatch> {
        let mut listed = self.declarations()?;
        if let Some(name) = only {
            listed.retain(|it| it.name == name);
            if listed.is_empty() {
                return Err(self.context.not_found(name, READABLE));
            }
        }
        let statement = |Declaration { name, kind, body }: &Declaration| {
            let kind = kind.replace("temporary", "temp").to_uppercase();
            Some(format!("CREATE {kind} {} {body};", identifier(name)))
        };
        Ok(RecordBatch::try_from_iter([
            ("name", texts(listed.iter().map(|it| Some(&it.name)))),
            ("kind", texts(listed.iter().map(|it| Some(it.kind)))),
            ("sql", texts(listed.iter().map(statement))),
        ])?)
    }

    fn declarations(&self) -> Result<Vec<Declaration>> {
        let (commit, mut listed) = (self.context.commit()?, Vec::new());
        for kind in READABLE {
            for name in commit.names(*kind) {
                let body = match commit.view(&name) {
                    Some(view) => format!("AS {}", view.sql),
                    None => match commit.schema(&name)? {
                        RelationSchema::Graph(graph) => {
                            columns(&graph.arrow_schema()) + &settings(graph)
                        }
                        RelationSchema::Table(table) => columns(&table.arrow_schema()),
                    },
                };
                let kind = kind.name();
                listed.push(Declaration { name, kind, body });
            }
        }
        for (name, temporary) in self.context.temporaries().read().iter() {
            let body = match temporary {
                Temporary::Table(table) => columns(&table.schema),
                Temporary::View(_, sql) => format!("AS {sql}"),
            };
            let (name, kind) = (name.clone(), temporary.kind());
            listed.push(Declaration { name, kind, body });
        }
        Ok(listed)
    }
}

fn columns(schema: &Schema) -> String {
    let fields = schema.fields().iter();
    let columns =
        fields.map(|it| format!("{} {}", identifier(it.name()), type_name(it.data_type())));
    format!("({})", Vec::from_iter(columns).join(", "))
}

fn settings(graph: &GraphSchema) -> String {
    let resolution = graph
        .resolution
        .map(|step| format!("resolution = '{step}'"));
    let bipartite = graph.bipartite.then(|| "bipartite = true".to_owned());
    match Vec::from_iter(resolution.into_iter().chain(bipartite)).join(", ") {
        options if options.is_empty() => options,
        options => format!(" WITH ({options})"),
    }
}

/// `name`, in double quotes if a CREATE statement needs them.
fn identifier(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    match name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_plain) {
        true => name.to_owned(),
        false => Ident::with_quote('"', name).to_string(),
    }
}
