//! PULSE: counts, time deltas and short walks read from the indexes, and a small MLP over them.

mod extract;
mod features;
mod habit_features;
mod inputs;
mod node_stats;
mod time_scales;
mod training;
mod walk_features;

use serde::{Deserialize, Serialize};
use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

use inputs::{PulseFitted, PulseInputs};
use training::PulseTrainState;

use crate::architecture::{Architecture, GivenInputs, ModelContext, ModelKind, Output, TrainState};
use crate::error::Result;
use crate::link::Link;
use crate::nn::{Mlp, PackedMlp, ParamSpec, Weights, check_dropout, check_size};
use crate::objective::Objective;

pub const PULSE: ModelKind = ModelKind {
    sample_budget: Some(3_500_000),
    patience: 4,
    learning_rate: 2e-3,
    label_learning_rate: 4e-4,
    shuffles: true,
    averages: true,
    ranks_lists: true,
    is_batch_invariant: true,
    ..ModelKind::of::<Pulse>("pulse")
};

const MAX_LAYERS: usize = 16;
const MAX_DIM: usize = 8192;

#[derive(Serialize, Deserialize)]
#[serde(default)]
struct PulseOptions {
    /// The width of each hidden layer.
    dim: usize,
    /// The number of hidden layers.
    layers: usize,
    /// The dropout rate of each hidden layer.
    dropout: f64,
    /// The property columns to read from the latest edges of the pair and of each endpoint.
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

/// An MLP, and what it reads.
struct Network {
    inputs: PulseInputs,
    mlp: Mlp,
}

struct Pulse {
    main: Network,
    /// The ranking head. Where there is none, `main` ranks.
    ranker: Option<Network>,
    /// How many heads `main` has. Some stored models have the ranking head there, as the second.
    heads: usize,
    objective: Objective,
    dim: usize,
}

impl Pulse {
    /// The network that scores, and the one that ranks. They may be the same.
    fn networks(&self) -> [&Network; 2] {
        [&self.main, self.ranker.as_ref().unwrap_or(&self.main)]
    }

    fn packed<'a>(&self, weights: &'a Weights) -> &'a [PackedMlp; 2] {
        let pack = |network: &Network| network.mlp.pack(weights.params(), weights.values());
        weights.prepared(|| self.networks().map(pack))
    }
}

impl Architecture for Pulse {
    type Options = PulseOptions;
    type Fitted = PulseFitted;

    fn check(options: &PulseOptions) -> Result<()> {
        check_size("dim", options.dim, 1..=MAX_DIM)?;
        check_size("layers", options.layers, 1..=MAX_LAYERS)?;
        check_dropout(options.dropout)
    }

    fn fit(
        options: &PulseOptions,
        context: &ModelContext,
        graph: &Snapshot,
    ) -> Result<PulseFitted> {
        PulseFitted::new(graph, context, &options.features)
    }

    fn new(
        options: PulseOptions,
        fitted: PulseFitted,
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self> {
        let (objective, outputs) = (context.objective(), context.outputs());
        let (main, ranker) = fitted.inputs(&context)?;
        let heads = 1 + usize::from(context.has_ranking_head && ranker.is_none());
        let (hidden, dropout) = (vec![options.dim; options.layers], options.dropout);
        let mut network = |prefix, inputs: PulseInputs, outputs| Network {
            mlp: Mlp::new(params, prefix, inputs.width(), &hidden, outputs, dropout),
            inputs,
        };
        Ok(Self {
            main: network("", main, outputs.max(heads)),
            ranker: ranker.map(|inputs| network("ranker.", inputs, 1)),
            heads,
            objective,
            dim: options.dim,
        })
    }

    fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.main.inputs.check_graph(graph)
    }

    fn train_state<'a>(
        &'a self,
        graph: &'a Snapshot,
        weights: &Weights,
        learning_rate: f64,
        seed: u64,
    ) -> Option<Box<dyn TrainState + 'a>> {
        let state = PulseTrainState::new(self, graph, weights, learning_rate, seed);
        Some(Box::new(state))
    }

    fn predict(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        _: &Monitor,
    ) -> Result<Vec<f32>> {
        let ranks = usize::from(output == Output::RankScore);
        let (mlp, head) = (&self.packed(weights)[ranks], ranks.min(self.heads - 1));
        self.networks()[ranks].inputs.map(graph, links, |rows| {
            let mut activations = mlp.forward(&rows, |_| ());
            let logits = activations.pop().expect("there is an output layer");
            match output {
                Output::SampleEmbedding => activations.pop().expect("there is a hidden layer"),
                _ => logits.into_iter().skip(head).step_by(self.heads).collect(),
            }
        })
    }

    fn predict_given(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        given: &GivenInputs,
        _: &Monitor,
    ) -> Result<Vec<f32>> {
        let [mlp, _] = self.packed(weights);
        let (own, width) = (
            self.main.inputs.map(graph, &given.links, |rows| rows)?,
            self.main.inputs.width(),
        );
        // A label's inputs are the end of a row.
        let replaced = given.inputs.len() / given.link_indices.len();
        let rows = given
            .link_indices
            .iter()
            .enumerate()
            .flat_map(|(row, link)| {
                [
                    &own[link * width..][..width - replaced],
                    &given.inputs[row * replaced..][..replaced],
                ]
            });
        let mut activations = mlp.forward(&Vec::from_iter(rows).concat(), |_| ());
        Ok(activations.pop().expect("there is an output layer"))
    }

    fn embedding_width(&self) -> Option<usize> {
        self.main.inputs.predicts_labels().then_some(self.dim)
    }
}
