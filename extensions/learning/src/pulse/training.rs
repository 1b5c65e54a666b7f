//! PULSE's training: shuffles examples into steps, and runs Adam on its MLP.

use std::sync::Arc;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_storage::Snapshot;

use super::inputs::PulseInputs;
use crate::architecture::{AfterStep, EpochBatches, TrainState, pipeline};
use crate::error::Result;
use crate::link::Example;
use crate::nn::{Adam, Mlp, ParamSpec, Weights};

/// About how many examples, from batches all over the range, are shuffled together.
const SHUFFLE_BUFFER_SIZE: usize = 1 << 17;
const EXAMPLES_PER_STEP: usize = 512;

pub struct PulseTrainState<'a> {
    inputs: &'a PulseInputs,
    mlp: &'a Mlp,
    graph: &'a Snapshot,
    params: Arc<ParamSpec>,
    weights: Vec<f32>,
    optimizer: Adam,
    random: Xoshiro256PlusPlus,
    loss: f64,
}

impl<'a> PulseTrainState<'a> {
    pub fn new(
        inputs: &'a PulseInputs,
        mlp: &'a Mlp,
        graph: &'a Snapshot,
        weights: &Weights,
        learning_rate: f64,
        seed: u64,
    ) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        // The initial weights came from the start of the same stream.
        random.jump();
        Self {
            inputs,
            mlp,
            graph,
            params: weights.params().clone(),
            weights: weights.values().to_vec(),
            optimizer: Adam::new(weights.params(), learning_rate),
            random,
            loss: 0.0,
        }
    }
}

impl TrainState for PulseTrainState<'_> {
    /// A step is too small to split among cores. The other cores compute the next steps' features.
    fn train_epoch(&mut self, mut batches: EpochBatches, after_step: AfterStep) -> Result<()> {
        let (inputs, graph) = (self.inputs, self.graph);
        let buffers = std::iter::from_fn(|| next_steps(&mut batches, inputs.predicts_labels()));
        let steps = buffers.flatten().map(|examples| {
            let (links, targets): (Vec<_>, Vec<_>) =
                examples.iter().map(|it| (it.link, it.target)).unzip();
            Ok((inputs.map(graph, &links, |rows| rows)?, targets))
        });
        pipeline(steps, 1, |(rows, targets)| {
            let weights = (&*self.params, &self.weights[..]);
            let (loss, gradient) =
                (self.mlp).loss_and_gradient(weights, &rows, &targets, &mut self.random);
            self.optimizer.step(&mut self.weights, &gradient);
            self.loss += loss;
            after_step(self)
        })
    }

    fn weights(&self) -> Weights {
        Weights::new(self.params.clone(), self.weights.clone())
    }

    fn take_loss(&mut self) -> f64 {
        let (loss, mut weights) = (std::mem::take(&mut self.loss), self.weights.iter());
        match weights.all(|weight| weight.is_finite()) {
            true => loss,
            false => f64::NAN,
        }
    }
}

/// Shuffles the examples of the next few batches together, and splits them into steps.
fn next_steps(batches: &mut EpochBatches, predicts_labels: bool) -> Option<Vec<Vec<Example>>> {
    let (mut taken, mut total) = (Vec::new(), 0);
    while total < SHUFFLE_BUFFER_SIZE
        && let Some(batch) = batches.next()
    {
        total += batch.examples.len();
        taken.push(batch.examples);
    }
    // The loss weights of links make a mean over their batch. Without this correction, the few
    // examples of a short batch would each outweigh a whole step.
    let mean_size = total as f32 / taken.len() as f32;
    for batch in taken.iter_mut().filter(|_| !predicts_labels) {
        let factor = batch.len() as f32 / mean_size;
        for example in batch {
            example.target.weights = example.target.weights.map(|weight| weight * factor);
        }
    }
    let mut examples = taken.concat();
    // The order of the batches is random already, so a fixed permutation is enough.
    examples.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    // Undersampling may leave an epoch fewer examples than one step usually has.
    let min_steps = if predicts_labels { taken.len() } else { 1 };
    let steps = total.div_ceil(EXAMPLES_PER_STEP).max(min_steps.min(total));
    let step = |index| examples[index * total / steps..(index + 1) * total / steps].to_vec();
    (total > 0).then(|| (0..steps).map(step).collect())
}
