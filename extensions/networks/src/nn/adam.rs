//! Improves weights step by step, with Adam over one flat tensor.

use std::ops::Range;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tch::{Kind, Tensor};
use tidegraph_learning::device::DeviceOptions;
use tidegraph_learning::nn::Weights;

use super::device::torch_options;
use super::dropout::DropoutMasks;
use super::forward_pass::TrainingMode;
use super::moments::{Moments, sum};
use super::runtime::on_tensor_thread;
use super::transfer::download;
use super::weights::DeviceWeights;
use super::workers::Workers;

/// The state of a training run. A [`step`](Self::step) never waits for the device.
pub struct TensorAdam {
    weights: DeviceWeights,
    kind: Kind,
    masks: Arc<DropoutMasks>,
    random: Xoshiro256PlusPlus,
    moments: Moments,
    loss: Tensor,
}

impl TensorAdam {
    /// Starts from `weights`. The seed decides dropout.
    pub fn new(weights: &Weights, compute: DeviceOptions, learning_rate: f64, seed: u64) -> Self {
        let (kind, device) = torch_options(compute);
        let weights = DeviceWeights::of(weights, compute).clone();
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        // The first weights may have come from the start of the same stream.
        random.jump();
        let scales = weights.params.learning_rate_scales().into_iter();
        let rates = Vec::from_iter(scales.map(|scale| scale * learning_rate as f32));
        on_tensor_thread(|| Self {
            kind,
            masks: Arc::new(DropoutMasks::new(random.random())),
            random,
            moments: Moments::new(&rates, device),
            loss: Tensor::zeros([1], (Kind::Double, device)),
            weights,
        })
    }

    /// The weights as they stand. Later steps leave a clone of them as it is.
    pub fn weights(&self) -> &DeviceWeights {
        &self.weights
    }

    /// Lets `step` gather gradients, then updates the weights.
    pub fn step(&mut self, step: impl FnOnce(&mut Workers) + Send) {
        let mut workers = self.workers();
        on_tensor_thread(move || {
            let gradients = self.run_backward(&mut workers, step);
            if !gradients.is_empty() {
                let new = (self.moments).update(&mut workers, &self.weights.flat(), gradients);
                self.weights = DeviceWeights::from_flat(self.weights.params.clone(), new);
            }
        });
    }

    /// The gradient that `step` gathers, in the layout's order. The weights stay as they are.
    pub fn gradient(&mut self, step: impl FnOnce(&mut Workers) + Send) -> Vec<f32> {
        let mut workers = self.workers();
        let gradient = on_tensor_thread(move || sum(self.run_backward(&mut workers, step)));
        gradient.as_ref().map_or_else(Vec::new, download)
    }

    fn workers(&mut self) -> Workers {
        let training = TrainingMode {
            kind: self.kind,
            masks: self.masks.clone(),
            seed: self.random.random(),
        };
        let count = Workers::count(self.weights.device());
        Workers::new(&self.weights, count, Some(training))
    }

    /// Runs `step`, and returns the gradient of each lane that it used.
    fn run_backward(
        &mut self,
        workers: &mut Workers,
        step: impl FnOnce(&mut Workers),
    ) -> Vec<Tensor> {
        step(workers);
        let used = 0..workers.passes.len();
        let gathered = workers.map(used, |pass, _| (pass.gradient(), pass.losses.take()));
        let (gradients, losses): (Vec<_>, Vec<_>) = gathered.into_iter().unzip();
        for loss in losses.into_iter().flatten() {
            self.loss += loss;
        }
        gradients
    }

    /// The sum of the steps' losses since the last call. It is NaN if a weight is not finite.
    pub fn take_loss(&mut self) -> f64 {
        on_tensor_thread(move || {
            let nan_if_not_finite = (self.weights.flat() * 0.0).sum(Kind::Double);
            let loss = (&self.loss + nan_if_not_finite).double_value(&[0]);
            let _ = self.loss.zero_();
            loss
        })
    }

    /// For each parameter, the largest running mean square of a gradient: 0 if none has reached it.
    pub fn max_squared_gradients(&self) -> Vec<(String, f32)> {
        let squares = self.moments.mean_square();
        let largest = |range: Range<usize>| squares[range].iter().copied().fold(0.0, f32::max);
        let entries = self.weights.params.entries().iter();
        Vec::from_iter(entries.map(|info| (info.name.clone(), largest(info.range.clone()))))
    }
}
