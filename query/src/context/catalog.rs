//! Gives a model the database around its graph: SQL expressions, and tables of nodes.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use tidegraph_io::{id_texts, timestamps};
use tidegraph_learning::label::{Catalog, Expression, TableRows, column_named};

use super::{Nesting, READABLE, StatementContext, rows_of};
use crate::{Error, ErrorKind, Result};

pub struct ModelCatalog<'a> {
    pub context: Arc<StatementContext>,
    /// The name of the model's graph.
    pub graph: &'a str,
}

impl StatementContext {
    pub fn catalog<'a>(&self, graph: &'a str) -> ModelCatalog<'a> {
        let context = self.this.upgrade().expect("it is borrowed from its Arc");
        ModelCatalog { context, graph }
    }

    /// All rows of the graph, table or view that a string names.
    pub fn read_whole(self: &Arc<Self>, name: &str) -> Result<RecordBatch> {
        let _nesting = Nesting::enter(name)?;
        let rows = rows_of(self, name, "*")?.ok_or_else(|| self.not_found(name, READABLE))?;
        Ok(concat_batches(&rows.schema(), &rows.into_batches()?)?)
    }
}

fn for_model(error: Error) -> tidegraph_learning::Error {
    match error.kind() {
        ErrorKind::Cancelled => tidegraph_core::Cancelled.into(),
        ErrorKind::OutOfMemory => tidegraph_learning::Error::OutOfMemory(error.message().into()),
        _ => tidegraph_learning::Error::Invalid(error.message().into()),
    }
}

impl Catalog for ModelCatalog<'_> {
    fn compile(
        &self,
        expression: &str,
        table: Option<&str>,
        alias: &str,
    ) -> tidegraph_learning::Result<Arc<dyn Expression>> {
        let compile = || {
            let relation = self.context.relation_name(table.unwrap_or(self.graph))?;
            (self.context.session.compiler)(&self.context, expression, [&relation, alias])
        };
        compile().map_err(for_model)
    }

    fn table(&self, name: &str) -> tidegraph_learning::Result<TableRows> {
        let read = || {
            let rows = self.context.read_whole(name)?;
            Ok(TableRows {
                ids: id_texts(rows.column(0))?,
                times: column_named(&rows, "ts").map(timestamps).transpose()?,
                rows,
            })
        };
        read().map_err(for_model)
    }
}
