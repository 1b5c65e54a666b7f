//! The Adam optimiser, for weights on the host.

use super::param_spec::ParamSpec;
use super::simd::vectorised;

/// Adam's running moments, with PyTorch's default constants.
pub struct Adam {
    steps: i32,
    /// The learning rate of each weight.
    rates: Vec<f32>,
    mean: Vec<f32>,
    mean_square: Vec<f32>,
}

impl Adam {
    /// The decay rates of the two moments.
    pub const BETAS: (f64, f64) = (0.9, 0.999);
    /// What is added to the root of the second moment.
    pub const EPSILON: f64 = 1e-8;

    /// An optimiser for the weights of `params`.
    pub fn new(params: &ParamSpec, learning_rate: f64) -> Self {
        let scales = params.learning_rate_scales().into_iter();
        Self::with_rates(scales.map(|scale| scale * learning_rate as f32).collect())
    }

    /// An optimiser for weights with these learning rates.
    pub fn with_rates(rates: Vec<f32>) -> Self {
        Self {
            steps: 0,
            mean: vec![0.0; rates.len()],
            mean_square: vec![0.0; rates.len()],
            rates,
        }
    }

    /// The running mean of each weight's squared gradient.
    pub fn mean_square(&self) -> &[f32] {
        &self.mean_square
    }

    /// Updates `weights` by `gradient`.
    pub fn step(&mut self, weights: &mut [f32], gradient: &[f32]) {
        self.steps = self.steps.saturating_add(1);
        let betas = [Self::BETAS.0, Self::BETAS.1];
        let [mean_rate, square_rate] = betas.map(|beta| (1.0 - beta) as f32);
        let [mean_factor, square_factor] =
            betas.map(|it| (1.0 - it.powi(self.steps)).recip() as f32);
        let moments = self.mean.iter_mut().zip(&mut self.mean_square);
        let all = (weights.iter_mut().zip(gradient)).zip(moments.zip(&self.rates));
        vectorised(
            #[inline(always)]
            || {
                for ((weight, gradient), ((mean, mean_square), rate)) in all {
                    *mean += mean_rate * (gradient - *mean);
                    *mean_square += square_rate * (gradient * gradient - *mean_square);
                    let root = (*mean_square * square_factor).sqrt() + Self::EPSILON as f32;
                    *weight -= rate * (*mean * mean_factor / root);
                }
            },
        );
    }
}
