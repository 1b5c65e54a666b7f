//! DyGFormer: a transformer over patches of both nodes' last edges.

mod sequences;

use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};
use tidegraph_core::Monitor;
use tidegraph_learning::architecture::{
    Architecture, EpochBatches, GivenInputs, ModelContext, Output, TrainState,
};
use tidegraph_learning::inputs::{FeatureTable, Features};
use tidegraph_learning::nn::{
    Init, Linear, ParamId, ParamSpec, Weights, check_dropout, check_size,
};
use tidegraph_learning::{Link, Result};
use tidegraph_storage::Snapshot;

use sequences::MicroBatch;

use crate::head::LinkHeads;
use crate::micro_batches;
use crate::nn::{
    DeviceWeights, FeedForward, ForwardPass, HostArray, LayerNorm, Module, TensorAdam, VarlenBatch,
    Workers, download, gather, micro_batch_size, segment_sum,
};
use crate::time_encoder::{TimeEncoder, TimeScale};
use crate::train_state::{Network, Step, Steps, network_train_state};
use crate::validate::{COUNT, LENGTH, WIDTH, check_heads};

/// The options of DYGFORMER.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct DyGFormerOptions {
    /// The width of embeddings and the link head.
    dim: usize,
    /// The width of the time code.
    time_dim: usize,
    /// Whether the time code reads a gap or its logarithm.
    time_scale: TimeScale,
    /// Whether the time code tells sent edges, received edges and loops apart.
    directed: bool,
    /// How many of a node's last edges are read.
    neighbors: usize,
    /// How many consecutive positions make one patch.
    patch_size: usize,
    /// The width of each of the four channels of a patch.
    channel_dim: usize,
    /// The number of transformer blocks.
    layers: usize,
    /// The number of attention heads.
    heads: usize,
    /// The share of activations dropped in training.
    dropout: f64,
    /// The property columns and the attributes to feed in.
    features: Vec<String>,
}

impl Default for DyGFormerOptions {
    fn default() -> Self {
        Self {
            dim: 172,
            time_dim: 100,
            time_scale: TimeScale::Linear,
            directed: false,
            neighbors: 31,
            patch_size: 2,
            channel_dim: 50,
            layers: 2,
            heads: 2,
            dropout: 0.1,
            features: Vec::new(),
        }
    }
}

impl DyGFormerOptions {
    /// The width of a patch: node, edge, time and count channels.
    fn width(&self) -> usize {
        4 * self.channel_dim
    }
}

/// The DyGFormer network.
pub struct DyGFormer {
    options: DyGFormerOptions,
    context: ModelContext,
    features: Features,
    time: TimeEncoder,
    count_hidden: Linear,
    count_out: Linear,
    /// Absent without attributes.
    node_weight: Option<ParamId>,
    node_bias: ParamId,
    /// Absent without features.
    edge_weight: Option<ParamId>,
    edge_bias: ParamId,
    project_time: Linear,
    project_count: Linear,
    blocks: Vec<TransformerBlock>,
    out: Linear,
    heads: LinkHeads,
}

struct TransformerBlock {
    attention_norm: LayerNorm,
    qkv: Linear,
    attention_out: Linear,
    mlp: FeedForward,
    heads: i64,
    dropout: f64,
}

impl TransformerBlock {
    fn new(params: &mut ParamSpec, number: usize, options: &DyGFormerOptions) -> Self {
        let name = |part: &str| format!("block{number}.{part}");
        let width = options.width();
        Self {
            attention_norm: LayerNorm::new(params, &name("attention_norm"), width),
            qkv: Linear::new(params, &name("qkv"), width, 3 * width),
            attention_out: Linear::new(params, &name("attention_out"), width, width),
            mlp: FeedForward::new(params, &name("mlp"), width, options.dropout),
            heads: options.heads as i64,
            dropout: options.dropout,
        }
    }

    /// Attention within each link.
    fn attend(&self, pass: &ForwardPass, x: Tensor, links: &VarlenBatch) -> Tensor {
        let qkv = (self.qkv).forward(pass, &self.attention_norm.forward(pass, &x));
        let attended = links.attend(pass, &qkv, self.heads, self.dropout);
        let branch = self.attention_out.forward(pass, &attended);
        x + pass.dropout(branch, self.dropout)
    }
}

impl DyGFormer {
    fn cut(
        &self,
        graph: &Snapshot,
        links: impl Iterator<Item = Link>,
        device: Device,
        workers: usize,
    ) -> Result<Vec<MicroBatch>> {
        /// About how many activations of one layer suit a core.
        const CACHE_BUDGET: usize = 300_000;
        let size = micro_batch_size(device, CACHE_BUDGET / self.options.width());
        sequences::cut(graph, links, (&self.options, &self.context), size, workers)
    }

    /// The four channels of each patch, side by side.
    fn patches(
        &self,
        pass: &ForwardPass,
        micro_batch: &MicroBatch,
        table: &FeatureTable,
        counts: &Tensor,
    ) -> Tensor {
        let (rows, channel) = (
            micro_batch.sides.len() as i64,
            self.options.channel_dim as i64,
        );
        let project =
            |weight: Option<ParamId>, bias, inputs: Option<Tensor>| match weight.zip(inputs) {
                Some((weight, inputs)) => pass.matmul(
                    &inputs.view([rows, -1]),
                    pass.get(weight),
                    Some(pass.get(bias)),
                ),
                None => (pass.get(bias).to_kind(pass.kind())).expand([rows, -1], false),
            };
        let positions = micro_batch.positions.encode(pass, &self.time, table);
        let nodes = (micro_batch.node_features.as_ref()).map(|it| it.upload(pass, |rows| rows));
        let node = project(self.node_weight, self.node_bias, nodes);
        let edge = project(self.edge_weight, self.edge_bias, positions.features);
        let time = (self.project_time).forward(pass, &positions.time.view([rows, -1]));

        // A count is at most the length of a sequence, so f is a small table.
        let every = Tensor::arange(
            self.options.neighbors as i64 + 2,
            (Kind::Float, pass.device()),
        );
        let hidden = self.count_hidden.forward(pass, &every.unsqueeze(1)).relu();
        let f = self.count_out.forward(pass, &hidden).to_kind(Kind::Float);
        let both = gather(&f, &counts.to_kind(Kind::Int)).view([-1, 2, channel]);
        let count = both.sum_dim_intlist(1, false, None).view([rows, -1]);
        let count = self.project_count.forward(pass, &count);
        Tensor::cat(&[node, edge, time, count], 1)
    }

    /// `[z_u, z_v]` for each link.
    fn forward(
        &self,
        pass: &ForwardPass,
        micro_batch: &MicroBatch,
        table: &FeatureTable,
    ) -> Tensor {
        let [counts, sides, lengths] = pass.upload([
            HostArray::vector(&micro_batch.counts),
            HostArray::vector(&micro_batch.sides),
            HostArray::vector(&micro_batch.lengths),
        ]);
        let divisors = lengths.clamp_min(1).unsqueeze(1);
        let mean_by_side = |x: Tensor| segment_sum(&x, &sides, &lengths) / &divisors;
        let sequences = VarlenBatch::new(pass, &micro_batch.runs);
        let mut x = self.patches(pass, micro_batch, table, &counts);
        for (number, block) in (1..).zip(&self.blocks) {
            let is_last = number == self.blocks.len();
            let pool = |x| if is_last { mean_by_side(x) } else { x };
            x = block
                .mlp
                .forward(pass, block.attend(pass, x, &sequences), pool);
        }
        let links = micro_batch.links.len() as i64;
        (self.out.forward(pass, &x.narrow(0, 0, 2 * links))).view([links, -1])
    }
}

impl Architecture for DyGFormer {
    type Options = DyGFormerOptions;
    type Fitted = Features;

    fn check(options: &DyGFormerOptions) -> Result<()> {
        check_size("dim", options.dim, WIDTH)?;
        check_size("time_dim", options.time_dim, WIDTH)?;
        check_size("channel_dim", options.channel_dim, WIDTH)?;
        check_size("neighbors", options.neighbors, LENGTH)?;
        check_size("patch_size", options.patch_size, LENGTH)?;
        check_size("layers", options.layers, COUNT)?;
        check_heads(options.heads, options.width(), "4 * channel_dim")?;
        check_dropout(options.dropout)
    }

    fn fit(
        options: &DyGFormerOptions,
        context: &ModelContext,
        graph: &Snapshot,
    ) -> Result<Features> {
        context.fit_features(&options.features, graph)
    }

    fn new(
        options: DyGFormerOptions,
        features: Features,
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self> {
        let (patch, channel) = (options.patch_size, options.channel_dim);
        let time = TimeEncoder::learned(params, options.time_dim, options.time_scale)
            .directed(params, options.directed);
        let count_hidden = Linear::new(params, "count.hidden", 1, channel);
        let count_out = Linear::new(params, "count.out", channel, channel);
        let mut projection = |name: &str, width: usize| {
            // The original feeds an empty channel `dim` zeros a position, which sets its bias's start.
            let init = Init::FanIn(patch * if width > 0 { width } else { options.dim });
            let shape = [channel, patch * width];
            let weight =
                (width > 0).then(|| params.add(format!("{name}.weight"), &shape, init.clone()));
            (weight, params.add(format!("{name}.bias"), &[channel], init))
        };
        let (node_weight, node_bias) = projection("project.node", context.attribute_width());
        let (edge_weight, edge_bias) = projection("project.edge", features.width());
        Ok(Self {
            time,
            count_hidden,
            count_out,
            node_weight,
            node_bias,
            edge_weight,
            edge_bias,
            project_time: Linear::new(params, "project.time", patch * options.time_dim, channel),
            project_count: Linear::new(params, "project.count", patch * channel, channel),
            blocks: Vec::from_iter(
                (0..options.layers).map(|i| TransformerBlock::new(params, i, &options)),
            ),
            out: Linear::new(params, "out", options.width(), options.dim),
            heads: LinkHeads::new(params, options.dim, options.dropout, &context),
            options,
            context,
            features,
        })
    }

    fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.features.check(graph)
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
        _: &Monitor,
    ) -> Result<Vec<f32>> {
        /// Enough links that those of one length fill a piece.
        const SORT_CHUNK_SIZE: usize = 1024;
        let weights = DeviceWeights::of(weights, self.context.compute);
        let width = match output {
            Output::SampleEmbedding => self.options.dim,
            Output::PairEmbedding => 2 * self.options.dim,
            _ => self.context.outputs(),
        };
        let score = |pass: &ForwardPass, links: &[Link]| {
            let mut rows = vec![0.0; links.len() * width];
            for micro_batch in self.cut(graph, links.iter().copied(), pass.device(), 1)? {
                let table = self.features.read(graph, micro_batch.positions.edges())?;
                let pairs = self.forward(pass, &micro_batch, &table);
                let inputs =
                    (self.heads).read(graph, micro_batch.links.iter().map(|i| links[*i]))?;
                let results = download(&self.heads.predict(pass, &pairs, &inputs, output));
                for (link, row) in micro_batch.links.iter().zip(results.chunks(width)) {
                    rows[link * width..][..width].copy_from_slice(row);
                }
            }
            Ok(rows)
        };
        let chunks = Workers::infer(weights, |workers| {
            let size = micro_batch_size(workers.device(), SORT_CHUNK_SIZE);
            workers.map(micro_batches::cut(links, size, workers.width()), score)
        });
        Ok(chunks.into_iter().collect::<Result<Vec<_>>>()?.concat())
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

    fn embedding_width(&self) -> Option<usize> {
        self.context.label.as_ref().map(|_| self.options.dim)
    }
}

impl Network for DyGFormer {
    fn steps<'a>(
        &'a self,
        graph: &'a Snapshot,
        batches: EpochBatches<'a>,
        device: Device,
    ) -> Steps<'a> {
        micro_batches::assemble(batches, device, move |batch| {
            let examples = batch.examples;
            let links = examples.iter().map(|example| example.link);
            let micro_batches = self.cut(graph, links, device, Workers::count(device))?;
            let edges = micro_batches
                .iter()
                .flat_map(|micro_batch| micro_batch.positions.edges());
            let table = self.features.read(graph, edges)?;
            let read = |micro_batch: &MicroBatch| {
                (self.heads).read(graph, micro_batch.links.iter().map(|i| examples[*i].link))
            };
            let inputs = micro_batches.iter().map(read).collect::<Result<Vec<_>>>()?;
            Ok(Box::new(move |workers: &mut Workers| {
                workers.map(
                    micro_batches.into_iter().zip(inputs),
                    |pass, (micro_batch, inputs)| {
                        let targets =
                            Vec::from_iter(micro_batch.links.iter().map(|i| examples[*i].target));
                        let pairs = self.forward(pass, &micro_batch, &table);
                        self.heads.bce_backward(pass, &pairs, &inputs, &targets);
                    },
                );
            }) as Step)
        })
    }
}
