//! A training run: its epochs, early stopping, and the choice of the best epoch.

use arrow::array::RecordBatch;
use tidegraph_core::{Monitor, Options, TimeRange};
use tidegraph_storage::Snapshot;

use super::boosting::ForestLearner;
use super::config::TrainConfig;
use super::init::Untrained;
use super::labels::LabelPredictionTask;
use super::links::LinkPredictionTask;
use super::question::{Question, Statement};
use super::task::{EpochStats, FinishedEpoch, Learner, TrainingTask, ValidationMetrics};
use super::trainer::Trainer;
use super::warm_start::WarmStart;
use crate::batch_builder::RecordBatchBuilder;
use crate::error::{Result, catch_panics};
use crate::label::{LabelledSamples, TargetType};
use crate::model::{Model, TrainingSummary};
use crate::registry::find_kind;
use crate::split::SplitOptions;

/// A model, and the record of its training.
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
    options: Options,
    monitor: &Monitor,
) -> Result<Trained> {
    train_in(Statement::default(), kind, graph, range, options, monitor)
}

/// As [`train`], for a statement that may have a `PREDICT` clause and name tables of nodes.
pub fn train_in(
    statement: Statement,
    kind: &str,
    graph: &Snapshot,
    range: TimeRange,
    mut options: Options,
    monitor: &Monitor,
) -> Result<Trained> {
    let kind = find_kind(kind)?;
    let stored = WarmStart::take(&mut options, kind, &statement)?;
    let tables = statement.take_tables(&mut options, graph)?;
    let question = Question::read(&options, (statement, &tables), graph, range)?;
    let mut config = TrainConfig::take(kind, &mut options, question, &tables)?;
    let split = SplitOptions::take(&mut options, config.label.is_none())?;
    options.finish()?;
    let untrained = catch_panics(|| match &stored {
        Some(stored) => {
            let ranges = stored.split(&mut config, &split, graph, range)?;
            stored.init_model(&mut config, graph, ranges)
        }
        None => {
            let ranges = config.split(&split, graph, range)?;
            config.init_model(graph, ranges)
        }
    })?;
    if !untrained.model.weights.params().is_empty() {
        config.report_start(graph, monitor);
    }
    let progress = |at: TrainProgress| {
        let task = format!("epoch {} of at most {}", at.epoch, at.epochs);
        monitor.progress(&task, at.done, Some(at.total));
    };
    let history = config.run(graph, untrained, monitor, &progress)?;
    config.report_left_out(&history, graph, monitor, "");
    let batch_size = history.model.metadata.context.batch_size as u64;
    let is_one_batch = |first: &EpochRecord| first.stats.edges <= batch_size;
    if !config.kind.shuffles && history.epochs.first().is_some_and(is_one_batch) {
        monitor.notice(
            "the training range is a single batch, so an epoch is one step, and a model with a \
             memory cannot learn to update it; lower batch_size",
        );
    }
    if history.was_cancelled {
        let (stopped, best) = (history.epochs.len() + 1, history.best + 1);
        monitor.notice(format!(
            "training was stopped in epoch {stopped}; keeping epoch {best}, the best that finished"
        ));
    }
    Ok(Trained {
        epochs: history.table(),
        model: history.model,
    })
}

/// How far training has come.
#[derive(Clone, Copy)]
pub struct TrainProgress {
    pub epoch: usize,
    pub epochs: usize,
    /// The edges of this epoch that have been trained or validated on, and their total.
    pub done: u64,
    pub total: u64,
}

struct EpochRecord {
    number: usize,
    stats: EpochStats,
    metrics: ValidationMetrics,
}

/// The finished epochs, and the model of the best one.
pub struct TrainHistory {
    pub model: Model,
    was_cancelled: bool,
    epochs: Vec<EpochRecord>,
    /// An index into `epochs`.
    best: usize,
}

impl TrainConfig {
    /// Trains the model that [`init_model`](Self::init_model) gave.
    pub fn run(
        &self,
        graph: &Snapshot,
        Untrained { model, samples }: Untrained,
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
        match catch_panics(|| self.train_loop(graph, samples, &mut history, monitor, progress)) {
            Err(error) if error.is_cancelled() && !history.epochs.is_empty() => {
                history.was_cancelled = true
            }
            other => other?,
        }
        Ok(history)
    }

    /// Gives a notice, after `prefix`, of how many samples of an epoch could not be drawn.
    pub fn report_left_out(
        &self,
        history: &TrainHistory,
        graph: &Snapshot,
        monitor: &Monitor,
        prefix: &str,
    ) {
        let Some(count @ 1..) = history.epochs.first().map(|first| first.stats.left_out) else {
            return;
        };
        let step = graph.step_before(history.model.metadata.ranges.train.end);
        let step = step.filter(|step| *step > self.sampler.horizon(Some(*step)));
        let cause = step.map_or(String::new(), |step| {
            format!("; temporal negatives need a temporal_horizon of at least {step}")
        });
        monitor.notice(format!(
            "{prefix}{count} samples an epoch were left out, as no valid choice existed{cause}"
        ));
    }

    /// There is none for a model without weights.
    fn learner<'a>(
        &'a self,
        graph: &'a Snapshot,
        (model, samples): (&'a Model, LabelledSamples),
        monitor: &Monitor,
    ) -> Result<Option<Box<dyn Learner + 'a>>> {
        if self.is_forest {
            let learner = ForestLearner::new(self, graph, (model, &samples), monitor)?;
            return Ok(Some(Box::new(learner)));
        }
        let (rate, seed) = (self.learning_rate(), self.sampler.seed);
        let Some(state) = (model.architecture).train_state(graph, &model.weights, rate, seed)
        else {
            return Ok(None);
        };
        let task: Box<dyn TrainingTask> = match &self.label {
            Some(Question { options, .. }) => Box::new(LabelPredictionTask::new(
                self,
                options,
                graph,
                (model, samples),
            )?),
            None => Box::new(LinkPredictionTask::new(self, graph, model)?),
        };
        Ok(Some(Box::new(Trainer::new(self, model, task, state))))
    }

    fn train_loop(
        &self,
        graph: &Snapshot,
        samples: LabelledSamples,
        history: &mut TrainHistory,
        monitor: &Monitor,
        progress: &dyn Fn(TrainProgress),
    ) -> Result<()> {
        let untrained = history.model.clone();
        let Some(mut learner) = self.learner(graph, (&untrained, samples), monitor)? else {
            return Ok(());
        };
        let (edges, validation_edges) = learner.edges();
        let epochs = self
            .plan(graph.count(untrained.metadata.ranges.train))
            .epochs;
        let total = edges + validation_edges;
        for number in 1..=epochs {
            let report = |done| {
                progress(TrainProgress {
                    epoch: number,
                    epochs,
                    done: total.min(done),
                    total,
                })
            };
            history.add(learner.epoch(number, monitor, &report)?);
            if number - 1 - history.best >= self.patience() {
                break;
            }
        }
        Ok(())
    }
}

impl TrainHistory {
    /// Without a validation range, the last epoch is the best.
    fn add(
        &mut self,
        FinishedEpoch {
            model,
            stats,
            metrics,
        }: FinishedEpoch,
    ) {
        let best_merit = self.epochs.get(self.best).and_then(|it| it.metrics.merit);
        if best_merit.is_none() || metrics.merit > best_merit {
            (self.best, self.model) = (self.epochs.len(), model);
        }
        self.epochs.push(EpochRecord {
            number: self.epochs.len() + 1,
            stats,
            metrics,
        });
        let best = &self.epochs[self.best];
        self.model.metadata.summary = Some(TrainingSummary {
            epochs: self.epochs.len(),
            best_epoch: best.number,
            val_auc: best.metrics.auc.map(|auc| auc.to_string()),
            val_ap: best.metrics.ap.map(|ap| ap.to_string()),
            threshold: best.metrics.threshold.map(|score| score.to_string()),
            val_rmse: best.metrics.rmse.map(|rmse| rmse.to_string()),
            val_accuracy: best.metrics.accuracy.map(|share| share.to_string()),
        });
    }

    fn table(&self) -> RecordBatch {
        let table = RecordBatchBuilder::new(&self.epochs)
            .count("epoch", |row| row.number as u64)
            .count("edges", |row| row.stats.edges)
            .count("samples", |row| row.stats.samples)
            .metric("seconds", |row| Some(row.stats.seconds))
            .metric("loss", |row| Some(row.stats.loss));
        let table = match self.model.label_config().map(|label| &label.task.target) {
            Ok(TargetType::Number { .. }) => table.metric("val_rmse", |row| row.metrics.rmse),
            Ok(TargetType::Class { .. }) => table.metric("val_accuracy", |it| it.metrics.accuracy),
            _ => (table.metric("val_auc", |row| row.metrics.auc))
                .metric("val_ap", |row| row.metrics.ap),
        };
        table
            .flag("best", |row| row.number == self.best + 1)
            .finish()
    }
}
