//! Trains a network: one thread assembles the next step while the device runs the current one.

use tch::Device;
use tidegraph_learning::Result;
use tidegraph_learning::architecture::{
    AfterStep, Architecture, EpochBatches, TrainState, pipeline,
};
use tidegraph_learning::nn::Weights;
use tidegraph_storage::Snapshot;

use crate::nn::{TensorAdam, Workers, steps_ahead};

/// The tensor work of one optimiser step, with its input already assembled. It runs the backward
/// pass of each of its micro-batches.
pub type Step<'a> = Box<dyn FnOnce(&mut Workers) + Send + 'a>;

/// The steps of an epoch. Advancing the iterator reads the graph and touches no tensor.
pub type Steps<'a> = Box<dyn Iterator<Item = Result<Step<'a>>> + Send + 'a>;

/// A model that trains on libtorch.
pub trait Network: Architecture {
    /// Turns batches into steps, whose micro-batches suit `device`. The steps must run in order.
    /// State such as memory starts empty with each call.
    fn steps<'a>(
        &'a self,
        graph: &'a Snapshot,
        batches: EpochBatches<'a>,
        device: Device,
    ) -> Steps<'a>;
}

struct NetworkTrainState<'a> {
    network: &'a dyn Network,
    graph: &'a Snapshot,
    optimizer: TensorAdam,
}

/// [`Architecture::train_state`] for a network.
pub fn network_train_state<'a>(
    network: &'a dyn Network,
    graph: &'a Snapshot,
    optimizer: TensorAdam,
) -> Option<Box<dyn TrainState + 'a>> {
    Some(Box::new(NetworkTrainState {
        network,
        graph,
        optimizer,
    }))
}

impl TrainState for NetworkTrainState<'_> {
    fn train_epoch(&mut self, batches: EpochBatches, after_step: AfterStep) -> Result<()> {
        let device = self.optimizer.weights().device();
        let steps = self.network.steps(self.graph, batches, device);
        pipeline(steps, steps_ahead(device), |step| {
            self.optimizer.step(step);
            after_step(self)
        })
    }

    fn weights(&self) -> Weights {
        self.optimizer.weights().to_host()
    }

    fn take_loss(&mut self) -> f64 {
        self.optimizer.take_loss()
    }
}
