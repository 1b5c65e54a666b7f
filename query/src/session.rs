//! An open database with its temporary tables: the entry point for statements.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tidegraph_core::{Monitor, Options};
use tidegraph_learning::CrossValidation;
use tidegraph_storage::{Snapshot, Store};

use crate::context::{HelpProvider, SessionData, StatementContext, Temporary, find_by_name};
use crate::error::catch_panics;
use crate::exec::{self, Executor};
use crate::parse::{
    CreateTarget, NestedStatement, Object, PLACEHOLDER, Statement, StatementText, split,
};
use crate::plan::{self, Binder};
use crate::{Error, Output, Params, Result, Rows};

/// The stack that parsing and planning may take for each level of a syntax tree.
const STACK_PER_LEVEL: usize = 16 << 10;

/// Runs statements on a [`Store`]. Threads may share it.
pub struct Session {
    session: Arc<SessionData>,
}

impl Session {
    /// A session with no temporary tables yet. Queries use as many threads as rayon's pool has.
    pub fn new(store: Store, help: HelpProvider) -> Self {
        Self {
            session: Arc::new(SessionData::new(store, Binder::plan, help)),
        }
    }

    /// The graphs and models.
    pub fn store(&self) -> &Store {
        &self.session.store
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
        catch_panics(|| find_by_name(name, |name| Ok(self.store().snapshot(name)?)))
    }

    /// Makes `rows` the temporary table `name`, without copying them.
    pub fn register(&self, name: &str, rows: Rows, monitor: &Monitor) -> Result<()> {
        let context = &self.context(monitor);
        catch_panics(|| Executor { context }.register(new_name(name)?, rows))
    }

    /// Forgets the temporary table or view `name`.
    pub fn unregister(&self, name: &str) -> Result<()> {
        let context = &self.context(&Monitor::default());
        find_by_name(name, |name| Executor { context }.drop_temporary(name))
    }

    /// Creates the graph `name` as `CREATE GRAPH ... AS` does, and gives the number of its edges.
    pub fn create_graph(
        &self,
        name: &str,
        rows: Rows,
        options: Options,
        monitor: &Monitor,
    ) -> Result<u64> {
        let context = &self.context(monitor);
        let target = CreateTarget {
            name: new_name(name)?,
            or_replace: false,
            if_not_exists: false,
        };
        catch_panics(|| {
            Executor { context }.check_name_available(&target, Object::Graph)?;
            let (store, name) = (self.store(), &target.name);
            let edges =
                tidegraph_io::create_graph(store, name, rows.into_input(), options, monitor);
            Ok(edges?)
        })
    }

    /// Adds `rows` to a graph in one transaction, matching columns by name, and gives their number.
    pub fn append(
        &self,
        graph: &str,
        rows: Rows,
        options: Options,
        monitor: &Monitor,
    ) -> Result<u64> {
        catch_panics(|| {
            let (store, graph) = (self.store(), self.stored_name(graph)?);
            let edges = tidegraph_io::append(store, &graph, rows.into_input(), options, monitor);
            Ok(edges?)
        })
    }

    fn stored_name(&self, graph: &str) -> Result<String> {
        find_by_name(graph, |name| {
            self.store().snapshot(name)?;
            Ok(name.to_owned())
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

    /// The names of the temporary tables and views.
    pub fn temporary_names(&self) -> Vec<String> {
        self.session.temporaries.read().keys().cloned().collect()
    }

    /// What is known of a graph, table or view without reading or planning anything.
    pub fn definition(&self, name: &str) -> Option<Definition> {
        Some(match self.session.temporaries.read().get(name) {
            Some(Temporary::View(query)) => Definition::Query(query.ast.to_string()),
            Some(Temporary::Table(table)) => Definition::Columns(table.schema.clone()),
            None => Definition::Columns(self.store().graph_schema(name).ok()?.arrow_schema()),
        })
    }

    fn context(&self, monitor: &Monitor) -> Arc<StatementContext> {
        StatementContext::new(self.session.clone(), monitor.clone())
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
            let stack = text.depth()? * STACK_PER_LEVEL;
            loop {
                self.monitor.check()?;
                let context = self.session.context(&self.monitor);
                // A statement opens all that it reads before it changes anything.
                match stacker::maybe_grow(stack, stack, || work(text.parse()?, &context)) {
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
