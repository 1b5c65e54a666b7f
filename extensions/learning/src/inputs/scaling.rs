//! Numbers and categories in the form that a network needs: without heavy tails, and standardised.

use serde::{Deserialize, Serialize};

use super::column::Categories;
use crate::running_stats::RunningStats;

/// No standardised input is further from its mean than this many deviations, so that an outlier
/// cannot make a network certain.
pub const MAX_DEVIATIONS: f32 = 6.0;
/// A rare input is not blown up by more than the inverse of this.
pub const MIN_DEVIATION: f64 = 0.1;

/// One input of a network.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScaledInput {
    pub name: String,
    /// If set, the input is whether the category has this code.
    pub code: Option<usize>,
    mean: f32,
    deviation: f32,
}

impl ScaledInput {
    /// The inputs for something that has these `values` in training: one for a number, or one for
    /// each of the `limit` commonest categories. Those that never vary are left out.
    pub fn fit(
        (name, categories, vector_width): (&str, Option<&Categories>, usize),
        limit: usize,
        values: impl Iterator<Item = f32> + Clone,
    ) -> Vec<Self> {
        let codes = match categories {
            Some(it) => Vec::from_iter((0..=it.names.len()).take(limit).map(Some)),
            None => vec![None],
        };
        let fit = |code| {
            let mut input = Self {
                name: name.to_owned(),
                code,
                mean: 0.0,
                deviation: 1.0,
            };
            let (mut stats, mut min, mut max) = (RunningStats::default(), f32::MAX, f32::MIN);
            let unscaled = values.clone().map(|value| input.unscaled(value));
            for value in unscaled.filter(|value| value.is_finite()) {
                stats.add(value.into());
                (min, max) = (min.min(value), max.max(value));
            }
            let (mean, deviation) = stats.mean_and_deviation();
            // The logarithms of years or of small rates span little, and are not rare for that.
            let least = MIN_DEVIATION * f64::from(max - min).min(1.0);
            // A whole vector counts as one input.
            let deviation = deviation.max(least) * (vector_width as f64).sqrt();
            (input.mean, input.deviation) = (mean as f32, deviation as f32);
            stats.varies().then_some(input)
        };
        codes.into_iter().filter_map(fit).collect()
    }

    fn unscaled(&self, value: f32) -> f32 {
        match self.code {
            Some(code) => f32::from(value == code as f32),
            None => value.abs().ln_1p().copysign(value),
        }
    }

    /// The input for this value. A missing number is the mean, and a missing category none of them.
    #[inline]
    pub fn scale(&self, value: f32) -> f32 {
        match (self.unscaled(value) - self.mean) / self.deviation {
            missing if missing.is_nan() => 0.0,
            scaled => scaled.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS),
        }
    }
}
