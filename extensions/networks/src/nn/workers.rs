//! Runs pieces of tensor work side by side.
//!
//! On a CPU each core takes whole pieces. Splitting every operation among the cores instead would
//! make them wait for each other thousands of times a step, and move each result between caches.

use rayon::prelude::*;
use tch::Device;

use super::forward_pass::{ForwardPass, TrainingMode};
use super::runtime::on_tensor_thread;
use super::weights::DeviceWeights;

/// One [`ForwardPass`] for each thread that works on a step or a query.
pub struct Workers {
    weights: DeviceWeights,
    training: Option<TrainingMode>,
    count: usize,
    /// Made when first needed, so that a small query pays for one.
    pub(super) passes: Vec<ForwardPass>,
}

impl Workers {
    pub(super) fn new(
        weights: &DeviceWeights,
        count: usize,
        training: Option<TrainingMode>,
    ) -> Self {
        Self {
            weights: weights.clone(),
            training,
            count,
            passes: Vec::new(),
        }
    }

    /// Runs `work` in f32, with no dropout and no gradients.
    pub fn infer<T: Send>(weights: &DeviceWeights, work: impl FnOnce(&mut Self) -> T + Send) -> T {
        // With no gradients to add in order, several threads can assemble micro-batches for one GPU.
        const MAX_GPU_FEEDERS: usize = 4;
        let feeders = rayon::current_num_threads().min(MAX_GPU_FEEDERS);
        let mut workers = Self::new(weights, Self::count(weights.device()).max(feeders), None);
        on_tensor_thread(move || work(&mut workers))
    }

    /// The lanes that the calling thread may use on `device`.
    pub fn count(device: Device) -> usize {
        match device {
            Device::Cpu => rayon::current_num_threads(),
            _ => 1,
        }
    }

    /// How many pieces run at once.
    pub fn width(&self) -> usize {
        self.count
    }

    /// The weights that the passes read.
    pub fn weights(&self) -> &DeviceWeights {
        &self.weights
    }

    /// Where the work runs.
    pub fn device(&self) -> Device {
        self.weights.device()
    }

    /// Does `work` on every piece, and returns the results in order.
    ///
    /// Piece i always goes to lane i modulo the width, so gradients add up in the same order in
    /// every run.
    pub fn map<P: Send, T: Send>(
        &mut self,
        micro_batches: impl IntoIterator<Item = P>,
        work: impl Fn(&ForwardPass, P) -> T + Sync,
    ) -> Vec<T> {
        let micro_batches = Vec::from_iter(micro_batches);
        let (total, used) = (micro_batches.len(), micro_batches.len().min(self.count));
        for worker in self.passes.len()..used {
            let pass = ForwardPass::new(&self.weights, self.training.as_ref(), worker);
            self.passes.push(pass);
        }
        let mut assigned = Vec::from_iter((0..used).map(|_| Vec::new()));
        for (number, micro_batch) in micro_batches.into_iter().enumerate() {
            assigned[number % used].push(micro_batch);
        }
        let workers = self.passes.par_iter_mut().zip(assigned);
        let run = |(pass, own): (&mut ForwardPass, Vec<P>)| {
            Vec::from_iter(own.into_iter().map(|it| work(pass, it))).into_iter()
        };
        let mut results: Vec<_> = workers.with_max_len(1).map(run).collect();
        Vec::from_iter((0..total).filter_map(|number| results[number % used].next()))
    }
}
