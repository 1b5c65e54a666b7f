//! The one trainer: epochs, validation, early stopping and cancellation, for every kind of model.

mod config;
mod epoch;
mod init;
mod labels;
mod links;
mod loss;
mod task;

use arrow::array::RecordBatch;
use tidegraph_core::{Monitor, Options, TimeRange};
use tidegraph_storage::Snapshot;

pub(crate) use config::{TrainConfig, TrainingStyle};
use epoch::{EpochStats, Trainer};
use labels::NodeClassificationTask;
use links::LinkPredictionTask;
pub(crate) use loss::LossWeighting;
use task::{TrainingTask, ValidationMetrics};

use crate::batch_builder::RecordBatchBuilder;
use crate::error::catch_panics;
use crate::metadata::TrainingSummary;
use crate::registry::ModelSpec;
use crate::split::SplitOptions;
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
    let config = TrainConfig::take(ModelSpec::find(kind)?, &mut options)?;
    let split: SplitOptions = options.take()?;
    options.finish()?;
    let ranges = catch_panics(|| config.split(&split, graph, range))?;
    let (model, has_weights) = config.init_model(graph, ranges)?;
    if has_weights {
        monitor.notice(config.device_notice());
    }
    let progress = |at: TrainProgress| {
        let task = format!("epoch {} of at most {}", at.epoch, at.epochs);
        monitor.progress(&task, at.done, Some(at.total));
    };
    let history = config.run(graph, model, has_weights, monitor, &progress)?;
    config.report_left_out(&history, graph, monitor, "");
    config.report_single_batch(&history, monitor);
    if history.was_cancelled {
        let (finished, best) = (history.epochs.len(), history.best + 1);
        monitor.notice(format!(
            "training was stopped in epoch {}; keeping epoch {best}, the best that finished",
            finished + 1
        ));
    }
    let epochs = history.table();
    Ok(Trained {
        model: history.model,
        epochs,
    })
}

/// How far training has come.
#[derive(Clone, Copy)]
pub(crate) struct TrainProgress {
    pub epoch: usize,
    pub epochs: usize,
    /// The edges trained and validated on in this epoch, and how many it has in all.
    pub done: u64,
    pub total: u64,
}

struct Epoch {
    number: usize,
    stats: EpochStats,
    metrics: ValidationMetrics,
}

/// The epochs so far, and the model of the best one.
pub(crate) struct TrainHistory {
    pub model: Model,
    pub was_cancelled: bool,
    epochs: Vec<Epoch>,
    /// A place in `epochs`.
    best: usize,
}

impl TrainConfig {
    /// Trains what [`init_model`](Self::init_model) gave.
    pub fn run(
        &self,
        graph: &Snapshot,
        model: Model,
        has_weights: bool,
        monitor: &Monitor,
        progress: &dyn Fn(TrainProgress),
    ) -> Result<TrainHistory> {
        monitor.check()?;
        let mut history = TrainHistory {
            model,
            was_cancelled: false,
            epochs: Vec::new(),
            best: 0,
        };
        if has_weights {
            match catch_panics(|| self.train_loop(graph, &mut history, monitor, progress)) {
                Err(error) if error.is_cancelled() && !history.epochs.is_empty() => {
                    history.was_cancelled = true
                }
                other => other?,
            }
        }
        Ok(history)
    }

    /// Says how many samples an epoch lacked, after `context`.
    pub fn report_left_out(
        &self,
        history: &TrainHistory,
        graph: &Snapshot,
        monitor: &Monitor,
        context: &str,
    ) {
        let count = history
            .epochs
            .first()
            .map_or(0, |first| first.stats.left_out);
        if count == 0 {
            return;
        }
        let step = graph.step_before(history.model.description.ranges.train.end);
        let step = step.filter(|step| *step > self.sampler.horizon(Some(*step)));
        let cause = step.map_or(String::new(), |step| {
            format!("; temporal negatives need a temporal_horizon of at least {step}")
        });
        monitor.notice(format!(
            "{context}{count} samples an epoch were left out, as no valid choice existed{cause}"
        ));
    }

    fn report_single_batch(&self, history: &TrainHistory, monitor: &Monitor) {
        let batch_size = history.model.description.context.batch_size as u64;
        let is_single = |first: &Epoch| first.stats.edges <= batch_size;
        if !self.spec.style.shuffles && history.epochs.first().is_some_and(is_single) {
            monitor.notice(
                "the training range is a single batch, so an epoch is one step, and a model with \
                 a memory cannot learn to update it; lower batch_size",
            );
        }
    }

    fn train_loop(
        &self,
        graph: &Snapshot,
        history: &mut TrainHistory,
        monitor: &Monitor,
        progress: &dyn Fn(TrainProgress),
    ) -> Result<()> {
        let untrained = history.model.clone();
        let task: Box<dyn TrainingTask> = match &self.label {
            Some(label) => Box::new(NodeClassificationTask::new(self, label, graph, &untrained)?),
            None => Box::new(LinkPredictionTask::new(self, graph, &untrained)?),
        };
        let (edges, validation_edges) = task.edges();
        let (epochs, total) = (self.epochs(edges), edges + validation_edges);
        let mut trainer = Trainer::new(self, graph, &untrained, &*task);
        for number in 1..=epochs {
            let report = |done| {
                progress(TrainProgress {
                    epoch: number,
                    epochs,
                    done,
                    total,
                })
            };
            let stats = trainer.epoch(number, monitor, &report)?;
            let model = Model {
                weights: trainer.weights(),
                ..untrained.clone()
            };
            let metrics = task.validate(&model, monitor, &|done| report(edges + done))?;
            history.add(
                Epoch {
                    number,
                    stats,
                    metrics,
                },
                model,
            );
            if history.epochs.len() - 1 - history.best >= self.patience() {
                break;
            }
        }
        Ok(())
    }
}

impl TrainHistory {
    /// With nothing to validate on, the last epoch is the best.
    fn add(&mut self, epoch: Epoch, model: Model) {
        let best_ap = self.epochs.get(self.best).and_then(|best| best.metrics.ap);
        if best_ap.is_none() || epoch.metrics.ap > best_ap {
            (self.best, self.model) = (self.epochs.len(), model);
        }
        self.epochs.push(epoch);
        let best = &self.epochs[self.best];
        self.model.description.summary = Some(TrainingSummary {
            epochs: self.epochs.len(),
            best_epoch: best.number,
            val_auc: best.metrics.auc.map(|auc| auc.to_string()),
            val_ap: best.metrics.ap.map(|ap| ap.to_string()),
            threshold: best.metrics.threshold.map(|score| score.to_string()),
        });
    }

    fn table(&self) -> RecordBatch {
        RecordBatchBuilder::new(&self.epochs)
            .count("epoch", |row| row.number as u64)
            .count("edges", |row| row.stats.edges)
            .count("samples", |row| row.stats.samples)
            .metric("seconds", |row| Some(row.stats.seconds))
            .metric("loss", |row| Some(row.stats.loss))
            .metric("val_auc", |row| row.metrics.auc)
            .metric("val_ap", |row| row.metrics.ap)
            .flag("best", |row| row.number == self.best + 1)
            .finish()
    }
}
