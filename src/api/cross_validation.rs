//! A `CROSS VALIDATE` split into its runs, so that they can run in different processes.

use arrow::array::RecordBatch;
use tidegraph_core::Monitor;
use tidegraph_learning::CrossValidation;
use tidegraph_query::{Error, Result, catch_panics};

/// The runs of a `CROSS VALIDATE`: one for each fold, model, repeat and strategy.
pub struct Study(pub(super) CrossValidation);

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
        catch_panics(|| Ok(self.0.run_one(run, monitor)?))
    }

    /// The statement's result, from the rows of every run in order.
    pub fn merge(&self, runs: &[RecordBatch]) -> Result<RecordBatch> {
        catch_panics(|| Ok(self.0.merge(runs)?))
    }
}
