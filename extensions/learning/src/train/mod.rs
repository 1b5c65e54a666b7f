//! The one trainer: epochs, validation, early stopping and cancellation, for every kind of model.

mod epoch;
mod labels;
mod links;
mod loss;
mod plan;
mod start;
mod syllabus;

use arrow::array::RecordBatch;
use tidegraph_core::{Monitor, Options, TimeRange};
use tidegraph_storage::Snapshot;

use epoch::{Course, Pass};
use labels::Labels;
use links::Links;
pub(crate) use loss::Balance;
pub(crate) use plan::{Plan, Regimen};
use syllabus::{Grade, Syllabus};

use crate::description::Record;
use crate::error::guarded;
use crate::registry::Entry;
use crate::split::SplitOptions;
use crate::table::Table;
use crate::{Model, Result};

/// A model, and how it was learned.
#[derive(Debug)]
pub struct Trained {
    /// The model, with the weights of its best epoch.
    pub model: Model,
    /// A row for each finished epoch. A model with no weights has none.
    pub epochs: RecordBatch,
}

/// Trains a model of `kind` on the edges of `range`, which it splits as `options` say.
///
/// If it is cancelled after an epoch has finished, it returns the best epoch so far with a notice.
pub fn train(
    kind: &str,
    graph: &Snapshot,
    range: TimeRange,
    mut options: Options,
    monitor: &Monitor,
) -> Result<Trained> {
    let plan = Plan::take(Entry::find(kind)?, &mut options)?;
    let split: SplitOptions = options.take()?;
    options.finish()?;
    let ranges = guarded(|| plan.split(&split, graph, range))?;
    let (model, has_weights) = plan.start(graph, ranges)?;
    if has_weights {
        monitor.notice(plan.device_notice());
    }
    let progress = |at: Stage| {
        let task = format!("epoch {} of at most {}", at.epoch, at.epochs);
        monitor.progress(&task, at.done, Some(at.total));
    };
    let run = plan.run(graph, model, has_weights, monitor, &progress)?;
    plan.report_left_out(&run, graph, monitor, "");
    plan.report_single_batch(&run, monitor);
    if run.was_cancelled {
        let (finished, best) = (run.epochs.len(), run.best + 1);
        monitor.notice(format!(
            "training was stopped in epoch {}; keeping epoch {best}, the best that finished",
            finished + 1
        ));
    }
    let epochs = run.table();
    Ok(Trained {
        model: run.model,
        epochs,
    })
}

/// How far training has come.
#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub epoch: usize,
    pub epochs: usize,
    /// The edges trained and validated on in this epoch, and how many it has in all.
    pub done: u64,
    pub total: u64,
}

struct Epoch {
    number: usize,
    pass: Pass,
    grade: Grade,
}

/// The epochs so far, and the model of the best one.
pub(crate) struct Run {
    pub model: Model,
    pub was_cancelled: bool,
    epochs: Vec<Epoch>,
    /// A place in `epochs`.
    best: usize,
}

impl Plan {
    /// Trains what [`start`](Self::start) gave.
    pub fn run(
        &self,
        graph: &Snapshot,
        model: Model,
        has_weights: bool,
        monitor: &Monitor,
        progress: &dyn Fn(Stage),
    ) -> Result<Run> {
        monitor.check()?;
        let mut run = Run {
            model,
            was_cancelled: false,
            epochs: Vec::new(),
            best: 0,
        };
        if has_weights {
            match guarded(|| self.improve(graph, &mut run, monitor, progress)) {
                Err(error) if error.is_cancelled() && !run.epochs.is_empty() => {
                    run.was_cancelled = true
                }
                other => other?,
            }
        }
        Ok(run)
    }

    /// Says how many samples an epoch lacked, after `context`.
    pub fn report_left_out(&self, run: &Run, graph: &Snapshot, monitor: &Monitor, context: &str) {
        let count = run.epochs.first().map_or(0, |first| first.pass.left_out);
        if count == 0 {
            return;
        }
        let step = graph.step_before(run.model.description.ranges.train.end);
        let step = step.filter(|step| *step > self.sampler.horizon(Some(*step)));
        let cause = step.map_or(String::new(), |step| {
            format!("; temporal negatives need a temporal_horizon of at least {step}")
        });
        monitor.notice(format!(
            "{context}{count} samples an epoch were left out, as no valid choice existed{cause}"
        ));
    }

    fn report_single_batch(&self, run: &Run, monitor: &Monitor) {
        let batch_size = run.model.description.setup.batch_size as u64;
        let is_single = |first: &Epoch| first.pass.edges <= batch_size;
        if !self.entry.regimen.shuffles && run.epochs.first().is_some_and(is_single) {
            monitor.notice(
                "the training range is a single batch, so an epoch is one step, and a model with \
                 a memory cannot learn to update it; lower batch_size",
            );
        }
    }

    fn improve(
        &self,
        graph: &Snapshot,
        run: &mut Run,
        monitor: &Monitor,
        progress: &dyn Fn(Stage),
    ) -> Result<()> {
        let untrained = run.model.clone();
        let syllabus: Box<dyn Syllabus> = match &self.label {
            Some(label) => Box::new(Labels::new(self, label, graph, &untrained)?),
            None => Box::new(Links::new(self, graph, &untrained)?),
        };
        let (edges, validation_edges) = syllabus.edges();
        let (epochs, total) = (self.epochs(edges), edges + validation_edges);
        let mut course = Course::new(self, graph, &untrained, &*syllabus);
        for number in 1..=epochs {
            let report = |done| {
                progress(Stage {
                    epoch: number,
                    epochs,
                    done,
                    total,
                })
            };
            let pass = course.epoch(number, monitor, &report)?;
            let model = Model {
                weights: course.weights(),
                ..untrained.clone()
            };
            let grade = syllabus.grade(&model, monitor, &|done| report(edges + done))?;
            run.add(
                Epoch {
                    number,
                    pass,
                    grade,
                },
                model,
            );
            if run.epochs.len() - 1 - run.best >= self.patience() {
                break;
            }
        }
        Ok(())
    }
}

impl Run {
    /// With nothing to validate on, the last epoch is the best.
    fn add(&mut self, epoch: Epoch, model: Model) {
        let best_ap = self.epochs.get(self.best).and_then(|best| best.grade.ap);
        if best_ap.is_none() || epoch.grade.ap > best_ap {
            (self.best, self.model) = (self.epochs.len(), model);
        }
        self.epochs.push(epoch);
        let best = &self.epochs[self.best];
        self.model.description.record = Some(Record {
            epochs: self.epochs.len(),
            best_epoch: best.number,
            val_auc: best.grade.auc.map(|auc| auc.to_string()),
            val_ap: best.grade.ap.map(|ap| ap.to_string()),
            threshold: best.grade.threshold.map(|score| score.to_string()),
        });
    }

    fn table(&self) -> RecordBatch {
        Table::over(&self.epochs)
            .count("epoch", |row| row.number as u64)
            .count("edges", |row| row.pass.edges)
            .count("samples", |row| row.pass.samples)
            .metric("seconds", |row| Some(row.pass.seconds))
            .metric("loss", |row| Some(row.pass.loss))
            .metric("val_auc", |row| row.grade.auc)
            .metric("val_ap", |row| row.grade.ap)
            .flag("best", |row| row.number == self.best + 1)
            .finish()
    }
}
