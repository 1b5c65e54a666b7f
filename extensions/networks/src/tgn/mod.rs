//! TGN: a memory for each node, and attention over the memories of its last neighbours.
//!
//! Without memory it is TGAT (Xu et al., 2020). [`memory`] has the first half of the paper and
//! [`attention`] the second. [`training`] and [`scoring`] see to it that every link is computed
//! with the memory of its own time.

mod attention;
mod memory;
mod scoring;
mod training;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};
use tidegraph_core::Monitor;
use tidegraph_learning::architecture::{
    Architecture, EpochBatches, GivenInputs, ModelContext, Output, StateCache, TrainState,
};
use tidegraph_learning::inputs::{FeatureTable, Features, Histories};
use tidegraph_learning::nn::{Linear, ParamSpec, Weights, check_dropout, check_size};
use tidegraph_learning::{Error, Link, Result};
use tidegraph_storage::{Direction, EdgeId, Snapshot};

use attention::{AttentionLayer, Neighborhoods};
use memory::{Gru, Memory, MemoryIndex};

use crate::attributes::NodeFeatures;
use crate::head::{LinkHeads, add_endpoints, endpoint_pairs};
use crate::memory_cache::MemoryCache;
use crate::nn::{
    DeviceWeights, ForwardPass, HostArray, Module, TensorAdam, gather, micro_batch_size, round_rows,
};
use crate::replay_start::ReplayStart;
use crate::state_cache::StoredCheckpoint;
use crate::time_encoder::{TimeEncoder, TimeScale};
use crate::train_state::{Network, Steps, network_train_state};
use crate::validate::{COUNT, LENGTH, WIDTH, check_heads};

/// The most edges that one embedding may read, over all layers.
const MAX_RECEPTIVE_FIELD: usize = 10_000;

/// The options of TGN.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct TgnOptions {
    /// The width of memories, embeddings and the link head.
    dim: usize,
    /// The width of the time code.
    time_dim: usize,
    /// Whether the time code reads a gap or its logarithm.
    time_scale: TimeScale,
    /// Whether the time code tells sent edges, received edges and loops apart.
    directed: bool,
    /// How many of a node's last edges are read.
    neighbors: usize,
    /// The number of attention layers.
    layers: usize,
    /// The number of attention heads.
    heads: usize,
    /// Whether nodes have a memory. Without it, and with two layers, the model is TGAT.
    memory: bool,
    /// The share of activations dropped in training.
    dropout: f64,
    /// The property columns and the attributes to feed in.
    features: Vec<String>,
}

impl Default for TgnOptions {
    fn default() -> Self {
        Self {
            dim: 172,
            time_dim: 100,
            time_scale: TimeScale::Linear,
            directed: false,
            neighbors: 10,
            layers: 1,
            heads: 2,
            memory: true,
            dropout: 0.1,
            features: Vec::new(),
        }
    }
}

impl TgnOptions {
    /// How many edges one embedding may read at the lowest layer.
    fn receptive_field(&self) -> usize {
        let branches = (self.neighbors + 1).saturating_pow(self.layers as u32 - 1);
        branches.saturating_mul(self.neighbors)
    }
}

/// What TGN takes from the training range.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TgnFitted {
    features: Features,
    origin: ReplayStart,
}

/// The TGN network.
pub struct Tgn {
    options: TgnOptions,
    context: ModelContext,
    fitted: TgnFitted,
    time: TimeEncoder,
    /// Absent without memory.
    gru: Option<Gru>,
    /// Projects a node's attributes, which are added to its memory. Absent without attributes.
    node_projection: Option<Linear>,
    layers: Vec<AttentionLayer>,
    heads: LinkHeads,
    memory_cache: MemoryCache<Memory>,
    state_cache: OnceLock<StoredCheckpoint>,
}

/// What the network reads for some links.
struct MicroBatch {
    /// The slots of the memories that the lowest layer reads.
    slots: Vec<i64>,
    /// With attributes, the lowest layer reads a row for each use of a node: the place of its slot
    /// in `slots`, and its attributes.
    nodes: Option<(Vec<i64>, NodeFeatures)>,
    /// The input of each layer, lowest first.
    layers: Vec<Neighborhoods>,
    /// The top layer's rows for each link's sender and receiver.
    endpoints: Vec<i64>,
}

impl MicroBatch {
    fn edges(&self) -> impl Iterator<Item = EdgeId> {
        self.layers.iter().flat_map(Neighborhoods::edges)
    }
}

impl Tgn {
    fn micro_batch_size(&self, device: Device) -> usize {
        // How many numbers of neighbours a piece may have for each end of a link. Every piece pays
        // for a gradient of all the weights, so a core's are larger than its cache would suggest.
        let numbers = match device {
            Device::Cpu => 2_400_000,
            _ => 1_200_000,
        };
        micro_batch_size(
            device,
            numbers / (self.options.receptive_field() * self.options.dim),
        )
    }

    fn assemble(
        &self,
        graph: &Snapshot,
        links: impl Iterator<Item = Link>,
        memory: &MemoryIndex,
    ) -> Result<MicroBatch> {
        let length = self.options.neighbors;
        let mut histories = Histories::new(graph, Direction::Both, length);
        let endpoints = add_endpoints(&mut histories, graph, &self.context, links);
        let mut layers = Vec::new();
        for _ in 1..self.layers.len() {
            let mut below = Histories::new(graph, Direction::Both, length);
            histories.pad(round_rows);
            layers.push(Neighborhoods::new(&histories, |node, [ts, _]| {
                below.add(node, ts)
            }));
            histories = below;
        }
        let (mut slots, mut rows) = (Vec::new(), foldhash::HashMap::default());
        histories.pad(round_rows);
        let (mut uses, mut places) = (Vec::new(), Vec::new());
        layers.push(Neighborhoods::new(&histories, |node, [_, ts]| {
            let place = *rows.entry(memory.slot(node)).or_insert_with_key(|slot| {
                slots.push(*slot);
                slots.len() - 1
            });
            if self.node_projection.is_none() {
                return place;
            }
            uses.push((node, ts));
            places.push(place as i64);
            uses.len() - 1
        }));
        layers.reverse();
        Ok(MicroBatch {
            slots,
            nodes: NodeFeatures::read(&self.context, graph, uses)?.map(|it| (places, it)),
            layers,
            endpoints,
        })
    }

    /// `[z_u, z_v]` for each link, from the `memories` in the piece's slots.
    fn forward(
        &self,
        pass: &ForwardPass,
        micro_batch: &MicroBatch,
        memories: &Tensor,
        table: &FeatureTable,
    ) -> Tensor {
        let mut z = memories.shallow_clone();
        if let Some((layer, (places, nodes))) = self.node_projection.zip(micro_batch.nodes.as_ref())
        {
            let [places] = pass.upload([HostArray::vector(places)]);
            let project = |rows: Tensor| layer.forward(pass, &rows).to_kind(Kind::Float);
            z = gather(&z, &places) + nodes.upload(pass, project);
        }
        for (layer, input) in self.layers.iter().zip(&micro_batch.layers) {
            z = layer.forward(pass, &z, input, &self.time, table);
        }
        let [endpoints] = pass.upload([HostArray::vector(&micro_batch.endpoints)]);
        endpoint_pairs(&z, &endpoints)
    }
}

impl Architecture for Tgn {
    type Options = TgnOptions;
    type Fitted = TgnFitted;

    fn check(options: &TgnOptions) -> Result<()> {
        check_size("dim", options.dim, WIDTH)?;
        check_size("time_dim", options.time_dim, WIDTH)?;
        check_size("neighbors", options.neighbors, LENGTH)?;
        check_size("layers", options.layers, COUNT)?;
        if options.receptive_field() > MAX_RECEPTIVE_FIELD {
            let reason = format!(
                "an embedding would read over {MAX_RECEPTIVE_FIELD} edges; use fewer layers or neighbors"
            );
            return Err(Error::option("layers", reason));
        }
        check_heads(
            options.heads,
            options.dim + options.time_dim,
            "dim + time_dim",
        )?;
        check_dropout(options.dropout)
    }

    fn fit(options: &TgnOptions, context: &ModelContext, graph: &Snapshot) -> Result<TgnFitted> {
        Ok(TgnFitted {
            features: context.fit_features(&options.features, graph)?,
            origin: ReplayStart::new(graph, context.train),
        })
    }

    fn refit(stored: TgnFitted, TgnFitted { origin, .. }: TgnFitted) -> TgnFitted {
        TgnFitted { origin, ..stored }
    }

    fn new(
        options: TgnOptions,
        fitted: TgnFitted,
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self> {
        let features = fitted.features.width();
        let layers = 0..options.layers;
        Ok(Self {
            time: TimeEncoder::learned(params, options.time_dim, options.time_scale)
                .directed(params, options.directed),
            gru: (options.memory).then(|| Gru::new(params, &options, features)),
            node_projection: (context.attributes.as_ref())
                .map(|it| Linear::new(params, "project.node", it.width(), options.dim)),
            layers: Vec::from_iter(
                layers.map(|i| AttentionLayer::new(params, i, &options, features)),
            ),
            heads: LinkHeads::new(params, options.dim, options.dropout, &context),
            memory_cache: MemoryCache::default(),
            state_cache: OnceLock::new(),
            options,
            context,
            fitted,
        })
    }

    fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.fitted.features.check(graph)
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
        self.infer(weights, graph, links, output, monitor)
    }

    fn predict_given(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        given: &GivenInputs,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        (self.heads).predict_given((self, &self.context), weights, (graph, given), monitor)
    }

    fn set_state_cache(&self, cache: Box<dyn StateCache>) {
        let (origin, block) = (&self.fitted.origin, self.context.batch_size);
        if self.gru.is_some() {
            (self.state_cache).get_or_init(|| StoredCheckpoint::new(cache, origin, block));
        }
    }

    fn embedding_width(&self) -> Option<usize> {
        Some(self.options.dim)
    }
}

impl Network for Tgn {
    fn steps<'a>(
        &'a self,
        graph: &'a Snapshot,
        batches: EpochBatches<'a>,
        device: Device,
    ) -> Steps<'a> {
        Box::new(training::EpochSteps::new(self, graph, batches, device))
    }
}
