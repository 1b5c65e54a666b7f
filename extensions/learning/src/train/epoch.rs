//! One pass over the training range, with the next step assembled while one runs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::sync_channel;
use std::time::Instant;

use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

use super::TrainConfig;
use super::task::TrainingTask;
use crate::architecture::Step;
use crate::error::catch_panics;
use crate::nn::{Adam, Weights, steps_ahead};
use crate::{Error, Model, Result};

/// The loss is looked at after this many steps. Looking waits for a GPU.
const STEPS_BETWEEN_CHECKS: u64 = 256;
/// The running average of the weights spans about the last fifth of the steps so far.
const AVERAGING_RATE: f64 = 9.0;
/// It takes in the weights of one step in this many.
const AVERAGING_STRIDE: u64 = 4;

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

/// A model's weights while they are being learned.
pub struct Trainer<'a> {
    config: &'a TrainConfig,
    graph: &'a Snapshot,
    model: &'a Model,
    task: &'a dyn TrainingTask,
    optimizer: Adam,
    steps: u64,
    average: Option<Weights>,
}

impl<'a> Trainer<'a> {
    /// Starts from the weights of `model`.
    pub fn new(
        config: &'a TrainConfig,
        graph: &'a Snapshot,
        model: &'a Model,
        task: &'a dyn TrainingTask,
    ) -> Self {
        let (rate, precision) = (config.learning_rate(), config.options.precision);
        Self {
            config,
            graph,
            model,
            task,
            optimizer: Adam::new(model.weights.clone(), rate, precision, config.sampler.seed),
            steps: 0,
            average: None,
        }
    }

    /// The weights to validate and keep.
    pub fn weights(&self) -> Weights {
        self.average
            .as_ref()
            .unwrap_or(self.optimizer.weights())
            .clone()
    }

    /// Runs the epoch with this number, from 1. `progress` hears how many edges are done.
    pub fn epoch(
        &mut self,
        number: usize,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<EpochStats> {
        let start = Instant::now();
        let (config, graph, model) = (self.config, self.graph, self.model);
        let sampled = self.task.sample_epoch(self.seed(number))?;
        let (count, [edges, samples, left_out]) = (sampled.len(), [0; 3].map(AtomicU64::new));
        let batches = sampled.map(|batch| {
            edges.fetch_add(batch.edges, Relaxed);
            samples.fetch_add(batch.examples.examples.len() as u64, Relaxed);
            left_out.fetch_add(batch.left_out, Relaxed);
            batch.examples
        });
        let total = std::thread::scope(|scope| {
            let (sender, steps) = sync_channel(steps_ahead(config.device));
            let assembler = scope.spawn(move || {
                catch_panics(|| {
                    for step in model
                        .architecture
                        .epoch(graph, Box::new(batches), config.device)
                    {
                        if sender.send(step?).is_err() {
                            break;
                        }
                    }
                    Ok(())
                })
            });
            let total = self.run_steps(steps.into_iter(), monitor, &|| {
                progress(edges.load(Relaxed))
            });
            assembler.join().expect("its panics are caught").and(total)
        })?;
        Ok(EpochStats {
            edges: edges.into_inner(),
            samples: samples.into_inner(),
            left_out: left_out.into_inner(),
            seconds: start.elapsed().as_secs_f64(),
            loss: total / count as f64,
        })
    }

    /// What decides the examples of an epoch. The first epoch's negatives are those of `SAMPLE`.
    fn seed(&self, number: usize) -> u64 {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        self.config.sampler.seed ^ (number as u64 - 1).wrapping_mul(GOLDEN_RATIO)
    }

    /// Takes every step, and returns the sum of their losses.
    fn run_steps<'s>(
        &mut self,
        steps: impl Iterator<Item = Step<'s>>,
        monitor: &Monitor,
        progress: &dyn Fn(),
    ) -> Result<f64> {
        let mut total = 0.0;
        for step in steps {
            monitor.check()?;
            self.optimizer.step(step);
            self.steps += 1;
            if self.config.spec.style.averages && self.steps.is_multiple_of(AVERAGING_STRIDE) {
                let taken = (self.steps / AVERAGING_STRIDE) as f64;
                let share = AVERAGING_RATE / (taken + AVERAGING_RATE - 1.0);
                self.average = Some(self.weights().lerp(self.optimizer.weights(), share));
            }
            if self.steps.is_multiple_of(STEPS_BETWEEN_CHECKS) {
                total += self.take_loss()?;
            }
            progress();
        }
        Ok(total + self.take_loss()?)
    }

    fn take_loss(&mut self) -> Result<f64> {
        Some(self.optimizer.take_loss())
            .filter(|loss| loss.is_finite())
            .ok_or_else(|| {
                Error::Invalid(format!(
                    "training diverged: the loss is not finite; lower learning_rate, which is {:e}",
                    self.config.learning_rate()
                ))
            })
    }
}
