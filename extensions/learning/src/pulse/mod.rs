//! PULSE: counts, gaps and short walks read straight from the indexes, and a small MLP over them.

mod extract;
mod features;
mod inputs;
mod node_stats;
mod time_scales;

use std::sync::Arc;

use parking_lot::Mutex;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};
use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

use inputs::{Fitted, PulseInputs};

use crate::Result;
use crate::architecture::{
    Architecture, Batches, Defaults, Example, Link, ModelContext, ModelKind, Output, Step, Steps,
};
use crate::cpu_linear::CpuLinear;
use crate::networks::{check_dropout, check_size};
use crate::nn::{ForwardPass, HostArray, Linear, ParamSpec, Weights, Workers, vectorised};
use crate::train::{LossWeighting, TrainingStyle};

pub const PULSE: ModelKind = ModelKind::of::<Pulse>(
    "pulse",
    Defaults {
        epochs: 50,
        patience: 4,
        learning_rate: 2e-3,
    },
);

pub const STYLE: TrainingStyle = TrainingStyle {
    shuffles: true,
    averages: true,
    sample_budget: Some(1_600_000),
    loss_weighting: LossWeighting::Samples,
    label_learning_rate: 4e-4,
    ..TrainingStyle::IN_ORDER
};

/// About how many examples, from batches all over the range, are shuffled together.
const SHUFFLE_BUFFER_SIZE: usize = 1 << 17;
/// The examples in one step of the optimiser.
const EXAMPLES_PER_STEP: usize = 512;
const MAX_LAYERS: usize = 16;
const MAX_DIM: usize = 8192;

#[derive(Serialize, Deserialize)]
#[serde(default)]
struct PulseOptions {
    /// The width of each hidden layer.
    dim: usize,
    /// The number of hidden layers.
    layers: usize,
    /// The share of each hidden layer that is dropped in training.
    dropout: f64,
    /// The property columns to read from the latest edges of the pair and of each end.
    features: Vec<String>,
}

impl Default for PulseOptions {
    fn default() -> Self {
        Self {
            dim: 128,
            layers: 2,
            dropout: 0.1,
            features: Vec::new(),
        }
    }
}

struct Pulse {
    inputs: PulseInputs,
    /// The hidden layers, then the one with an output for each head.
    layers: Vec<Linear>,
    dropout: f64,
    /// Only a label model has embeddings.
    embedding_width: Option<usize>,
    /// The layers as they score, with the id of the weights that they were copied from.
    scorer: Mutex<Option<(u64, Arc<[CpuLinear]>)>>,
}

impl Architecture for Pulse {
    type Options = PulseOptions;
    type Fitted = Fitted;

    fn check(options: &PulseOptions) -> Result<()> {
        check_size("dim", options.dim, 1..=MAX_DIM)?;
        check_size("layers", options.layers, 1..=MAX_LAYERS)?;
        check_dropout(options.dropout)
    }

    fn fit(options: &PulseOptions, context: &ModelContext, graph: &Snapshot) -> Result<Fitted> {
        Fitted::new(graph, context, &options.features)
    }

    fn new(
        options: PulseOptions,
        fitted: Fitted,
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self> {
        let (heads, is_label) = (
            1 + usize::from(context.has_ranking_head),
            context.label.is_some(),
        );
        let inputs = PulseInputs::new(fitted, context)?;
        let mut layers = Vec::from_iter((0..options.layers).map(|layer| {
            let width = match layer {
                0 => inputs.width(),
                _ => options.dim,
            };
            Linear::new(params, &format!("hidden.{layer}"), width, options.dim)
        }));
        layers.push(Linear::new(params, "out", options.dim, heads));
        Ok(Self {
            inputs,
            layers,
            dropout: options.dropout,
            embedding_width: is_label.then_some(options.dim),
            scorer: Mutex::default(),
        })
    }

    fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.inputs.check_graph(graph)
    }

    fn epoch<'a>(&'a self, graph: &'a Snapshot, mut batches: Batches<'a>, _: Device) -> Steps<'a> {
        let is_label = self.embedding_width.is_some();
        let windows = std::iter::from_fn(move || fill_shuffle_buffer(&mut batches, !is_label));
        Box::new(windows.flat_map(move |(examples, batches)| {
            // Undersampling may leave an epoch fewer examples than one step usually has.
            let fewest = if is_label { batches } else { 1 };
            let steps =
                (examples.len().div_ceil(EXAMPLES_PER_STEP)).max(fewest.min(examples.len()));
            let bound = |step: usize, all: usize| step * all / steps;
            let bounds =
                (0..steps).map(|step| bound(step, examples.len())..bound(step + 1, examples.len()));
            let bounds = Vec::from_iter(bounds);
            bounds
                .into_iter()
                .map(move |bounds| self.step(graph, &examples[bounds]))
        }))
    }

    fn predict(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        _: &Monitor,
    ) -> Result<Vec<f32>> {
        let scorer = self.scorer(weights);
        let (out, hidden) = scorer.split_last().expect("there is an output layer");
        let column = usize::from(output == Output::RankScore).min(out.width() - 1);
        let forward = |layer: &CpuLinear, x: &[f32]| {
            vectorised(
                #[inline(always)]
                || layer.forward(x),
            )
        };
        self.inputs.map(graph, links, |mut x| {
            for layer in hidden {
                x = forward(layer, &x);
                x.iter_mut().for_each(|value| *value = value.max(0.0));
            }
            if output == Output::SampleEmbedding {
                return x;
            }
            let logits = forward(out, &x).into_iter();
            Vec::from_iter(logits.skip(column).step_by(out.width()))
        })
    }

    fn embedding_width(&self) -> Option<usize> {
        self.embedding_width
    }
}

impl Pulse {
    fn step<'a>(&'a self, graph: &Snapshot, examples: &[Example]) -> Result<Step<'a>> {
        let (links, targets): (Vec<_>, Vec<_>) = examples
            .iter()
            .map(|example| (example.link, example.target))
            .unzip();
        let rows = self.inputs.map(graph, &links, |rows| rows)?;
        // A step is too small to share among cores, and the others are busy with the next features.
        Ok(Box::new(move |workers: &mut Workers| {
            workers.map([(rows, targets)], |pass, (rows, targets)| {
                let [x] = pass.upload([HostArray::shaped(
                    &rows,
                    &[targets.len(), self.inputs.width()],
                )]);
                pass.bce_backward(&self.forward(pass, x), &targets);
            });
        }))
    }

    fn forward(&self, pass: &ForwardPass, mut x: Tensor) -> Tensor {
        let (out, hidden) = self.layers.split_last().expect("there is an output layer");
        for layer in hidden {
            x = pass.dropout(layer.forward(pass, &x).relu(), self.dropout);
        }
        out.forward(pass, &x)
    }

    fn scorer(&self, weights: &Weights) -> Arc<[CpuLinear]> {
        let known = self.scorer.lock().clone();
        if let Some((_, scorer)) = known.filter(|(id, _)| *id == weights.id()) {
            return scorer;
        }
        let copy = |layer| CpuLinear::of(weights, layer);
        let scorer: Arc<[CpuLinear]> = self.layers.iter().map(copy).collect();
        *self.scorer.lock() = Some((weights.id(), scorer.clone()));
        scorer
    }
}

/// The examples of the next few batches in random order, and the number of those batches.
///
/// Where each batch's weights are those of a mean, it is made to count in proportion to its size,
/// or the few examples of a short one would each outweigh a whole step.
fn fill_shuffle_buffer(batches: &mut Batches, are_means: bool) -> Option<(Vec<Example>, usize)> {
    let (mut taken, mut total) = (Vec::new(), 0);
    while let Some(batch) = (total < SHUFFLE_BUFFER_SIZE)
        .then(|| batches.next())
        .flatten()
    {
        total += batch.examples.len();
        taken.push(batch.examples);
    }
    let mean_size = total as f32 / taken.len() as f32;
    for batch in taken.iter_mut().filter(|_| are_means) {
        let factor = batch.len() as f32 / mean_size;
        for example in batch {
            example.target.weights = example.target.weights.map(|weight| weight * factor);
        }
    }
    let mut examples = taken.concat();
    // The batches are random already, so one fixed permutation serves.
    examples.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    (!examples.is_empty()).then_some((examples, taken.len()))
}
