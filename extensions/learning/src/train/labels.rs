//! Teaches a label: every positive sample, against a fresh choice of the negative ones.

use std::ops::Range;

use tidegraph_core::{Monitor, TimeRange};
use tidegraph_storage::Snapshot;

use super::config::TrainConfig;
use super::question::Question;
use super::task::{TrainBatch, TrainBatches, TrainingTask, ValidationMetrics, batch_order};
use crate::architecture::Output;
use crate::error::Result;
use crate::label::summary::Summary;
use crate::label::{LabelConfig, LabelInputs, LabelOptions, LabelledSamples, TargetType, TaskKind};
use crate::link::{Example, ExampleBatch, Target};
use crate::model::Model;
use crate::split::Part;

/// An epoch counts as having learned something if its validation loss is at most this share of that
/// of always predicting the training range's share of positives.
const LEARNED_LOSS: f64 = 0.95;

/// How an epoch evens out the two classes.
#[derive(Clone, Copy)]
struct ClassBalance {
    positives: usize,
    negatives: usize,
    kept_negatives: usize,
    /// A negative weighs 1.
    positive_weight: f64,
}

impl ClassBalance {
    fn of(train: &LabelledSamples, options: &LabelOptions) -> Self {
        let (positives, negatives) = (train.positives(), train.negatives());
        let kept_negatives = train.kept_negatives(options.undersample);
        Self {
            positives,
            negatives,
            kept_negatives,
            positive_weight: match options.cost_sensitive {
                true => kept_negatives as f64 / positives as f64,
                false => 1.0,
            },
        }
    }

    /// What turns the log odds in this mixture into those among all samples.
    fn offset(self) -> f64 {
        (self.kept_negatives as f64 / self.negatives as f64 / self.positive_weight).ln()
    }

    fn total_weight(self) -> f64 {
        self.positives as f64 * self.positive_weight + self.kept_negatives as f64
    }
}

/// What a label model takes from its training range, and the samples there.
pub fn fit_label(
    config: &TrainConfig,
    Question { options, task, .. }: &Question,
    features: &[String],
    graph: &Snapshot,
    range: TimeRange,
) -> Result<(LabelConfig, LabelledSamples)> {
    let mut task = task.clone();
    task.is_chat = graph.is_chat(range)?;
    if let TaskKind::Node(split) = &mut task.kind {
        split.seed = config.sampler.seed;
    }
    task.check_features(features)?;
    let train = task.labelled(graph, range, Part::Train)?;
    task.target.fit(&train.labels, &train.classes);
    let (inputs, offset) = match config.is_forest {
        true => (
            LabelInputs::of_forest(Summary::fit(&task, graph, range, features)?),
            0.0,
        ),
        false => (
            LabelInputs::fit(&task, graph, (range, &train), features, options.activity)?,
            ClassBalance::of(&train, options).offset() as f32,
        ),
    };
    Ok((
        LabelConfig {
            task,
            inputs,
            offset,
        },
        train,
    ))
}

pub struct NodeClassificationTask<'a> {
    graph: &'a Snapshot,
    train: LabelledSamples,
    /// Places in `train`. None splits the rows of one time.
    batches: Vec<Range<usize>>,
    balance: ClassBalance,
    shuffles: bool,
    validation: Option<LabelledSamples>,
}

impl<'a> NodeClassificationTask<'a> {
    pub fn new(
        config: &TrainConfig,
        options: &LabelOptions,
        graph: &'a Snapshot,
        (model, train): (&Model, LabelledSamples),
    ) -> Result<Self> {
        let (task, ranges) = (&model.label_config()?.task, model.metadata.ranges);
        let validation = |range| task.labelled(graph, range, Part::Validation);
        Ok(Self {
            graph,
            batches: train.batches(model.metadata.context.batch_size),
            balance: ClassBalance::of(&train, options),
            shuffles: config.kind.shuffles,
            validation: ranges.validation.map(validation).transpose()?,
            train,
        })
    }
}

impl TrainingTask for NodeClassificationTask<'_> {
    fn edges(&self) -> (u64, u64) {
        let validation = self.validation.as_ref().map_or(0, |it| it.samples.len());
        (self.train.samples.len() as u64, validation as u64)
    }

    fn sample_epoch(&self, seed: u64) -> Result<TrainBatches<'_>> {
        let LabelledSamples {
            samples, labels, ..
        } = &self.train;
        let kept = (self.train).undersample_mask(self.balance.kept_negatives, seed);
        // A sample counts the same in a batch of few as in one of many, or the odds would shift.
        let unit = self.batches.len() as f64 / self.balance.total_weight();
        let [negative, positive] =
            [(0.0, 1.0), (1.0, self.balance.positive_weight)].map(|(label, weight)| Target {
                label,
                weights: [(weight * unit) as f32, 0.0],
            });
        let order = batch_order(self.batches.len(), self.shuffles, seed);
        Ok(Box::new(order.map(move |batch| {
            let indices = self.batches[batch].clone();
            let examples = indices.clone().filter(|at| kept[*at]).map(|at| Example {
                link: samples[at],
                target: if labels[at] == 1.0 {
                    positive
                } else {
                    negative
                },
            });
            TrainBatch {
                examples: ExampleBatch {
                    since: samples[indices.start].ts,
                    examples: examples.collect(),
                },
                edges: indices.len() as u64,
                left_out: 0,
            }
        })))
    }

    fn validate(
        &self,
        model: &Model,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<ValidationMetrics> {
        let Some(validation) = &self.validation else {
            return Ok(ValidationMetrics::default());
        };
        let estimates = model.estimates(
            self.graph,
            (&validation.samples, Output::Score),
            monitor,
            progress,
        )?;
        let metrics = ValidationMetrics::of_labels(&TargetType::Boolean, validation, &estimates);
        let loss = |score: &dyn Fn(usize) -> f64| -> f64 {
            let labels = validation.labels.iter().enumerate();
            labels
                .map(|(at, label)| -(1.0 - (label - score(at)).abs()).ln())
                .sum()
        };
        let share = self.balance.positives as f64 / self.train.labels.len() as f64;
        // An almost untrained model may rank well by luck, while all its scores are that share.
        let has_learned = loss(&|at| estimates[at].score) <= LEARNED_LOSS * loss(&|_| share);
        Ok(ValidationMetrics {
            merit: metrics.ap.map(|ap| ap + f64::from(has_learned)),
            ..metrics
        })
    }
}
