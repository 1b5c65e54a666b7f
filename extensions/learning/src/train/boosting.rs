//! Trains a forest: an epoch is a few rounds of boosting on inputs that were read once.

use std::time::Instant;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::{Monitor, TimeRange};
use tidegraph_storage::Snapshot;

use super::config::TrainConfig;
use super::task::{EpochStats, FinishedEpoch, Learner, ValidationMetrics};
use crate::architecture::{from_json, to_json};
use crate::error::{Error, Result};
use crate::forest::{BinnedSamples, Booster, ForestOptions};
use crate::label::{LabelConfig, LabelledSamples, TargetType, TaskKind};
use crate::model::Model;
use crate::nn::Weights;
use crate::split::Part;

const ROUNDS_PER_EPOCH: usize = 10;
/// About how many samples are trained on at most, and how many validated on.
const MAX_SAMPLES: usize = 1 << 18;
/// Up to so many, all samples are trained on.
const MIN_SAMPLES: usize = 1 << 15;
/// Past that, a forecast trains on so many times the samples that it would have without overlaps.
const MAX_OVERLAP: f64 = 2.0;

pub struct ForestLearner<'a> {
    untrained: &'a Model,
    booster: Booster,
    /// The samples of the training range, and those of them that are kept.
    samples: (u64, u64),
    train: BinnedSamples,
    validation: Option<(LabelledSamples, BinnedSamples)>,
}

/// About `count` of `all`, and the inverse of the chance that each had. Chances are in proportion
/// to `priorities`, as far as none passes 1.
fn subsample(
    all: &LabelledSamples,
    (priorities, count): (&[f32], usize),
    seed: u64,
) -> (LabelledSamples, Vec<f32>) {
    const REFINEMENTS: usize = 6;
    let mut factor = f32::INFINITY;
    if count < priorities.len() {
        factor = 0.0;
        for _ in 0..REFINEMENTS {
            let uncertain = priorities.iter().filter(|it| **it * factor < 1.0);
            let (rest, sum) =
                uncertain.fold((0, 0.0), |(n, sum), it| (n + 1, sum + f64::from(*it)));
            factor = ((count + rest).saturating_sub(priorities.len()) as f64 / sum) as f32;
        }
    }
    let (mut random, mut weights) = (Xoshiro256PlusPlus::seed_from_u64(seed), Vec::new());
    random.long_jump();
    let kept = all.filtered(|index| {
        let chance = (priorities[index] * factor).min(1.0);
        let is_kept = random.random::<f32>() < chance;
        weights.extend(is_kept.then_some(chance.recip()));
        is_kept
    });
    (kept, weights)
}

/// How much each label tells: its distance from a constant prediction. So rare labels are kept first.
fn priorities(target: &TargetType, labels: &[f64]) -> Vec<f32> {
    if let TargetType::Class { names, .. } = target {
        let mut shares = vec![0.0; names.len()];
        labels
            .iter()
            .for_each(|it| shares[*it as usize] += (labels.len() as f64).recip());
        return labels
            .iter()
            .map(|it| (1.0 - shares[*it as usize]) as f32)
            .collect();
    }
    let mean = labels.iter().sum::<f64>() / labels.len() as f64;
    let typical = labels.iter().map(|it| (it - mean).abs()).sum::<f64>() / labels.len() as f64;
    // A label at the mean still tells something.
    let priority = |label: &f64| ((label - mean) / typical).hypot(0.5) as f32;
    labels.iter().map(priority).collect()
}

/// How many of `total` samples are trained on. Where horizons overlap, samples repeat each other.
fn wanted_samples(label: &LabelConfig, graph: &Snapshot, train: TimeRange, total: usize) -> usize {
    let TaskKind::Forecast(schedule) = label.task.kind else {
        return MAX_SAMPLES;
    };
    let overlap = schedule.horizon.seconds() / schedule.every(graph, train, Part::Train).seconds();
    ((total as f64 * MAX_OVERLAP / overlap) as usize).clamp(MIN_SAMPLES, MAX_SAMPLES)
}

impl<'a> ForestLearner<'a> {
    pub fn new(
        config: &TrainConfig,
        graph: &Snapshot,
        (untrained, all): (&'a Model, &LabelledSamples),
        monitor: &Monitor,
    ) -> Result<Self> {
        let (label, seed) = (untrained.label_config()?, config.sampler.seed);
        if config.learning_rate() > 1.0 {
            return Err(Error::option(
                "learning_rate",
                "must be at most 1 for a forest",
            ));
        }
        let held_out = |range| {
            let all = label.task.labelled(graph, range, Part::Validation)?;
            Result::Ok(subsample(
                &all,
                (&vec![1.0; all.labels.len()], MAX_SAMPLES),
                seed,
            ))
        };
        let validation = untrained
            .metadata
            .ranges
            .validation
            .map(held_out)
            .transpose()?;
        let range = untrained.metadata.ranges.train;
        let count = wanted_samples(label, graph, range, all.labels.len());
        let priorities = priorities(&label.task.target, &all.labels);
        let (train, weights) = subsample(all, (&priorities, count), seed);
        let ForestOptions { depth, .. } = from_json(&untrained.metadata.options)?;
        let settings = (depth, config.learning_rate(), seed);
        let booster = Booster::new((label, graph), (&train, &weights), settings)?;
        let bin =
            |samples: &_, weights: &[f32]| booster.bin((label, graph), (samples, weights), monitor);
        let validation = validation.map(|(samples, weights)| {
            let binned = bin(&samples, &weights)?;
            Result::Ok((samples, binned))
        });
        Ok(Self {
            untrained,
            samples: (all.labels.len() as u64, train.labels.len() as u64),
            validation: validation.transpose()?,
            train: bin(&train, &weights)?,
            booster,
        })
    }

    fn model(&self) -> Result<Model> {
        let ((fitted, values), mut metadata) =
            (self.booster.forest(), self.untrained.metadata.clone());
        metadata.fitted = to_json(&fitted)?;
        let weights = |params: crate::nn::ParamSpec| Ok(Weights::new(params.into(), values));
        Model::assemble(metadata, self.untrained.kind, weights)
    }
}

impl Learner for ForestLearner<'_> {
    fn edges(&self) -> (u64, u64) {
        (self.samples.0, 0)
    }

    fn epoch(
        &mut self,
        _: usize,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<FinishedEpoch> {
        let (start, (edges, samples)) = (Instant::now(), self.samples);
        for round in 1..=ROUNDS_PER_EPOCH {
            monitor.check()?;
            let validation = self.validation.as_mut().map(|(_, binned)| binned);
            self.booster.add_round(&mut self.train, validation);
            progress(edges * round as u64 / ROUNDS_PER_EPOCH as u64);
        }
        let target = &self.untrained.label_config()?.task.target;
        let metrics = self.validation.as_ref().map(|(samples, binned)| {
            let (loss, outputs) = self.booster.calibrate(binned);
            let estimates = outputs
                .chunks(target.outputs())
                .map(|it| target.estimate(it, 0.0));
            ValidationMetrics {
                merit: Some(-loss),
                ..ValidationMetrics::of_labels(target, samples, &Vec::from_iter(estimates))
            }
        });
        Ok(FinishedEpoch {
            model: self.model()?,
            stats: EpochStats {
                edges,
                samples,
                left_out: 0,
                loss: self.booster.loss(&self.train),
                seconds: start.elapsed().as_secs_f64(),
            },
            metrics: metrics.unwrap_or_default(),
        })
    }
}
