//! Gives a model the database around its graph: SQL expressions, and tables of nodes.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringViewArray};
use arrow::compute::concat_batches;
use datafusion::logical_expr::LogicalPlan;
use sqlparser::ast::Ident;
use tidegraph_io::{id_texts, timestamps};
use tidegraph_learning::inputs::{TableRows, column_named};
use tidegraph_learning::label::{Catalog, Expression, ModelRecord};

use super::relation_state::RelationState;
use super::{Nesting, StatementContext, find_by_name};
use crate::parse::parse_query;
use crate::{Error, ErrorKind, Result};

pub struct ModelCatalog<'a> {
    pub context: Arc<StatementContext>,
    /// The name of the model's graph.
    pub graph: &'a str,
    /// All that decided the rows of the tables read so far, unless something outside the database did.
    pub(super) states: RefCell<Option<Vec<RelationState>>>,
}

impl StatementContext {
    pub fn catalog<'a>(&self, graph: &'a str) -> ModelCatalog<'a> {
        let context = self.this.upgrade().expect("it is borrowed from its Arc");
        ModelCatalog {
            context,
            graph,
            states: Some(Vec::new()).into(),
        }
    }

    /// All rows of the graph, table or view that a string names.
    pub fn read_whole(self: &Arc<Self>, name: &str) -> Result<RecordBatch> {
        Ok(self.read_with_plan(name)?.0)
    }

    /// The first column of such a relation, as ids. It is read once, while the statement is planned.
    pub fn ids_in(&self, name: &str) -> Result<StringViewArray> {
        if let Some(ids) = self.id_lists.lock().get(name) {
            return Ok(ids.clone());
        }
        let context = self.this.upgrade().expect("it is borrowed from its Arc");
        let ids = id_texts(context.read_whole(name)?.column(0))?;
        self.id_lists.lock().insert(name.to_owned(), ids.clone());
        Ok(ids)
    }

    fn read_with_plan(self: &Arc<Self>, name: &str) -> Result<(RecordBatch, LogicalPlan)> {
        let _nesting = Nesting::enter(name)?;
        let relation = Ident::with_quote('"', self.relation_name(name)?);
        let plan = self.plan(parse_query(&format!("SELECT * FROM {relation}"))?);
        // That text is not the user's, so a fault in it is shown at the name.
        let plan = plan.map_err(|error| Error::new(error.kind(), error.message()).about(name))?;
        let rows = self.execute(&plan)?;
        Ok((concat_batches(&rows.schema(), &rows.into_batches()?)?, plan))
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

    fn model(&self, name: &str) -> tidegraph_learning::Result<ModelRecord> {
        let read = |name: &str| {
            let stored = self.context.commit()?.model(name)?;
            Ok(ModelRecord {
                description: stored.description.clone(),
                weights: self.context.stored_weights(name)?,
                tables: stored.tables.clone(),
            })
        };
        find_by_name(name, read).map_err(for_model)
    }

    fn table(&self, name: &str) -> tidegraph_learning::Result<TableRows> {
        let read = || {
            let (context, start) = (&self.context, self.context.resolved.lock().len());
            let (rows, plan) = context.read_with_plan(name)?;
            let names = context.resolved.lock()[start..].to_vec();
            let both = self.states.take().zip(context.states_behind(&plan, names)?);
            (self.states).replace(both.map(|(earlier, own)| [earlier, own].concat()));
            Ok(TableRows {
                ids: id_texts(rows.column(0))?,
                times: column_named(&rows, "ts").map(timestamps).transpose()?,
                rows,
            })
        };
        read().map_err(for_model)
    }
}
