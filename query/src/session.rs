//! An open database with its temporary tables: the entry point for statements.

use std::sync::Arc;

use tidegraph_storage::{Monitor, Store};

use crate::error::guarded;
use crate::parse::{StatementText, split};
use crate::scope::{Scope, Shared};
use crate::{Output, Result, run};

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
        Script {
            session: self,
            statements: split(script).into_iter(),
            monitor: monitor.clone(),
            first_line: 1,
        }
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
}

impl Iterator for Script<'_> {
    type Item = Result<Output>;

    fn next(&mut self) -> Option<Self::Item> {
        let text = self.statements.next()?;
        let output = guarded(|| {
            self.monitor.check()?;
            let scope = Scope::new(self.session.shared.clone(), self.monitor.clone());
            let stack = text.depth()? * STACK_A_LEVEL;
            stacker::maybe_grow(stack, stack, || run::statement(text.parse()?, &scope))
        });
        if output.is_err() {
            self.statements = Default::default();
        }
        Some(output.map_err(|error| text.explain(error, self.first_line)))
    }
}
