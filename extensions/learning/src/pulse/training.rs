//! PULSE's training: shuffles examples into steps, and runs Adam on its MLP.

use std::sync::Arc;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_storage::Snapshot;

use super::Pulse;
use crate::architecture::{AfterStep, EpochBatches, TrainState, pipeline};
use crate::error::Result;
use crate::link::{Example, RankingList};
use crate::nn::{Adam, ParamSpec, Weights};
use crate::objective::ranking_backward;

/// About how many examples, from batches all over the range, are shuffled together. A list counts
/// as [`LIST_SIZE`] of them.
const SHUFFLE_BUFFER_SIZE: usize = 1 << 17;
const LIST_SIZE: usize = 4;
/// The examples of links are shuffled in runs of this many, whose look-ups find the cache warm.
const RUN_LENGTH: usize = 8;
/// A step takes at most so many examples, and so many lists.
const EXAMPLES_PER_STEP: usize = 512;
const LISTS_PER_STEP: usize = 24;

pub struct PulseTrainState<'a> {
    model: &'a Pulse,
    graph: &'a Snapshot,
    params: Arc<ParamSpec>,
    weights: Vec<f32>,
    optimizer: Adam,
    random: Xoshiro256PlusPlus,
    loss: f64,
}

impl<'a> PulseTrainState<'a> {
    pub fn new(
        model: &'a Pulse,
        graph: &'a Snapshot,
        weights: &Weights,
        learning_rate: f64,
        seed: u64,
    ) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        // The initial weights came from the start of the same stream.
        random.jump();
        Self {
            model,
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
        let (model, graph) = (self.model, self.graph);
        let ([main, ranker], heads) = (model.networks(), model.heads);
        let predicts_labels = main.inputs.predicts_labels();
        let buffers = std::iter::from_fn(|| next_steps(&mut batches, predicts_labels));
        let steps = buffers.flatten().map(|step| {
            let listed = step.lists.iter().flat_map(|list| &list.examples);
            let (links, listed) = (
                Vec::from_iter(step.examples.iter().map(|it| it.link)),
                Vec::from_iter(listed.map(|it| it.link)),
            );
            let (rows, listed_rows) = rayon::join(
                || main.inputs.map(graph, &links, |rows| rows),
                || ranker.inputs.map(graph, &listed, |rows| rows),
            );
            Ok((step, rows?, listed_rows?))
        });
        pipeline(steps, 1, |(step, rows, listed_rows)| {
            let (weights, random) = ((&*self.params, &self.weights[..]), &mut self.random);
            let mut gradient = vec![0.0; self.weights.len()];
            let targets = Vec::from_iter(step.examples.iter().map(|it| it.target));
            let loss = (main.mlp).add_gradient(weights, &rows, random, &mut gradient, |outputs| {
                at_head(outputs, 0, heads, |own| {
                    model.objective.backward(own, &targets)
                })
            });
            let ranking = |outputs: &mut [f32]| {
                at_head(outputs, heads - 1, heads, |own| {
                    ranking_backward(own, &step.lists)
                })
            };
            let of_lists =
                (ranker.mlp).add_gradient(weights, &listed_rows, random, &mut gradient, ranking);
            self.optimizer.step(&mut self.weights, &gradient);
            self.loss += if targets.is_empty() { of_lists } else { loss };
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

/// Runs `backward` on the outputs of one of several heads. The others get no gradient.
fn at_head(
    outputs: &mut [f32],
    head: usize,
    heads: usize,
    backward: impl FnOnce(&mut [f32]) -> f64,
) -> f64 {
    let mut own = Vec::from_iter(outputs.iter().skip(head).step_by(heads).copied());
    let loss = backward(&mut own);
    outputs.fill(0.0);
    (outputs.iter_mut().skip(head).step_by(heads).zip(own)).for_each(|(slot, it)| *slot = it);
    loss
}

/// What one step of the optimiser learns from.
struct Step {
    examples: Vec<Example>,
    lists: Vec<RankingList>,
}

/// Shuffles the examples and the lists of the next few batches together, and splits them into steps.
fn next_steps(batches: &mut EpochBatches, predicts_labels: bool) -> Option<Vec<Step>> {
    let (mut taken, mut lists, mut total) = (Vec::new(), Vec::new(), 0);
    while total.max(LIST_SIZE * lists.len()) < SHUFFLE_BUFFER_SIZE
        && let Some(batch) = batches.next()
    {
        total += batch.examples.len();
        taken.push(batch.examples);
        lists.extend(batch.lists);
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
    let examples = taken.concat();
    let mut runs = Vec::from_iter(examples.chunks(if predicts_labels { 1 } else { RUN_LENGTH }));
    // The order of the batches is random already, so a fixed permutation is enough.
    runs.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let examples = runs.concat();
    lists.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    // Undersampling may leave an epoch fewer examples than one step usually has.
    let min_steps = if predicts_labels { taken.len() } else { 1 };
    let steps = total
        .div_ceil(EXAMPLES_PER_STEP)
        .max(lists.len().div_ceil(LISTS_PER_STEP))
        .max(min_steps.min(total));
    let (list_count, mut lists) = (lists.len(), lists.into_iter());
    let part = |count: usize, index: usize| index * count / steps..(index + 1) * count / steps;
    let step = |index| Step {
        examples: examples[part(total, index)].to_vec(),
        lists: lists.by_ref().take(part(list_count, index).len()).collect(),
    };
    (steps > 0).then(|| (0..steps).map(step).collect())
}
