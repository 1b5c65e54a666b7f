//! Runs epochs: draws their examples, averages the weights, and watches for divergence.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tidegraph_core::Monitor;

use super::config::TrainConfig;
use super::task::{Epoch, EpochStats, FinishedEpoch, Learner, TrainingTask};
use crate::architecture::TrainState;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::nn::Weights;

/// The loss is checked after this many steps, because reading it waits for a GPU.
const STEPS_BETWEEN_CHECKS: u64 = 256;
/// With this, the running average of the weights spans about the last fifth of the steps so far.
const AVERAGING_RATE: f64 = 9.0;
/// The running average is updated once in this many steps.
const AVERAGING_STRIDE: u64 = 4;

pub struct Trainer<'a> {
    config: &'a TrainConfig,
    untrained: &'a Model,
    task: Box<dyn TrainingTask + 'a>,
    state: Box<dyn TrainState + 'a>,
    steps: u64,
    average: Option<Weights>,
}

impl<'a> Trainer<'a> {
    pub fn new(
        config: &'a TrainConfig,
        untrained: &'a Model,
        task: Box<dyn TrainingTask + 'a>,
        state: Box<dyn TrainState + 'a>,
    ) -> Self {
        Self {
            config,
            untrained,
            task,
            state,
            steps: 0,
            average: None,
        }
    }

    /// The weights to validate and keep.
    fn weights(&self) -> Weights {
        (self.average.clone()).unwrap_or_else(|| self.state.weights())
    }

    /// Runs the epoch with this number, from 1. `progress` gets the number of edges that are done.
    fn descend(
        &mut self,
        number: usize,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<EpochStats> {
        let (start, config) = (Instant::now(), self.config);
        let sampled = (self.task).sample_epoch(Epoch::new(number, config.sampler.seed))?;
        let (count, [edges, samples, left_out]) = (sampled.len(), [0; 3].map(AtomicU64::new));
        let batches = sampled.map(|batch| {
            edges.fetch_add(batch.edges, Relaxed);
            samples.fetch_add(batch.examples.links() as u64, Relaxed);
            left_out.fetch_add(batch.left_out, Relaxed);
            batch.examples
        });
        let mut loss = 0.0;
        monitor.check()?;
        self.state.train_epoch(Box::new(batches), &mut |state| {
            self.steps += 1;
            if config.averages_weights() && self.steps.is_multiple_of(AVERAGING_STRIDE) {
                let (current, updates) = (state.weights(), (self.steps / AVERAGING_STRIDE) as f64);
                let fraction = (AVERAGING_RATE / (updates + AVERAGING_RATE - 1.0)) as f32;
                let average = self.average.as_ref().unwrap_or(&current);
                self.average = Some(average.lerp(&current, fraction));
            }
            if self.steps.is_multiple_of(STEPS_BETWEEN_CHECKS) {
                loss += finite_loss(state, config)?;
            }
            progress(edges.load(Relaxed));
            Ok(monitor.check()?)
        })?;
        loss += finite_loss(&mut *self.state, config)?;
        Ok(EpochStats {
            edges: edges.into_inner(),
            samples: samples.into_inner(),
            left_out: left_out.into_inner(),
            seconds: start.elapsed().as_secs_f64(),
            loss: loss / count as f64,
        })
    }
}

impl Learner for Trainer<'_> {
    fn edges(&self) -> (u64, u64) {
        self.task.edges()
    }

    fn epoch(
        &mut self,
        number: usize,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<FinishedEpoch> {
        let (stats, (edges, _)) = (self.descend(number, monitor, progress)?, self.edges());
        let mut model = Model {
            weights: self.weights(),
            ..self.untrained.clone()
        };
        let mut metrics =
            (self.task).validate(&mut model, monitor, &|done| progress(edges + done))?;
        // Until an edge is seen twice, a fall in the metric is chance and not overfitting.
        (metrics.merit).take_if(|_| number < self.task.epochs_per_pass());
        Ok(FinishedEpoch {
            model,
            stats,
            metrics,
        })
    }
}

fn finite_loss(state: &mut dyn TrainState, config: &TrainConfig) -> Result<f64> {
    let loss = Some(state.take_loss()).filter(|loss| loss.is_finite());
    loss.ok_or_else(|| {
        Error::Invalid(format!(
            "training diverged: the loss is not finite; lower learning_rate, which is {:e}",
            config.learning_rate()
        ))
    })
}
