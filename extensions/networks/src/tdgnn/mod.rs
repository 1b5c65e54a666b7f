//! TDGNN: each viewer has a state, which every message moves by its text and by the company it keeps.
//!
//! A message sees the states that all earlier messages left, whatever the batch size. So the work
//! comes in two parts: what no state has a say in is computed for many messages at once, here, and
//! [`recurrence`] then passes them one by one.

mod decoders;
mod given;
mod logit_cache;
mod messages;
mod recurrence;
mod scoring;
mod states;
mod summaries;
mod training;

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};
use tidegraph_core::Monitor;
use tidegraph_learning::architecture::{
    Architecture, GivenInputs, ModelContext, Output, StateCache, TrainState,
};
use tidegraph_learning::label::LabelConfig;
use tidegraph_learning::nn::{Init, Linear, ParamSpec, Weights, check_dropout, check_size};
use tidegraph_learning::{Error, Link, Result};
use tidegraph_storage::Snapshot;

use decoders::Decoders;
use logit_cache::LogitCache;
use messages::MicroBatch;
use recurrence::GatheredStates;
use states::NodeStates;

use crate::memory_cache::MemoryCache;
use crate::nn::{
    DeviceWeights, ForwardPass, HostArray, LayerNorm, Module, NeighborLists, TensorAdam,
};
use crate::projections::QkvProjection;
use crate::replay_start::ReplayStart;
use crate::state_cache::StoredCheckpoint;
use crate::time_encoder::{TimeEncoder, TimeScale};
use crate::train_state::network_train_state;
use crate::validate::{LENGTH, WIDTH, check_heads};

const MAX_DECODERS: usize = 256;
/// The scale with which the norm starts. At 1, the old state outweighs a message, and a few hundred
/// steps are too few to unlearn that.
const INITIAL_NORM_SCALE: f32 = 0.25;

/// The options of TDGNN.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct TdgnnOptions {
    /// The width of a state.
    dim: usize,
    /// The width of the time code.
    time_dim: usize,
    /// The most in-edges of a message that are read. With none, the model has only its inputs.
    neighbors: usize,
    /// The number of attention heads.
    heads: usize,
    /// How many MLPs read a state.
    decoders: usize,
    /// Whether a message attends to how its company's states differ from its author's, or to
    /// those states themselves.
    difference: bool,
    /// The share of activations dropped in training.
    dropout: f64,
    /// The property columns to feed in.
    features: Vec<String>,
}

impl Default for TdgnnOptions {
    fn default() -> Self {
        Self {
            dim: 128,
            time_dim: 100,
            neighbors: 10,
            heads: 2,
            decoders: 15,
            difference: true,
            dropout: 0.2,
            features: Vec::new(),
        }
    }
}

/// The TDGNN network.
pub struct Tdgnn {
    options: TdgnnOptions,
    context: ModelContext,
    label: Arc<LabelConfig>,
    origin: ReplayStart,
    time: TimeEncoder,
    input: Linear,
    attention: QkvProjection,
    out: Linear,
    norm: LayerNorm,
    decoders: Decoders,
    /// Adds a sample's summary to the state that the decoders read.
    summary: Option<Linear>,
    memory_cache: MemoryCache<NodeStates>,
    state_cache: OnceLock<StoredCheckpoint>,
    logit_cache: LogitCache,
}

impl Tdgnn {
    /// input(f) for each message, and the time code of each item that one attends to.
    fn encode(&self, pass: &ForwardPass, micro_batch: &MicroBatch) -> (Tensor, Tensor) {
        let shape = [micro_batch.samples.len(), self.label.inputs.row_width()];
        let [inputs, deltas] = pass.upload([
            HostArray::shaped(&micro_batch.inputs, &shape),
            HostArray::vector(&micro_batch.deltas),
        ]);
        let inputs = match shape {
            [rows, 0] => (pass.get(self.input.bias)).expand([rows as i64, -1], false),
            _ => self.input.forward(pass, &inputs),
        };
        (
            inputs.to_kind(Kind::Float),
            self.time.forward(pass, &deltas, &[]),
        )
    }

    /// The queries of the messages at `rows` of the piece.
    fn attention_queries(
        pass: &ForwardPass,
        micro_batch: &MicroBatch,
        rows: &[i64],
        encoded: [&Tensor; 2],
    ) -> Tensor {
        let firsts = Vec::from_iter(
            rows.iter()
                .map(|row| micro_batch.starts[*row as usize] as i64),
        );
        let [rows, firsts] = pass.upload([HostArray::vector(rows), HostArray::vector(&firsts)]);
        let [inputs, encodings] = encoded;
        let parts = [
            inputs.index_select(0, &rows),
            encodings.index_select(0, &firsts),
        ];
        Tensor::cat(&parts, 1)
    }

    /// The state that each message leaves, from the states that it saw.
    fn forward(
        &self,
        pass: &ForwardPass,
        micro_batch: &MicroBatch,
        gathered: &GatheredStates,
    ) -> Tensor {
        let (dim, dropout) = (self.options.dim, self.options.dropout);
        let (inputs, encodings) = self.encode(pass, micro_batch);
        let inputs = pass.detach_for_custom_op(inputs);
        let [own, items] = pass.upload([
            HostArray::shaped(&gathered.own, &[micro_batch.samples.len(), dim]),
            HostArray::shaped(&gathered.items, &[micro_batch.deltas.len(), dim]),
        ]);
        let each = Vec::from_iter(0..micro_batch.deltas.len() as i64);
        let queries = Self::attention_queries(
            pass,
            micro_batch,
            &each[..micro_batch.samples.len()],
            [&inputs, &encodings],
        );
        let lengths = Vec::from_iter(micro_batch.samples.iter().map(|it| 1 + it.neighbors.len()));
        let lists = NeighborLists {
            parts: vec![(items, &each[..]), (encodings, &each[..])],
            lengths: &lengths,
            queries: &each[..lengths.len()],
        };
        let attended = self.attention.attend(pass, &queries, lists, dropout);
        let branch = pass.dropout(self.out.forward(pass, &attended), dropout);
        self.norm.forward(pass, &(own + inputs + branch))
    }
}

impl Architecture for Tdgnn {
    type Options = TdgnnOptions;
    type Fitted = ReplayStart;

    fn check(options: &TdgnnOptions) -> Result<()> {
        check_size("dim", options.dim, WIDTH)?;
        check_size("time_dim", options.time_dim, WIDTH)?;
        check_size("neighbors", options.neighbors, 0..=*LENGTH.end())?;
        check_size("decoders", options.decoders, 1..=MAX_DECODERS)?;
        check_heads(options.heads, options.dim, "dim")?;
        check_dropout(options.dropout)
    }

    fn fit(_: &TdgnnOptions, context: &ModelContext, graph: &Snapshot) -> Result<ReplayStart> {
        Ok(ReplayStart::new(graph, context.train))
    }

    fn refit(_: ReplayStart, fresh: ReplayStart) -> ReplayStart {
        fresh
    }

    fn new(
        options: TdgnnOptions,
        origin: ReplayStart,
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self> {
        let label = (context.label.clone())
            .ok_or_else(|| Error::Invalid("the model's description names no label".into()))?;
        let (dim, item) = (options.dim, options.dim + options.time_dim);
        let (width, fan_in) = (label.inputs.row_width(), label.inputs.row_fan_in());
        let summary_width = Some(label.inputs.summary_width()).filter(|width| *width > 0);
        Ok(Self {
            time: TimeEncoder::learned(params, options.time_dim, TimeScale::Linear),
            input: Linear::with_fan_in(params, "input", width, dim, fan_in),
            attention: QkvProjection::new(params, "attention", [item, item], dim, options.heads),
            out: Linear::new(params, "attention.out", dim, dim),
            norm: LayerNorm {
                weight: params.add("norm.weight", &[dim], Init::Constant(INITIAL_NORM_SCALE)),
                bias: params.add("norm.bias", &[dim], Init::Constant(0.0)),
            },
            decoders: Decoders::new(params, &options, context.outputs()),
            summary: summary_width.map(|width| Linear::new(params, "summary", width, dim)),
            memory_cache: MemoryCache::default(),
            state_cache: OnceLock::new(),
            logit_cache: LogitCache::default(),
            options,
            context,
            label,
            origin,
        })
    }

    fn train_state<'a>(
        &'a self,
        graph: &'a Snapshot,
        weights: &Weights,
        learning_rate: f64,
        seed: u64,
    ) -> Option<Box<dyn TrainState + 'a>> {
        let optimizer = TensorAdam::new(weights, self.context.compute, learning_rate, seed);
        network_train_state(self, graph, optimizer)
    }

    fn predict(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let weights = DeviceWeights::of(weights, self.context.compute);
        match self.summary.is_none() && self.label.task.is_of_edges() && self.context.outputs() == 1
        {
            true => self.infer(weights, graph, links, output, monitor),
            false => self.infer_with_summaries(weights, graph, links, output, monitor),
        }
    }

    fn predict_given(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        given: &GivenInputs,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let weights = DeviceWeights::of(weights, self.context.compute);
        self.infer_given(weights, graph, given, monitor)
    }

    fn set_state_cache(&self, cache: Box<dyn StateCache>) {
        (self.state_cache).get_or_init(|| StoredCheckpoint::new(cache, &self.origin, 1));
    }

    fn embedding_width(&self) -> Option<usize> {
        Some(self.options.dim)
    }
}
