//! What a forest does to a row before its trees read it, and the trend from which they start.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::label::summary::Input;

/// A category's mean label is drawn towards the overall mean as if by this many rows.
const PRIOR_ROWS: f32 = 20.0;
const BISECTIONS: usize = 6;
/// The trend grows up to this multiple of the largest value in training.
const MAX_EXTRAPOLATION: f32 = 4.0;

/// Replaces the codes of one category by their mean labels, so that one split can part any set of
/// high codes from the low ones.
#[derive(Clone, Serialize, Deserialize)]
pub struct CategoryMeans {
    pub input: usize,
    pub means: Vec<f32>,
}

impl CategoryMeans {
    /// `labels` holds each row's label and weight.
    pub fn fit(inputs: &[Input], rows: &[f32], labels: &[(f32, f32)]) -> Vec<Self> {
        let total = |sums: (f32, f32), (label, weight): &(f32, f32)| {
            (sums.0 + label * weight, sums.1 + weight)
        };
        let (sum, weight) = labels.iter().fold((0.0, 0.0), total);
        let prior = PRIOR_ROWS / labels.len() as f32;
        let fit = |(input, about): (usize, &Input)| {
            let codes = about.categories.as_ref()?.names.len() + 1;
            let mut sums = vec![(prior * sum, prior * weight); codes];
            let known = rows.chunks(inputs.len()).map(|row| row[input]).zip(labels);
            for (code, label) in known.filter(|(code, _)| !code.is_nan()) {
                sums[code as usize] = total(sums[code as usize], label);
            }
            let means = sums.iter().map(|(sum, weight)| sum / weight).collect();
            Some(Self { input, means })
        };
        inputs.iter().enumerate().filter_map(fit).collect()
    }

    pub fn apply(all: &[Self], rows: &mut [f32], width: usize) {
        for Self { input, means } in all {
            for value in rows.iter_mut().skip(*input).step_by(width) {
                let mean = means.get(*value as usize).filter(|_| !value.is_nan());
                *value = mean.copied().unwrap_or(f32::NAN);
            }
        }
    }
}

/// A power law in one input: the logarithm of the prediction starts as a line in its logarithm.
/// Trees alone would give the same value to all of the few nodes that are busiest.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Trend {
    pub input: usize,
    /// The input is clamped to `0..=max`, and `shift` is added before the logarithm.
    max: f32,
    shift: f32,
    /// The mean of that logarithm in training.
    center: f32,
    slope: f32,
}

impl Trend {
    /// The one with the least Poisson loss, the output at its center, and the mean loss that it saves.
    pub fn fit(inputs: &[Input], rows: &[f32], labels: &[(f32, f32)]) -> Option<(Self, f32, f32)> {
        const MAX_ROWS: usize = 1 << 13;
        let stride = labels.len().div_ceil(MAX_ROWS);
        let labels = Vec::from_iter(labels.iter().copied().step_by(stride));
        let fit = |(input, about): (usize, &Input)| {
            let all = || rows.chunks(inputs.len()).map(|row| row[input]);
            let mean = weighted_mean(all().step_by(stride).zip(labels.iter().map(|it| it.1)));
            if about.categories.is_some() || !mean.is_normal() || all().any(|it| it < 0.0) {
                return None;
            }
            let trend = Self {
                input,
                max: MAX_EXTRAPOLATION * all().fold(0.0, f32::max),
                shift: mean / 8.0,
                center: 0.0,
                slope: 1.0,
            };
            trend.fitted(all().step_by(stride), &labels)
        };
        let fits: Vec<_> = inputs.par_iter().enumerate().filter_map(fit).collect();
        let (trend, bias, loss) = fits.into_iter().min_by(|a, b| a.2.total_cmp(&b.2))?;
        let mean = weighted_mean(labels.iter().copied());
        Some((trend, bias, -mean * (loss as f32 + mean.ln())))
    }

    /// Finds the slope from 0 to 1 by bisection. It also gives the bias and the loss.
    fn fitted(
        mut self,
        values: impl Iterator<Item = f32>,
        labels: &[(f32, f32)],
    ) -> Option<(Self, f32, f64)> {
        let logs = Vec::from_iter(values.map(|value| self.at(value)));
        let total: f64 = labels.iter().map(|(y, weight)| f64::from(y * weight)).sum();
        let weighted = logs
            .iter()
            .zip(labels)
            .map(|(x, (y, weight))| f64::from(x * y * weight));
        let wanted = weighted.sum::<f64>() / total;
        let each = || logs.iter().copied().zip(labels.iter().map(|it| it.1));
        self.center = weighted_mean(each());
        let (mut step, mut sum) = (0.5, 0.0);
        for _ in 0..=BISECTIONS {
            let moments = each().fold((0.0, 0.0), |(sum, first), (x, weight)| {
                let predicted = f64::from(weight * (self.slope * (x - self.center)).exp());
                (sum + predicted, first + predicted * f64::from(x))
            });
            sum = moments.0;
            if step < 0.5_f32.powi(BISECTIONS as i32) {
                break;
            }
            let change = if moments.1 / sum > wanted {
                -step
            } else {
                step
            };
            (self.slope, step) = (self.slope + change, step / 2.0);
            if self.slope > 1.0 {
                (self.slope, step) = (1.0, 0.0);
            }
        }
        let bias = (total / sum).ln();
        let loss = -bias - f64::from(self.slope) * (wanted - f64::from(self.center));
        loss.is_finite().then_some((self, bias as f32, loss))
    }

    /// What it adds to the output for this value of its input.
    #[inline]
    pub fn at(&self, value: f32) -> f32 {
        self.slope * ((value.max(0.0).min(self.max) + self.shift).ln() - self.center)
    }
}

/// The mean of values that come with their weights.
fn weighted_mean(values: impl Iterator<Item = (f32, f32)>) -> f32 {
    let add = |sums: (f32, f32), (value, weight)| (sums.0 + value * weight, sums.1 + weight);
    let (sum, total) = values.fold((0.0, 0.0), add);
    sum / total
}
