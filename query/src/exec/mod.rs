//! Carries out each statement.

mod alter;
mod changes;
mod copy;
mod create;
mod insert;
mod maintenance;
mod models;
mod schema;
mod settings;
mod show;
mod summarize;
mod temporary;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::logical_expr::LogicalPlanBuilder;
use tidegraph_storage::{ObjectKind, RelationSchema};

use crate::context::{StatementContext, Temporary, Transaction};
use crate::parse::{Query, Statement};
use crate::plan::Binder;
use crate::{Error, Output, Result, Rows};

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
        Statement::Create {
            target,
            columns,
            contents,
            options,
        } => executor.create(&target, columns, contents, options),
        Statement::CreateView {
            target, query, sql, ..
        } => executor.create_view(target, query, sql),
        Statement::Alter {
            kind,
            name,
            alteration,
        } => executor.alter(kind, &name, alteration),
        Statement::Insert {
            table,
            columns,
            query,
        } => executor.insert(&table, columns, query),
        Statement::Delete { table, row_ids } => executor.delete(&table, row_ids),
        Statement::Update {
            table,
            columns,
            values,
        } => executor.update(&table, &columns, values),
        Statement::Begin { read_only } => executor.begin(read_only),
        Statement::Commit => executor.end(Transaction::commit, "committed"),
        Statement::Rollback => executor.end(Transaction::rollback, "rolled back"),
        Statement::CopyFrom {
            table,
            path,
            options,
        } => executor.copy_from(&table, path, options),
        Statement::CopyTo {
            query,
            path,
            options,
        } => executor.copy_to(query, &path, options),
        Statement::Drop {
            kind,
            name,
            if_exists,
        } => executor.drop(kind, &name, if_exists),
        Statement::Compact(only) => executor.compact(only.as_deref()),
        Statement::Set { name, value } => executor.set(&name, value),
        Statement::Check => executor.check(),
        Statement::Backup(path) => executor.backup(&path),
        Statement::Show(listing) => executor.show(listing).map(Output::from),
        Statement::Summarize(query) => executor.summarize(query).map(Output::from),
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

    /// What a statement that changes the rows of `name` writes to. This does not fix the commit that
    /// the statement reads, as it may not have the write lock yet.
    fn target(&self, name: &str) -> Result<Target> {
        if let Some(Temporary::Table(table)) = self.context.temporary(name) {
            return Ok(Target::Temporary(table.schema.clone()));
        }
        match self.context.store().latest()?.schema(name) {
            Ok(schema) if self.context.temporary(name).is_none() => {
                Ok(Target::Stored(schema.clone()))
            }
            _ => Err(self.context.not_found(name, ObjectKind::RELATIONS)),
        }
    }

    fn begin(&self, read_only: bool) -> Result<Output> {
        let StatementContext {
            session,
            scope,
            monitor,
            ..
        } = &**self.context;
        (session.transactions).begin_on_thread(scope, read_only, monitor)?;
        Ok(Output::Done("began a transaction".into()))
    }

    fn end(&self, end: fn(&Transaction) -> Result<()>, done: &str) -> Result<Output> {
        let transaction = self.context.transaction.upgrade();
        let none = || Error::invalid("no transaction is open; BEGIN starts one");
        end(&*transaction.ok_or_else(none)?)?;
        Ok(Output::Done(done.into()))
    }
}

/// A graph or a table whose rows are to change.
enum Target {
    Stored(RelationSchema),
    Temporary(SchemaRef),
}

impl Target {
    /// What messages call its rows.
    fn noun(&self) -> &'static str {
        match self {
            Self::Stored(RelationSchema::Graph(_)) => "edge",
            _ => "row",
        }
    }
}
