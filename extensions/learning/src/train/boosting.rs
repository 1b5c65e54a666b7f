//! Trains a forest: an epoch is a few rounds of boosting on inputs that were read once.

use std::time::Instant;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

use super::config::TrainConfig;
use super::task::{EpochStats, FinishedEpoch, Learner, ValidationMetrics};
use crate::architecture::{from_json, to_json};
use crate::error::{Error, Result};
use crate::forest::{BinnedSamples, Booster, ForestOptions};
use crate::label::{LabelledSamples, TargetType};
use crate::model::Model;
use crate::nn::Weights;
use crate::split::Part;

const ROUNDS_PER_EPOCH: usize = 10;
/// About how many samples are trained on, and how many validated on.
const MAX_SAMPLES: usize = 1 << 18;

pub struct ForestLearner<'a> {
    untrained: &'a Model,
    booster: Booster,
    /// The samples of the training range, and those of them that are kept.
    samples: (u64, u64),
    train: BinnedSamples,
    validation: Option<(LabelledSamples, BinnedSamples)>,
}

/// About [`MAX_SAMPLES`] of `all`, and the inverse of the chance that each had. Where `is_rare`
/// is true for under half of them, those get up to half of the places.
fn subsample(
    all: &LabelledSamples,
    is_rare: impl Fn(f64) -> bool,
    seed: u64,
) -> (LabelledSamples, Vec<f32>) {
    let total = all.labels.len();
    let rare = all.labels.iter().filter(|label| is_rare(**label)).count();
    let kept_rare = rare
        .min(MAX_SAMPLES / 2)
        .max(MAX_SAMPLES.saturating_sub(total - rare));
    let weight = |label: f64| match is_rare(label) {
        true => (rare as f32 / kept_rare as f32).max(1.0),
        false => ((total - rare) as f32 / (MAX_SAMPLES - kept_rare.min(rare)) as f32).max(1.0),
    };
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    random.long_jump();
    let kept = all.filtered(|index| random.random::<f32>() * weight(all.labels[index]) < 1.0);
    let weights = kept.labels.iter().map(|label| weight(*label)).collect();
    (kept, weights)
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
            Result::Ok(subsample(&all, |_| false, seed))
        };
        let validation = untrained
            .metadata
            .ranges
            .validation
            .map(held_out)
            .transpose()?;
        let zeros = all.labels.iter().filter(|label| **label == 0.0).count();
        let is_rare = |it: f64| {
            !matches!(label.task.target, TargetType::Class { .. })
                && (it == 0.0) == (2 * zeros < all.labels.len())
        };
        let (train, weights) = subsample(all, is_rare, seed);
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
