//! Adjusts a model's outputs to its validation range. Rates drift, and that range is the latest
//! evidence of them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::labelled::LabelledSamples;
use super::target::TargetType;
use crate::objective::Objective;

/// The L2 penalty on a change, which keeps a few samples from deciding it.
const PENALTY: f64 = 10.0;
const MAX_NEWTON_STEPS: usize = 8;
/// Steps smaller than this end the search.
const TOLERANCE: f64 = 0.01;
/// A slope lies between this and its inverse.
const MAX_SLOPE: f32 = 4.0;
/// Sums are taken over so many samples at a time, so that the number of threads has no effect.
const CHUNK_SIZE: usize = 4096;

/// An output becomes `slope` times itself, plus its shift. Only a logit has a slope other than 1,
/// which is Platt's scaling.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Calibration {
    pub slope: f32,
    pub shifts: Vec<f32>,
}

impl Calibration {
    /// No change to so many outputs.
    pub fn identity(outputs: usize) -> Self {
        Self {
            slope: 1.0,
            shifts: vec![0.0; outputs],
        }
    }

    /// Changes rows of outputs.
    pub fn apply(&self, outputs: &mut [f32]) {
        for (value, shift) in outputs.iter_mut().zip(self.shifts.iter().cycle()) {
            *value = self.slope * *value + shift;
        }
    }

    /// Moves to the least loss on `outputs`, which have a row for each of `labels`.
    pub fn fit(&mut self, objective: Objective, outputs: &[f32], labels: &[f32]) {
        let center = outputs.iter().map(|it| f64::from(*it)).sum::<f64>() / outputs.len() as f64;
        for _ in 0..MAX_NEWTON_STEPS {
            let steps = (0..self.shifts.len()).map(|output| {
                let sums = self.derivatives(objective, (outputs, labels), output, center as f32);
                self.step(objective, output, sums, center)
            });
            if steps.fold(0.0, f64::max) < TOLERANCE {
                break;
            }
        }
    }

    /// The loss's gradient by the shift and by the slope about `center`, and its three second derivatives.
    fn derivatives(
        &self,
        objective: Objective,
        (outputs, labels): (&[f32], &[f32]),
        output: usize,
        center: f32,
    ) -> [f64; 5] {
        let width = self.shifts.len();
        let of_chunk = |(outputs, labels): (&[f32], &[f32])| {
            let (mut changed, mut sums) = (outputs.to_vec(), [0.0; 5]);
            self.apply(&mut changed);
            for ((row, raw), label) in changed.chunks(width).zip(outputs.chunks(width)).zip(labels)
            {
                let (predicted, curvature) = objective.predicted(row, output);
                let (error, x) = (
                    predicted - objective.wanted(*label, output),
                    raw[0] - center,
                );
                let terms = [
                    error,
                    error * x,
                    curvature,
                    curvature * x,
                    curvature * x * x,
                ];
                (sums.iter_mut().zip(terms)).for_each(|(sum, term)| *sum += f64::from(term));
            }
            sums
        };
        let chunks = (outputs.par_chunks(CHUNK_SIZE * width)).zip(labels.par_chunks(CHUNK_SIZE));
        let sums = chunks.map(of_chunk).collect::<Vec<_>>();
        std::array::from_fn(|index| sums.iter().map(|chunk| chunk[index]).sum())
    }

    /// Takes one Newton step, and returns its size.
    fn step(&mut self, objective: Objective, output: usize, sums: [f64; 5], center: f64) -> f64 {
        let tilt = f64::from(self.slope) - 1.0;
        let lift = f64::from(self.shifts[output]) + tilt * center;
        let (by_lift, by_tilt) = (sums[0] + PENALTY * lift, sums[1] + PENALTY * tilt);
        let (lifts, mixed, tilts) = (sums[2] + PENALTY, sums[3], sums[4] + PENALTY);
        let turn = match objective {
            Objective::Logistic => {
                (mixed * by_lift - lifts * by_tilt) / (lifts * tilts - mixed * mixed)
            }
            _ => 0.0,
        };
        let slope = self.slope + (turn as f32).clamp(-self.slope / 2.0, self.slope / 2.0);
        let slope = slope.clamp(MAX_SLOPE.recip(), MAX_SLOPE);
        let turn = f64::from(slope - std::mem::replace(&mut self.slope, slope));
        let rise = (-(by_lift + mixed * turn) / lifts).clamp(-1.0, 1.0);
        self.shifts[output] += (rise - turn * center) as f32;
        rise.abs().max(turn.abs())
    }
}

/// The mean loss of `outputs`, which have a row for each of `labels`. Without `weights`, all count the same.
pub fn mean_loss(
    objective: Objective,
    outputs: &[f32],
    labels: &[f32],
    weights: Option<&[f32]>,
) -> f64 {
    let width = outputs.len() / labels.len();
    let of_chunk = |(chunk, outputs): (usize, &[f32])| {
        let rows = (chunk * CHUNK_SIZE..).zip(outputs.chunks(width));
        rows.fold((0.0, 0.0), |(loss, total), (row, outputs)| {
            let weight = weights.map_or(1.0, |all| f64::from(all[row]));
            let own = f64::from(objective.loss(outputs, labels[row]));
            (loss + weight * own, total + weight)
        })
    };
    let chunks = outputs.par_chunks(CHUNK_SIZE * width).enumerate();
    let (losses, totals): (Vec<f64>, Vec<f64>) = chunks.map(of_chunk).unzip();
    losses.iter().sum::<f64>() / totals.iter().sum::<f64>()
}

/// A number is learned in units of a typical label, so that its own unit has no effect.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LabelScale {
    center: f32,
    size: f32,
}

impl LabelScale {
    pub fn fit(objective: Objective, labels: &[f64]) -> Self {
        let mean = |value: &dyn Fn(f64) -> f64| {
            labels.iter().map(|label| value(*label)).sum::<f64>() / labels.len() as f64
        };
        let center = mean(&|label| label);
        let (center, size) = match objective {
            Objective::Poisson => (0.0, center),
            Objective::Squared => (center, mean(&|label| (label - center).powi(2)).sqrt()),
            Objective::Logistic | Objective::Softmax => (0.0, 1.0),
        };
        Self {
            center: center as f32,
            size: (size as f32).max(f32::MIN_POSITIVE),
        }
    }

    pub fn scaled(self, labels: &[f64]) -> Vec<f32> {
        let scale = |label: &f64| (label - f64::from(self.center)) / f64::from(self.size);
        labels.iter().map(|label| scale(label) as f32).collect()
    }

    /// The factor and the offset that turn an output for scaled labels into one for the real ones.
    pub fn unscaling(self, objective: Objective) -> (f32, f32) {
        match objective {
            Objective::Poisson => (1.0, self.size.ln()),
            _ => (self.size, self.center),
        }
    }
}

/// Turns a network's outputs into those that the target's type reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OutputMap {
    /// It undoes undersampling and the weight of positives.
    offset: f32,
    /// What the training labels can justify. Past these, an output grows only as a logarithm, which
    /// keeps the order of samples and rules out absurd certainty.
    limits: [f32; 2],
    calibration: Calibration,
    pub scale: LabelScale,
}

impl OutputMap {
    pub fn new(target: &TargetType, train: &LabelledSamples, offset: f32) -> Self {
        let scale = LabelScale::fit(target.objective(), &train.labels);
        Self::with_scale(target, train, offset, scale)
    }

    /// The same for a network that has already learned labels at this `scale`.
    pub fn with_scale(
        target: &TargetType,
        train: &LabelledSamples,
        offset: f32,
        scale: LabelScale,
    ) -> Self {
        let labels = scale.scaled(&train.labels);
        let extreme = |choose: fn(f32, f32) -> f32| labels.iter().copied().fold(0.0, choose);
        let odds = (labels.len() as f32).ln();
        Self {
            offset,
            limits: match target.objective() {
                Objective::Poisson => [-odds, extreme(f32::max).ln()],
                Objective::Squared => [extreme(f32::min), extreme(f32::max)],
                Objective::Logistic | Objective::Softmax => [-odds, odds],
            },
            calibration: Calibration::identity(target.outputs()),
            scale,
        }
    }

    fn limit(&self, outputs: &mut [f32], offset: f32) {
        for value in outputs {
            let within = (*value + offset).max(self.limits[0]).min(self.limits[1]);
            let excess = (*value + offset - within).clamp(f32::MIN, f32::MAX);
            *value = within + excess.abs().ln_1p().copysign(excess);
        }
    }

    /// Calibrates on the network's `outputs` for the validation range, and returns the loss there.
    pub fn calibrate(&mut self, objective: Objective, outputs: &[f32], labels: &[f64]) -> f64 {
        let (mut outputs, labels) = (outputs.to_vec(), self.scale.scaled(labels));
        self.limit(&mut outputs, self.offset);
        self.calibration.fit(objective, &outputs, &labels);
        self.calibration.apply(&mut outputs);
        mean_loss(objective, &outputs, &labels, None)
    }

    pub fn apply(&self, objective: Objective, outputs: &mut [f32]) {
        self.limit(outputs, self.offset);
        self.calibration.apply(outputs);
        if objective == Objective::Logistic {
            self.limit(outputs, 0.0);
        }
        let (factor, offset) = self.scale.unscaling(objective);
        (outputs.iter_mut()).for_each(|value| *value = *value * factor + offset);
    }
}
