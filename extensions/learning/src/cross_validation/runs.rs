//! A cross-validation as numbered runs, each of which trains and tests one model.
//!
//! A run depends on no other, so runs can be made anywhere. Only ranks need several of them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, Int64Array, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use arrow::error::ArrowError;
use tidegraph_core::Monitor;
use tidegraph_sampling::Strategy;

use super::{CrossValidation, RUN_UNITS, table};
use crate::error::{Error, Result};

impl CrossValidation {
    /// Passes the rows of each fold, model and seed to `emit` as they finish, until it returns false.
    pub fn run(&self, monitor: &Monitor, emit: &mut dyn FnMut(RecordBatch) -> bool) -> Result<()> {
        self.report_start(monitor);
        let (total, strategies) = (self.runs() as u64 * RUN_UNITS, self.options.negatives.len());
        for first in (0..self.runs()).step_by(strategies) {
            let runs = (first..first + strategies).map(|run| {
                let done = run as u64 * RUN_UNITS;
                let progress =
                    |units| monitor.progress("cross-validating", done + units, Some(total));
                self.rows_of(run, monitor, &progress)
            });
            if !emit(self.merge(&runs.collect::<Result<Vec<_>>>()?)?) {
                break;
            }
        }
        Ok(())
    }

    /// The number of runs: one for each fold, model, repeat and strategy, in the order of the rows.
    pub fn runs(&self) -> usize {
        let repeats = self.options.repeats as usize;
        self.folds.usable.len() * self.configs.len() * repeats * self.options.negatives.len()
    }

    /// The rows of one of [`runs`](Self::runs), without ranks. The first run gives the notices.
    pub fn run_one(&self, run: usize, monitor: &Monitor) -> Result<RecordBatch> {
        if run == 0 {
            self.report_start(monitor);
        }
        let progress = |units| monitor.progress("cross-validating", units, Some(RUN_UNITS));
        self.rows_of(run, monitor, &progress)
    }

    /// The rows of `runs`, in their order and with ranks.
    pub fn merge(&self, runs: &[RecordBatch]) -> Result<RecordBatch> {
        Ok(ranked(
            concat_batches(&self.schema(), runs)?,
            self.metric_names()[0],
        )?)
    }

    fn report_start(&self, monitor: &Monitor) {
        self.folds.report_skipped(monitor);
        self.configs[0][0].report_start(&self.graph, monitor);
    }

    fn rows_of(
        &self,
        run: usize,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<RecordBatch> {
        let (strategies, repeats) = (self.options.negatives.len(), self.options.repeats as usize);
        let (strategy, rest) = (run % strategies, run / strategies);
        let (repeat, rest) = (rest % repeats, rest / repeats);
        let (model, fold) = (rest % self.configs.len(), rest / self.configs.len());
        let mut config = self.configs[model][strategy].clone();
        config.sampler.seed = config.sampler.seed.wrapping_add(repeat as u64);
        let fold = self.folds.usable[fold];
        // Every other model and seed would say the same again.
        let is_first = model == 0 && repeat == 0;
        let rows = match self.train_and_test(fold, &config, is_first, monitor, progress) {
            Err(Error::OneClass(why)) => {
                if is_first {
                    monitor.notice(format!("skipped fold {}: {why}", fold.number));
                }
                Vec::new()
            }
            rows => rows?,
        };
        progress(RUN_UNITS);
        Ok(table(&rows, self.metric_names()))
    }
}

/// `rows` with the place of each strategy by `metric`, from 1, within its fold, model, seed and kind.
/// Equals share the better place, and ablations have none.
fn ranked(rows: RecordBatch, metric: &str) -> std::result::Result<RecordBatch, ArrowError> {
    let column = |name| Ok::<_, ArrowError>(rows.column(rows.schema().index_of(name)?));
    let text = |name| {
        Ok::<_, ArrowError>(
            cast(column(name)?, &DataType::Utf8)?
                .as_string::<i32>()
                .clone(),
        )
    };
    let (models, strategies, kinds) = (text("model")?, text("trained_with")?, text("kind")?);
    let folds = column("fold")?.as_primitive::<Int64Type>();
    let seeds = column("seed")?.as_primitive::<Int64Type>();
    let aucs = column(metric)?.as_primitive::<Float64Type>();
    let entry = |row: usize| {
        let is_ablation =
            (strategies.value(row).parse()).is_ok_and(|strategy: Strategy| strategy.is_ablation());
        let group = (
            folds.value(row),
            models.value(row),
            seeds.value(row),
            kinds.value(row),
        );
        (aucs.is_valid(row) && !is_ablation).then(|| (group, aucs.value(row)))
    };
    let entries = Vec::from_iter((0..rows.num_rows()).map(entry));
    let mut groups: HashMap<_, Vec<f64>> = HashMap::new();
    for (group, auc) in entries.iter().flatten() {
        groups.entry(group).or_default().push(*auc);
    }
    let rank = |(group, auc): &(_, f64)| {
        1 + groups[group].iter().filter(|other| *other > auc).count() as i64
    };
    let ranks = Int64Array::from_iter(entries.iter().map(|entry| entry.as_ref().map(rank)));
    let mut columns = rows.columns().to_vec();
    columns[rows.schema().index_of("rank")?] = Arc::new(ranks);
    RecordBatch::try_new(rows.schema(), columns)
}
