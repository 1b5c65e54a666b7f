//! Teaches a label: every positive sample, against a fresh choice of the negative ones.

use std::ops::Range;

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::{Monitor, TimeRange};
use tidegraph_storage::Snapshot;

use super::Plan;
use super::syllabus::{Drawn, Draws, Grade, Syllabus, order};
use crate::label::{Inputs, LabelConfig, LabelOptions, Labelled, Task};
use crate::link_model::{Example, Examples, Head};
use crate::metrics::{auc, average_precision, best_threshold};
use crate::nn::Target;
use crate::{Model, Result};

const TRAINING: &str = "training range";

/// How an epoch evens out the two classes.
#[derive(Clone, Copy)]
struct Mixture {
    positives: usize,
    negatives: usize,
    kept_negatives: usize,
    /// A negative weighs 1.
    positive_weight: f64,
}

impl Mixture {
    fn of(train: &Labelled, options: &LabelOptions) -> Self {
        let (positives, negatives) = (train.positives(), train.negatives());
        let kept_negatives = match options.undersample {
            0.0 => negatives,
            ratio => ((positives as f64 * ratio).round() as usize).clamp(1, negatives),
        };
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

/// What a label model takes from its training range, and the number of samples there.
pub fn fit(
    options: &LabelOptions,
    features: &[String],
    graph: &Snapshot,
    range: TimeRange,
) -> Result<(LabelConfig, usize)> {
    let task = Task::new(options, graph, range)?;
    task.check_features(features)?;
    let train = task.labelled(graph, range, TRAINING)?;
    let labelling = LabelConfig {
        inputs: Inputs::fit(&task, graph, (range, &train), features, options.activity)?,
        offset: Mixture::of(&train, options).offset() as f32,
        task,
    };
    Ok((labelling, train.samples.len()))
}

pub struct Labels<'a> {
    graph: &'a Snapshot,
    train: Labelled,
    /// Places in `train`. None splits a time.
    batches: Vec<Range<usize>>,
    mixture: Mixture,
    shuffles: bool,
    validation: Option<Labelled>,
}

impl<'a> Labels<'a> {
    pub fn new(
        plan: &Plan,
        options: &LabelOptions,
        graph: &'a Snapshot,
        model: &Model,
    ) -> Result<Self> {
        let (task, ranges) = (&model.labelling()?.task, model.description.ranges);
        let train = task.labelled(graph, ranges.train, TRAINING)?;
        let (mut batches, mut start) = (Vec::new(), 0);
        while let Some(rest) = Some(&train.samples[start..]).filter(|rest| !rest.is_empty()) {
            let last = rest[model.description.setup.batch_size.min(rest.len()) - 1].ts;
            let end = start + rest.partition_point(|sample| sample.ts <= last);
            batches.push(std::mem::replace(&mut start, end)..end);
        }
        let validation = |range| task.held_out(graph, range, "validation range");
        Ok(Self {
            graph,
            batches,
            mixture: Mixture::of(&train, options),
            shuffles: plan.entry.regimen.shuffles,
            validation: ranges.validation.map(validation).transpose()?,
            train,
        })
    }

    /// Which samples an epoch keeps.
    fn choose(&self, seed: u64) -> Vec<bool> {
        let mut kept = self.train.labels.clone();
        let negatives = Vec::from_iter((0..kept.len()).filter(|place| !kept[*place]));
        // The first weights and the order of batches come from the start of the same stream.
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        random.long_jump();
        for place in negatives.sample(&mut random, self.mixture.kept_negatives) {
            kept[*place] = true;
        }
        kept
    }
}

impl Syllabus for Labels<'_> {
    fn edges(&self) -> (u64, u64) {
        let validation = self.validation.as_ref().map_or(0, |it| it.samples.len());
        (self.train.samples.len() as u64, validation as u64)
    }

    fn draw(&self, seed: u64) -> Result<Draws<'_>> {
        let (kept, Labelled { samples, labels }) = (self.choose(seed), &self.train);
        // A sample counts the same in a batch of few as in one of many, or the odds would shift.
        let unit = self.batches.len() as f64 / self.mixture.total_weight();
        let [negative, positive] =
            [(0.0, 1.0), (1.0, self.mixture.positive_weight)].map(|(label, weight)| Target {
                label,
                weights: [(weight * unit) as f32, 0.0],
            });
        let order = order(self.batches.len(), self.shuffles, seed);
        Ok(Box::new(order.map(move |batch| {
            let places = self.batches[batch].clone();
            let examples = places.clone().filter(|at| kept[*at]).map(|at| Example {
                link: samples[at],
                target: if labels[at] { positive } else { negative },
            });
            Drawn {
                examples: Examples {
                    since: samples[places.start].ts,
                    examples: examples.collect(),
                },
                edges: places.len() as u64,
                left_out: 0,
            }
        })))
    }

    fn grade(&self, model: &Model, monitor: &Monitor, progress: &dyn Fn(u64)) -> Result<Grade> {
        let Some(Labelled { samples, labels }) = &self.validation else {
            return Ok(Grade::default());
        };
        let scores = model.scores_in_parts(self.graph, samples, Head::Main, monitor, progress)?;
        Ok(Grade {
            auc: auc(labels, &scores),
            ap: average_precision(labels, &scores),
            threshold: best_threshold(labels, &scores),
        })
    }
}
