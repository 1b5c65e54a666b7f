//! What the trainer needs of a task: examples to learn from, and a grade for what was learned.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::Monitor;

use crate::error::Result;
use crate::label::{Estimate, LabelledSamples, TargetType};
use crate::link::ExampleBatch;
use crate::metrics::best_threshold;
use crate::model::Model;

/// Which epoch runs.
#[derive(Clone, Copy)]
pub struct Epoch {
    /// From 1.
    pub number: usize,
    /// The seed of its examples. The first epoch's negatives are those of `SAMPLE`.
    pub seed: u64,
}

impl Epoch {
    pub fn new(number: usize, seed: u64) -> Self {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let seed = seed ^ (number as u64 - 1).wrapping_mul(GOLDEN_RATIO);
        Self { number, seed }
    }
}

/// The examples of one batch.
pub struct TrainBatch {
    pub examples: ExampleBatch,
    /// The edges that they were made from or, for a label, the samples that they were kept from.
    pub edges: u64,
    /// The examples for which no valid choice existed.
    pub left_out: u64,
}

/// The batches of an epoch, which are drawn as they are needed.
pub type TrainBatches<'a> = Box<dyn ExactSizeIterator<Item = TrainBatch> + Send + 'a>;

/// How a model did on the validation range. Without one, all is unknown.
#[derive(Debug, Clone, Copy, Default)]
pub struct ValidationMetrics {
    pub auc: Option<f64>,
    pub ap: Option<f64>,
    /// For a label: the score from which on calling samples positive gave the best F1.
    pub threshold: Option<f64>,
    pub rmse: Option<f64>,
    pub accuracy: Option<f64>,
    /// The epoch with the highest is kept. One that has none gives way to the next.
    pub merit: Option<f64>,
}

impl ValidationMetrics {
    /// All but `merit`.
    pub fn of_labels(
        target: &TargetType,
        samples: &LabelledSamples,
        estimates: &[Estimate],
    ) -> Self {
        let (metrics, mut all) = (target.metrics(samples, estimates, 0), Self::default());
        match target {
            TargetType::Boolean => {
                let scores = Vec::from_iter(estimates.iter().map(|it| it.score));
                (all.auc, all.ap) = (metrics[0], metrics[1]);
                all.threshold = best_threshold(&samples.flags(), &scores);
            }
            TargetType::Number { .. } => all.rmse = metrics[0],
            TargetType::Class { .. } => all.accuracy = metrics[0],
        }
        all
    }
}

/// The model after an epoch, and how it got there.
pub struct FinishedEpoch {
    pub model: Model,
    pub stats: EpochStats,
    pub metrics: ValidationMetrics,
}

/// Improves a model epoch by epoch: by gradient descent, or by boosting.
pub trait Learner {
    /// The edges to train on, and those to validate on.
    fn edges(&self) -> (u64, u64);

    /// Runs and validates the epoch with this number, from 1. `progress` hears how many of those
    /// edges are done.
    fn epoch(
        &mut self,
        number: usize,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<FinishedEpoch>;
}

/// What one epoch did.
#[derive(Debug, Clone, Copy)]
pub struct EpochStats {
    pub edges: u64,
    pub samples: u64,
    /// The samples for which no valid choice existed.
    pub left_out: u64,
    pub seconds: f64,
    /// The mean over batches.
    pub loss: f64,
}

/// The task of one training run: links or a label.
pub trait TrainingTask: Sync {
    /// The edges to train on, and those to validate on.
    fn edges(&self) -> (u64, u64);

    /// Fresh examples for an epoch. The batches are in time order unless the model shuffles them.
    fn sample_epoch(&self, epoch: Epoch) -> Result<TrainBatches<'_>>;

    /// How many epochs it takes to go through the training range once.
    fn epochs_per_pass(&self) -> usize {
        1
    }

    /// Validates `model`, and may calibrate it. `progress` hears how many edges are done.
    fn validate(
        &self,
        model: &mut Model,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<ValidationMetrics>;
}

/// The numbers of `batches`, in order or else shuffled by `seed`.
pub fn batch_order(batches: usize, shuffles: bool, seed: u64) -> std::vec::IntoIter<usize> {
    let mut order = Vec::from_iter(0..batches);
    if shuffles {
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    }
    order.into_iter()
}
