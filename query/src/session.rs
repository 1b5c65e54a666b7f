//! An open database with its temporary tables: the entry point for statements.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tidegraph_core::{Monitor, Options};
use tidegraph_learning::CrossValidation;
use tidegraph_storage::{ObjectKind, Snapshot, Store, TableSnapshot};

use crate::context::{
    HelpProvider, Scope, SessionData, StatementContext, Temporary, Transaction, find_by_name,
};
use crate::error::catch_panics;
use crate::exec::{self, Executor};
use crate::parse::{CreateTarget, NestedStatement, PLACEHOLDER, Statement, StatementText, split};
use crate::plan::{self, Binder};
use crate::{Error, Output, Params, Result, Rows};

/// Runs statements on a [`Store`], or in one transaction on it. Threads may share it.
pub struct Session {
    session: Arc<SessionData>,
    /// The transaction that this is the handle of.
    transaction: Option<Arc<Transaction>>,
}

impl Session {
    /// A session with no temporary tables yet. Queries use as many threads as rayon's pool has.
    pub fn new(store: Store, help: HelpProvider) -> Self {
        Self {
            session: Arc::new(SessionData::new(
                store,
                Binder::plan,
                crate::plan::compile,
                help,
            )),
            transaction: None,
        }
    }

    /// The stored objects, as the next statement would see them.
    pub fn store(&self) -> Result<Store> {
        Ok(self.scope()?.store)
    }

    /// Starts a transaction, and gives the handle whose statements are part of it. Dropping that
    /// rolls it back.
    pub fn begin(&self, read_only: bool, monitor: &Monitor) -> Result<Self> {
        let (session, scope) = (self.session.clone(), self.scope()?);
        let transaction = Some(
            session
                .transactions
                .begin(&scope, read_only, None, monitor)?,
        );
        Ok(Self {
            session,
            transaction,
        })
    }

    /// Whether the next statement of this thread would be part of a transaction.
    pub fn in_transaction(&self) -> bool {
        self.transaction().is_some_and(|it| it.is_open())
    }

    /// Rolls back every open transaction of the database, with a notice, as its program is ending.
    pub fn abandon_transactions(&self, monitor: &Monitor) {
        for transaction in self.session.transactions.open(|_| true) {
            if transaction.rollback().is_ok() {
                monitor.notice("a transaction was left open, and has been rolled back");
            }
        }
    }

    /// The statements of `script`, each run when it is asked for.
    pub fn run(&self, script: &str, monitor: &Monitor) -> Script<'_> {
        self.run_with(script, &Params::default(), monitor)
    }

    /// As [`run`](Self::run), with values for the script's placeholders.
    pub fn run_with(&self, script: &str, params: &Params, monitor: &Monitor) -> Script<'_> {
        Script {
            session: self,
            statements: split(script, params).into_iter(),
            monitor: monitor.clone(),
            first_line: 1,
        }
    }

    /// The graph `name` as it is now. The name may be spelt as it was stored or as it was typed.
    pub fn snapshot(&self, name: &str) -> Result<Snapshot> {
        catch_panics(|| find_by_name(name, |name| Ok(self.store()?.snapshot(name)?)))
    }

    /// Likewise the stored table `name`.
    pub fn table(&self, name: &str) -> Result<TableSnapshot> {
        catch_panics(|| find_by_name(name, |name| Ok(self.store()?.table(name)?)))
    }

    /// Makes `rows` the temporary table `name`, without copying them.
    pub fn register(&self, name: &str, rows: Rows, monitor: &Monitor) -> Result<()> {
        let context = &self.context(monitor)?;
        catch_panics(|| Executor { context }.register(new_name(name)?, rows))
    }

    /// Forgets the temporary table or view `name`.
    pub fn unregister(&self, name: &str) -> Result<()> {
        let context = &self.context(&Monitor::default())?;
        find_by_name(name, |name| Executor { context }.drop_temporary(name))
    }

    /// Creates the graph or table `name` as `CREATE ... AS` does, and gives the number of its rows.
    pub fn create(
        &self,
        kind: ObjectKind,
        name: &str,
        rows: Rows,
        options: Options,
        monitor: &Monitor,
    ) -> Result<u64> {
        let context = &self.context(monitor)?;
        let target = CreateTarget {
            kind,
            name: new_name(name)?,
            is_temporary: false,
            or_replace: false,
            if_not_exists: false,
        };
        catch_panics(|| {
            Executor { context }.check_name_available(&target)?;
            Executor { context }.import(&target, rows.into_input(), options)
        })
    }

    /// Adds `rows` to a graph or a stored table in one statement, matching columns by name, and
    /// gives their number.
    pub fn append(
        &self,
        name: &str,
        rows: Rows,
        options: Options,
        monitor: &Monitor,
    ) -> Result<u64> {
        let context = &self.context(monitor)?;
        catch_panics(|| {
            let name = match context.store().latest()?.kind(name) {
                Some(_) => name.to_owned(),
                None => name.to_ascii_lowercase(),
            };
            Executor { context }.append(&name, rows.into_input(), options)
        })
    }

    /// Checks `statement`, which is one `CROSS VALIDATE`, and trains nothing.
    pub fn cross_validation(
        &self,
        statement: &str,
        params: &Params,
        monitor: &Monitor,
    ) -> Result<CrossValidation> {
        let other =
            || Error::invalid("expected one CROSS VALIDATE statement, and nothing around it");
        let mut script = self.run_with(statement, params, monitor);
        if script.size_hint().1 != Some(1) {
            return Err(other());
        }
        let planned = script.step(|statement, context| {
            let Statement::Query(mut query) = statement else {
                return Err(other());
            };
            let is_bare = query.ast.to_string() == format!("SELECT * FROM \"{}\"(0)", PLACEHOLDER);
            match query.nested.pop() {
                Some(NestedStatement::CrossValidate { kinds, edges, by }) if is_bare => {
                    plan::cross_validation(&Binder::new(context), &kinds, edges, by)
                }
                _ => Err(other()),
            }
        });
        planned.ok_or_else(other)?
    }

    /// The names of the stored objects of one kind. There are none if the catalog cannot be read.
    pub fn names(&self, kind: ObjectKind) -> Vec<String> {
        let commit = self.store().and_then(|store| Ok(store.latest()?));
        commit.map(|commit| commit.names(kind)).unwrap_or_default()
    }

    /// The names of the temporary tables and views.
    pub fn temporary_names(&self) -> Vec<String> {
        let names = |scope: Scope| scope.temporaries.read().keys().cloned().collect();
        self.scope().map(names).unwrap_or_default()
    }

    /// What is known of a graph, table or view without reading or planning anything.
    pub fn definition(&self, name: &str) -> Option<Definition> {
        let scope = self.scope().ok()?;
        let commit = scope.store.latest().ok()?;
        Some(
            match (scope.temporaries.read().get(name), commit.view(name)) {
                (Some(Temporary::View(_, sql)), _) => Definition::Query(sql.to_string()),
                (Some(Temporary::Table(table)), _) => Definition::Columns(table.schema.clone()),
                (None, Some(view)) => Definition::Query(view.sql.clone()),
                (None, None) => Definition::Columns(commit.schema(name).ok()?.arrow_schema()),
            },
        )
    }

    fn transaction(&self) -> Option<Arc<Transaction>> {
        (self.transaction.clone()).or_else(|| self.session.transactions.of_this_thread())
    }

    fn scope(&self) -> Result<Scope> {
        self.session.scope(self.transaction().as_deref())
    }

    fn context(&self, monitor: &Monitor) -> Result<Arc<StatementContext>> {
        StatementContext::new(self.session.clone(), self.transaction(), monitor.clone())
    }
}

impl Drop for Session {
    /// The transactions that `BEGIN` started have no other handle, and would keep the database open.
    fn drop(&mut self) {
        let is_orphaned = |thread: Option<_>| self.transaction.is_none() && thread.is_some();
        for transaction in self.session.transactions.open(is_orphaned) {
            // The only error is that it has just ended.
            let _ = transaction.rollback();
        }
    }
}

/// The definition of a graph, a table or a view.
pub enum Definition {
    /// The columns of a graph or a table.
    Columns(SchemaRef),
    /// The text of a view.
    Query(String),
}

/// The name as a statement would read it without quotes.
fn new_name(name: &str) -> Result<String> {
    match name.is_empty() {
        true => Err(Error::invalid("a name cannot be empty")),
        false => Ok(name.to_ascii_lowercase()),
    }
}

/// The statements of a script that have yet to run. The first error ends it.
#[must_use = "statements run only as the script is iterated"]
pub struct Script<'a> {
    session: &'a Session,
    statements: std::vec::IntoIter<StatementText>,
    monitor: Monitor,
    first_line: u64,
}

impl Script<'_> {
    /// Makes messages count lines from `first_line`, for a script that is part of a longer text.
    pub fn starting_at_line(self, first_line: u64) -> Self {
        Self { first_line, ..self }
    }

    /// Runs every statement, and gives the outcome of the last, whose rows have yet to be read.
    pub fn finish(mut self) -> Result<Output> {
        while let Some(output) = self.next() {
            match output? {
                last if self.statements.len() == 0 => return Ok(last),
                Output::Rows(mut rows) => rows.try_for_each(|batch| batch.map(drop))?,
                _ => {}
            }
        }
        Ok(Output::Done("there was no statement to run".into()))
    }

    /// Parses the next statement and passes it to `work`.
    fn step<T>(
        &mut self,
        work: impl Fn(Statement, &Arc<StatementContext>) -> Result<T>,
    ) -> Option<Result<T>> {
        let text = self.statements.next()?;
        let outcome = catch_panics(|| {
            loop {
                self.monitor.check()?;
                let context = self.session.context(&self.monitor)?;
                // A statement opens all that it reads before it changes anything.
                match text.with_stack(|| work(text.parse()?, &context)) {
                    Err(_) if context.is_outdated() => {}
                    outcome => return outcome,
                }
            }
        });
        if outcome.is_err() {
            self.statements = Default::default();
        }
        Some(outcome.map_err(|error| text.explain(error, self.first_line)))
    }
}

impl Iterator for Script<'_> {
    type Item = Result<Output>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step(exec::statement)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.statements.len();
        (left.min(1), Some(left))
    }
}
