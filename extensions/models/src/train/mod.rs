//! The one trainer: epochs, validation, early stopping and cancellation, for every kind of model.

mod epoch;
mod loss;
mod plan;

use arrow::array::RecordBatch;
use tidegraph_options::Options;
use tidegraph_storage::{Monitor, Snapshot, TimeRange};

use epoch::{Course, Pass};
pub(crate) use loss::Balance;
pub(crate) use plan::{Plan, Regimen};

use crate::description::{Description, FORMAT, Record};
use crate::error::guarded;
use crate::evaluation::{EvaluateOptions, Trial};
use crate::link_model::Setup;
use crate::nn::Weights;
use crate::registry::Entry;
use crate::split::{Ranges, SplitOptions};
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
    let ranges = split.cut(graph, range)?;
    let (model, has_weights) = plan.start(graph, ranges)?;
    if has_weights {
        monitor.notice(plan.device_notice());
    }
    let progress = |at: Stage| {
        let task = format!("epoch {} of at most {}", at.epoch, at.epochs);
        monitor.progress(&task, at.done, Some(at.total));
    };
    let run = plan.run(graph, model, has_weights, monitor, &progress)?;
    if let Some(first) = run.epochs.first() {
        plan.report_gaps(&first.pass, graph, monitor);
    }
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
    val_auc: Option<f64>,
    val_ap: Option<f64>,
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
    /// The model before training, and whether it has anything to learn.
    pub fn start(&self, graph: &Snapshot, ranges: Ranges) -> Result<(Model, bool)> {
        let kind = &self.entry.kind;
        let setup = Setup {
            train: ranges.train,
            batch_size: self.sampler.batch_size,
            lead: self.options.lead,
            second_head: self.has_second_head(),
        };
        guarded(|| {
            let fitted = (kind.fit)(&self.model, &setup, graph)?;
            let (architecture, layout) = (kind.build)(&self.model, &fitted, setup)?;
            let mut training = self.record(graph.count(ranges.train));
            if layout.is_empty() {
                training.retain(|name, _| name == "lead");
            }
            let model = Model {
                description: Description {
                    format: FORMAT,
                    kind: kind.name.to_owned(),
                    options: self.model.clone(),
                    fitted,
                    setup,
                    ranges,
                    device: self.options.device,
                    training,
                    record: None,
                },
                entry: self.entry,
                architecture: architecture.into(),
                weights: Weights::initial(&layout, self.sampler.seed, self.device),
            };
            Ok((model, !layout.is_empty()))
        })
    }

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

    /// Says what an epoch could not teach.
    fn report_gaps(&self, pass: &Pass, graph: &Snapshot, monitor: &Monitor) {
        if pass.left_out > 0 {
            let cause = match graph
                .step()
                .filter(|step| *step > self.sampler.temporal_horizon)
            {
                Some(step) => {
                    format!("; temporal negatives need a temporal_horizon of at least {step}")
                }
                None => String::new(),
            };
            let count = pass.left_out;
            monitor.notice(format!(
                "{count} samples an epoch were left out, as no valid choice existed{cause}"
            ));
        }
        if !self.entry.regimen.shuffles && pass.edges <= self.sampler.batch_size as u64 {
            monitor.notice(
                "the training range is a single batch, so an epoch is one step and TGN cannot learn \
                 to update its memory; lower batch_size",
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
        let Ranges {
            train, validation, ..
        } = untrained.description.ranges;
        let trial = |range| Trial::validation(graph, range, &self.options.negatives, &self.sampler);
        let trial = validation.map(trial).transpose()?;
        let edges = graph.count(train);
        let (epochs, total) = (
            self.epochs(edges),
            edges + trial.as_ref().map_or(0, Trial::edges),
        );
        let mut course = Course::new(self, graph, &untrained);
        for epoch in 1..=epochs {
            let report = |done| {
                progress(Stage {
                    epoch,
                    epochs,
                    done,
                    total,
                })
            };
            let pass = course.epoch(epoch, monitor, &report)?;
            let model = Model {
                weights: course.weights(),
                ..untrained.clone()
            };
            let options = EvaluateOptions::default();
            let measure =
                |trial| model.measure(trial, &options, monitor, &|done| report(edges + done));
            let outcome = trial
                .as_ref()
                .map(measure)
                .transpose()?
                .map(|tally| tally.overall());
            let outcome = outcome.unwrap_or_default();
            run.add(
                Epoch {
                    number: epoch,
                    pass,
                    val_auc: outcome.auc,
                    val_ap: outcome.ap,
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
        let best_ap = self.epochs.get(self.best).and_then(|best| best.val_ap);
        if best_ap.is_none() || epoch.val_ap > best_ap {
            (self.best, self.model) = (self.epochs.len(), model);
        }
        self.epochs.push(epoch);
        let best = &self.epochs[self.best];
        self.model.description.record = Some(Record {
            epochs: self.epochs.len(),
            best_epoch: best.number,
            val_auc: best.val_auc.map(|auc| auc.to_string()),
            val_ap: best.val_ap.map(|ap| ap.to_string()),
        });
    }

    fn table(&self) -> RecordBatch {
        Table::over(&self.epochs)
            .count("epoch", |row| row.number as u64)
            .count("edges", |row| row.pass.edges)
            .count("samples", |row| row.pass.samples)
            .metric("seconds", |row| Some(row.pass.seconds))
            .metric("loss", |row| Some(row.pass.loss))
            .metric("val_auc", |row| row.val_auc)
            .metric("val_ap", |row| row.val_ap)
            .flag("best", |row| row.number == self.best + 1)
            .finish()
    }
}
