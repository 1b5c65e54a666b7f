//! Carries out each statement.

mod copy;
mod delete;
mod graphs;
mod insert;
mod maintenance;
mod models;
mod settings;
mod show;
mod temporary;

use std::sync::Arc;

use datafusion::logical_expr::LogicalPlanBuilder;

use crate::context::StatementContext;
use crate::parse::{CreateTarget, Object, Query, Statement};
use crate::plan::Binder;
use crate::{Error, ErrorKind, Output, Result, Rows};

/// Executes one statement in its context.
pub struct Executor<'a> {
    pub context: &'a Arc<StatementContext>,
}

pub fn statement(statement: Statement, context: &Arc<StatementContext>) -> Result<Output> {
    let executor = Executor { context };
    match statement {
        Statement::Query(query) => executor.rows(query).map(Output::Rows),
        Statement::Explain {
            query,
            analyze,
            verbose,
        } => {
            let plan = LogicalPlanBuilder::new(Binder::plan(context, query)?);
            let plan = plan.explain(verbose, analyze)?.build()?;
            context.execute(&plan).map(Output::Rows)
        }
        Statement::CreateGraph {
            target,
            contents,
            options,
        } => executor.create_graph(&target, contents, options),
        Statement::CreateTable {
            target,
            columns,
            query,
        } => executor.create_table(target, columns, query),
        Statement::CreateView { target, query } => executor.create_view(target, query),
        Statement::Insert {
            table,
            columns,
            query,
        } => executor.insert(&table, columns, query),
        Statement::Delete { graph, row_ids } => executor.delete(&graph, row_ids),
        Statement::CopyFrom {
            graph,
            path,
            options,
        } => executor.copy_from(&graph, path, options),
        Statement::CopyTo {
            query,
            path,
            options,
        } => executor.copy_to(query, &path, options),
        Statement::Drop {
            object,
            name,
            if_exists,
        } => executor.drop(object, &name, if_exists),
        Statement::Compact(graph) => executor.compact(graph.as_deref()),
        Statement::Set { name, value } => executor.set(&name, value),
        Statement::ShowSettings => executor.show_settings().map(Output::from),
        Statement::Check => executor.check(),
        Statement::Backup(path) => executor.backup(&path),
        Statement::Show(object) => executor.show(object).map(Output::from),
        Statement::DescribeName(name) => executor.describe_name(&name).map(Output::from),
        Statement::DescribeQuery(query) => executor.describe_query(query).map(Output::from),
        Statement::Help(topic) => {
            let (topic, text) = (context.session.help)(&topic)?;
            Rows::help_page(topic, text).map(Output::Rows)
        }
        model_statement => models::statement(&executor, model_statement),
    }
}

impl Executor<'_> {
    fn rows(&self, query: Query) -> Result<Rows> {
        self.context.rows(query)
    }

    /// Checks the name for a new `object`, before any work is spent on it. Gives the statement's
    /// outcome if IF NOT EXISTS leaves nothing to do.
    pub fn check_name_available(
        &self,
        target: &CreateTarget,
        object: Object,
    ) -> Result<Option<Output>> {
        let (store, name) = (self.context.store(), &target.name);
        let is_temporary = self.context.temporary(name).is_some();
        let exists = match object {
            Object::Graph => store.graph_names()?.contains(name),
            Object::Model => store.model_names()?.contains(name),
            Object::Table => is_temporary,
        };
        if exists && target.if_not_exists {
            return Ok(Some(Output::Done(format!(
                "{name} exists already, and is left as it is"
            ))));
        }
        if object != Object::Table {
            store.check_writable()?;
        }
        if exists && target.or_replace {
            return Ok(None);
        }
        if is_temporary {
            let message = format!(
                "a temporary table or view named {name} already exists; drop it or choose another name"
            );
            return Err(Error::invalid(message).about(name));
        }
        if exists && object == Object::Model {
            let message = format!(
                "a model named {name} already exists; add OR REPLACE before MODEL, or choose another name"
            );
            return Err(Error::invalid(message).about(name));
        }
        store.check_name_available(name)?;
        Ok(None)
    }

    fn drop(&self, object: Object, name: &str, if_exists: bool) -> Result<Output> {
        let (store, monitor) = (self.context.store(), &self.context.monitor);
        let dropped = match object {
            Object::Graph => store.drop_graph(name, monitor).map_err(Error::from),
            Object::Model => store.drop_model(name, monitor).map_err(Error::from),
            Object::Table => self.drop_temporary(name),
        };
        Ok(Output::Done(match dropped {
            Ok(()) => format!("dropped {name}"),
            Err(error) if if_exists && error.kind() == ErrorKind::NotFound => {
                format!("there was no {name} to drop")
            }
            Err(error) => return Err(error),
        }))
    }
}
