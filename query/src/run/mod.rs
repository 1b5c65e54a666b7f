//! Carries out each statement.

mod copy;
mod delete;
mod graphs;
mod insert;
mod settings;
mod show;
mod temporary;
mod upkeep;

use std::sync::Arc;

use datafusion::logical_expr::LogicalPlanBuilder;

use crate::parse::{Creation, Object, Query, Statement};
use crate::plan::Binder;
use crate::scope::Scope;
use crate::{Error, ErrorKind, Output, Result, Rows, help, models};
#[cfg(feature = "models")]
pub use show::texts;

/// What a running statement has to work with.
pub struct Runner<'a> {
    pub scope: &'a Arc<Scope>,
}

pub fn statement(statement: Statement, scope: &Arc<Scope>) -> Result<Output> {
    let runner = Runner { scope };
    match statement {
        Statement::Query(query) => runner.rows(query).map(Output::Rows),
        Statement::Explain {
            query,
            analyze,
            verbose,
        } => {
            let plan = LogicalPlanBuilder::new(Binder::plan(scope, query)?);
            let plan = plan.explain(verbose, analyze)?.build()?;
            scope.shared.engine.execute(&plan, scope).map(Output::Rows)
        }
        Statement::CreateGraph {
            target,
            contents,
            options,
        } => runner.create_graph(&target, contents, options),
        Statement::CreateTable {
            target,
            columns,
            query,
        } => runner.create_table(target, columns, query),
        Statement::CreateView { target, query } => runner.create_view(target, query),
        Statement::Insert {
            table,
            columns,
            query,
        } => runner.insert(&table, columns, query),
        Statement::Delete { graph, numbers } => runner.delete(&graph, numbers),
        Statement::CopyFrom {
            graph,
            path,
            options,
        } => runner.copy_from(&graph, path, options),
        Statement::CopyTo {
            query,
            path,
            options,
        } => runner.copy_to(query, &path, options),
        Statement::Drop {
            object,
            name,
            if_exists,
        } => runner.drop(object, &name, if_exists),
        Statement::Compact(graph) => runner.compact(graph.as_deref()),
        Statement::Set { name, value } => runner.set(&name, value),
        Statement::ShowSettings => runner.show_settings().map(Output::from),
        Statement::Check => runner.check(),
        Statement::Backup(path) => runner.backup(&path),
        Statement::Show(object) => runner.show(object).map(Output::from),
        Statement::DescribeName(name) => runner.describe_name(&name).map(Output::from),
        Statement::DescribeQuery(query) => runner.describe_query(query).map(Output::from),
        Statement::Help(topic) => help::statement(&topic),
        model_statement => models::statement(&runner, model_statement),
    }
}

impl Runner<'_> {
    fn rows(&self, query: Query) -> Result<Rows> {
        self.scope.rows(query)
    }

    /// Checks the name for a new `object`, before any work is spent on it. Gives the statement's
    /// outcome if IF NOT EXISTS leaves nothing to do.
    pub fn claim(&self, target: &Creation, object: Object) -> Result<Option<Output>> {
        let (store, name) = (self.scope.store(), &target.name);
        let is_temporary = self.scope.temporary(name).is_some();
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
        let (store, monitor) = (self.scope.store(), &self.scope.monitor);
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
