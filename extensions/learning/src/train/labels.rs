//! Teaches a network a label: every positive sample against a fresh choice of the negative ones or,
//! for a number or a class, all samples.

use std::ops::Range;
use std::sync::Arc;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::{Monitor, TimeRange};
use tidegraph_storage::Snapshot;

use super::config::TrainConfig;
use super::question::Question;
use super::task::{Epoch, TrainBatch, TrainBatches, TrainingTask, ValidationMetrics, batch_order};
use crate::architecture::Output;
use crate::error::Result;
use crate::label::summary::Summary;
use crate::label::{
    LabelConfig, LabelInputs, LabelOptions, LabelledSamples, OutputMap, TargetType, TaskKind,
};
use crate::link::{Example, ExampleBatch, Target};
use crate::model::Model;
use crate::split::Part;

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
    /// There is none for a number or a class.
    fn of(target: &TargetType, train: &LabelledSamples, options: &LabelOptions) -> Option<Self> {
        (*target == TargetType::Boolean).then(|| Self::of_flags(train, options))
    }

    fn of_flags(train: &LabelledSamples, options: &LabelOptions) -> Self {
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
    let (inputs, output_map) = if config.is_forest {
        let summary = Summary::fit(&task, graph, range, features)?;
        (LabelInputs::of_forest(summary), None)
    } else {
        let balance = ClassBalance::of(&task.target, &train, options);
        let offset = balance.map_or(0.0, |it| it.offset() as f32);
        (
            LabelInputs::fit(&task, graph, (range, &train), features, options.activity)?,
            Some(OutputMap::new(&task.target, &train, offset)),
        )
    };
    let label = LabelConfig {
        task,
        inputs,
        offset: 0.0,
        output_map,
    };
    Ok((label, train))
}

/// `train` with the nodes of each time in random order. A table may be sorted by its label, and a
/// forecast's nodes are sorted by their age.
fn shuffled(train: &LabelledSamples, seed: u64) -> LabelledSamples {
    let mut all = Vec::from_iter(
        train
            .samples
            .iter()
            .copied()
            .zip(train.labels.iter().copied()),
    );
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    for tied in all.chunk_by_mut(|left, right| left.0.ts == right.0.ts) {
        tied.shuffle(&mut random);
    }
    let ((samples, labels), classes) = (all.into_iter().unzip(), train.classes.clone());
    LabelledSamples {
        samples,
        labels,
        classes,
    }
}

pub struct LabelPredictionTask<'a> {
    graph: &'a Snapshot,
    train: LabelledSamples,
    /// Places in `train`. None splits the rows of one time.
    batches: Vec<Range<usize>>,
    /// The labels of `train`, as the network learns them.
    labels: Vec<f32>,
    balance: Option<ClassBalance>,
    shuffles: bool,
    validation: Option<LabelledSamples>,
}

impl<'a> LabelPredictionTask<'a> {
    pub fn new(
        config: &TrainConfig,
        options: &LabelOptions,
        graph: &'a Snapshot,
        (model, mut train): (&Model, LabelledSamples),
    ) -> Result<Self> {
        let (label, ranges) = (model.label_config()?, model.metadata.ranges);
        let (task, map) = (&label.task, label.output_map.as_ref());
        if !task.is_of_edges() {
            train = shuffled(&train, config.sampler.seed);
        }
        let validation = |range| task.labelled(graph, range, Part::Validation);
        Ok(Self {
            graph,
            batches: train.batches(model.metadata.context.batch_size),
            labels: map
                .expect("a new network has one")
                .scale
                .scaled(&train.labels),
            balance: ClassBalance::of(&task.target, &train, options),
            shuffles: config.kind.shuffles,
            validation: ranges.validation.map(validation).transpose()?,
            train,
        })
    }
}

impl TrainingTask for LabelPredictionTask<'_> {
    fn edges(&self) -> (u64, u64) {
        let validation = self.validation.as_ref().map_or(0, |it| it.samples.len());
        (self.train.samples.len() as u64, validation as u64)
    }

    fn sample_epoch(&self, Epoch { seed, .. }: Epoch) -> Result<TrainBatches<'_>> {
        let (samples, labels, balance) = (&self.train.samples, &self.labels, self.balance);
        let kept = match balance {
            Some(balance) => self.train.undersample_mask(balance.kept_negatives, seed),
            None => vec![true; samples.len()],
        };
        // A sample counts the same in a batch of few as in one of many, or the odds would shift.
        let total = balance.map_or(samples.len() as f64, ClassBalance::total_weight);
        let unit = self.batches.len() as f64 / total;
        let target = move |label: f32| {
            let weight = (balance.filter(|_| label == 1.0)).map_or(1.0, |it| it.positive_weight);
            let weights = [(weight * unit) as f32, 0.0];
            Target { label, weights }
        };
        let order = batch_order(self.batches.len(), self.shuffles, seed);
        Ok(Box::new(order.map(move |batch| {
            let indices = self.batches[batch].clone();
            let examples = indices.clone().filter(|at| kept[*at]).map(|at| Example {
                link: samples[at],
                target: target(labels[at]),
            });
            TrainBatch {
                examples: ExampleBatch {
                    since: samples[indices.start].ts,
                    examples: examples.collect(),
                    lists: Vec::new(),
                },
                edges: indices.len() as u64,
                left_out: 0,
            }
        })))
    }

    fn validate(
        &self,
        model: &mut Model,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<ValidationMetrics> {
        let Some(validation) = &self.validation else {
            return Ok(ValidationMetrics::default());
        };
        let links = (&validation.samples[..], Output::Score);
        let outputs = model.outputs_in_chunks(self.graph, links, monitor, progress)?;
        let label = model.metadata.context.label.as_mut().map(Arc::make_mut);
        let label = label.expect("it is a label model");
        let (target, map) = (label.task.target.clone(), label.output_map.as_mut());
        let map = map.expect("a new network has one");
        let loss = map.calibrate(target.objective(), &outputs, &validation.labels);
        let estimates = model.estimates_of(outputs)?;
        // The order of samples would be a poor guide: an almost untrained model may get it right by luck.
        Ok(ValidationMetrics {
            merit: Some(-loss),
            ..ValidationMetrics::of_labels(&target, validation, &estimates)
        })
    }
}
