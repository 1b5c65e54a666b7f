//! A `CROSS VALIDATE` taken apart, so that its runs can be made in different processes.

use arrow::array::RecordBatch;
use tidegraph_core::Monitor;
use tidegraph_learning::CrossValidation;

use crate::error::guarded;
use crate::parse::{Embedded, Statement};
use crate::plan::Binder;
use crate::{Error, Params, Result, Session, models};

/// The runs of a `CROSS VALIDATE`: one for each fold, model, repeat and strategy.
pub struct Study(CrossValidation);

impl Session {
    /// Checks `statement`, which is one `CROSS VALIDATE`, and trains nothing.
    pub fn study(&self, statement: &str, params: &Params, monitor: &Monitor) -> Result<Study> {
        let other =
            || Error::invalid("expected one CROSS VALIDATE statement, and nothing around it");
        let mut script = self.run_with(statement, params, monitor);
        if script.size_hint().1 != Some(1) {
            return Err(other());
        }
        let study = script.step(|statement, scope| {
            let Statement::Query(mut query) = statement else {
                return Err(other());
            };
            let is_bare = query.ast.to_string()
                == format!("SELECT * FROM \"{}\"(0)", crate::parse::PLACEHOLDER);
            match query.embedded.pop() {
                Some(Embedded::CrossValidate { kinds, edges, by }) if is_bare => {
                    models::study(&Binder::new(scope), &kinds, edges, by).map(Study)
                }
                _ => Err(other()),
            }
        });
        study.ok_or_else(other)?
    }
}

impl Study {
    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.0.runs()
    }

    /// Trains and tests one model. Any process that sees the same graph gives the same rows.
    pub fn run(&self, run: usize, monitor: &Monitor) -> Result<RecordBatch> {
        if run >= self.runs() {
            let message = format!("there is no run {run} among {}", self.runs());
            return Err(Error::invalid(message));
        }
        guarded(|| Ok(self.0.run_one(run, monitor)?))
    }

    /// The statement's result, from the rows of every run in order.
    pub fn merge(&self, runs: &[RecordBatch]) -> Result<RecordBatch> {
        guarded(|| Ok(self.0.merge(runs)?))
    }
}
