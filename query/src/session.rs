//! An open database with its temporary tables: the entry point for statements.

use std::sync::Arc;

use tidegraph_core::Monitor;
use tidegraph_storage::Store;

use crate::error::guarded;
use crate::parse::{Statement, StatementText, split};
use crate::scope::{Scope, Shared};
use crate::{Output, Params, Result, run};

/// The stack that parsing and planning may take for each level of a syntax tree.
const STACK_A_LEVEL: usize = 16 << 10;

/// Runs statements on a [`Store`]. Threads may share it.
pub struct Session {
    pub(crate) shared: Arc<Shared>,
}

impl Session {
    /// A session with no temporary tables yet. Queries use as many threads as rayon's pool has.
    pub fn new(store: Store) -> Self {
        Self {
            shared: Arc::new(Shared::new(store)),
        }
    }

    /// The graphs and models.
    pub fn store(&self) -> &Store {
        &self.shared.store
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

    pub(crate) fn scope(&self, monitor: &Monitor) -> Arc<Scope> {
        Scope::new(self.shared.clone(), monitor.clone())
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
    pub(crate) fn step<T>(
        &mut self,
        work: impl Fn(Statement, &Arc<Scope>) -> Result<T>,
    ) -> Option<Result<T>> {
        let text = self.statements.next()?;
        let outcome = guarded(|| {
            let stack = text.depth()? * STACK_A_LEVEL;
            loop {
                self.monitor.check()?;
                let scope = self.session.scope(&self.monitor);
                // A statement opens all that it reads before it changes anything.
                match stacker::maybe_grow(stack, stack, || work(text.parse()?, &scope)) {
                    Err(_) if scope.is_outdated() => {}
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
        self.step(run::statement)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.statements.len();
        (left.min(1), Some(left))
    }
}
