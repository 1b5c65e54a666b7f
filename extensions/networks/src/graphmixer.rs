//! GraphMixer: an MLP-Mixer over a node's last edges, beside its attributes and those of its neighbours.
//!
//! Activations are laid out as `[token, sequence, channel]`. Token mixing is then a product from
//! the left and channel mixing one from the right, and nothing is ever transposed.

use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};
use tidegraph_core::Monitor;
use tidegraph_learning::architecture::{
    Architecture, EpochBatches, GivenInputs, ModelContext, Output, TrainState,
};
use tidegraph_learning::inputs::{FeatureTable, Features, Histories};
use tidegraph_learning::nn::{Linear, ParamSpec, Weights, add_scaled, check_dropout, check_size};
use tidegraph_learning::{Link, Result};
use tidegraph_storage::{Direction, Snapshot};

use super::micro_batches;
use crate::attributes::NodeFeatures;
use crate::head::{LinkHeads, add_endpoints, endpoint_pairs};
use crate::nn::{
    DeviceWeights, FeedForward, ForwardPass, HostArray, LayerNorm, Module, TensorAdam, Workers,
    download, micro_batch_size, round_rows,
};
use crate::time_encoder::{TimeEncoder, TimeScale};
use crate::tokens::Tokens;
use crate::train_state::{Network, Step, Steps, network_train_state};
use crate::validate::{COUNT, LENGTH, WIDTH};

/// The node encoder takes the mean over so many of a node's last edges, as DyGLib's does.
const NODE_ENCODER_EDGES: usize = 2000;

/// The options of GRAPHMIXER.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct GraphMixerOptions {
    /// The width of tokens, embeddings and the link head.
    dim: usize,
    /// The width of the time code.
    time_dim: usize,
    /// Whether the time code reads a gap or its logarithm.
    time_scale: TimeScale,
    /// Whether the time code tells sent edges, received edges and loops apart.
    directed: bool,
    /// How many of a node's last edges are read.
    neighbors: usize,
    /// The number of mixer blocks.
    layers: usize,
    /// The share of activations dropped in training.
    dropout: f64,
    /// The property columns and the attributes to feed in.
    features: Vec<String>,
}

impl Default for GraphMixerOptions {
    fn default() -> Self {
        Self {
            dim: 172,
            time_dim: 100,
            time_scale: TimeScale::Linear,
            directed: false,
            neighbors: 20,
            layers: 2,
            dropout: 0.1,
            features: Vec::new(),
        }
    }
}

/// The GraphMixer network.
pub struct GraphMixer {
    options: GraphMixerOptions,
    context: ModelContext,
    features: Features,
    time: TimeEncoder,
    project: Linear,
    blocks: Vec<MixerBlock>,
    out: Linear,
    heads: LinkHeads,
}

struct MixerBlock {
    token_norm: LayerNorm,
    token_up: Linear,
    token_down: Linear,
    channels: FeedForward,
    dropout: f64,
}

/// What the network reads for some links.
struct MicroBatch {
    tokens: Tokens,
    /// The node encoder's output for each sequence. It is empty without attributes.
    nodes: Vec<f32>,
    /// The sequence of each link's sender and receiver.
    endpoints: Vec<i64>,
}

impl MixerBlock {
    fn new(params: &mut ParamSpec, number: usize, options: &GraphMixerOptions) -> Self {
        let name = |part: &str| format!("block{number}.{part}");
        let (tokens, dim) = (options.neighbors, options.dim);
        Self {
            token_norm: LayerNorm::new(params, &name("token_norm"), tokens),
            token_up: Linear::new(params, &name("token_up"), tokens, tokens / 2),
            token_down: Linear::new(params, &name("token_down"), tokens / 2, tokens),
            channels: FeedForward::new(params, &name("channel"), dim, options.dropout),
            dropout: options.dropout,
        }
    }

    fn mix_tokens(&self, pass: &ForwardPass, x: Tensor) -> Tensor {
        let from_left = |weight: &Tensor, bias: &Tensor, x: &Tensor| {
            let bias = bias.to_kind(x.kind()).unsqueeze(1);
            bias.addmm(&weight.to_kind(x.kind()), x)
        };
        // A batch norm standardises the first axis. The scale and shift move into `token_up`.
        let none = None::<Tensor>.as_ref();
        let (standard, ..) = (x.flatten(1, 2)).native_batch_norm(
            none,
            none,
            none,
            none,
            true,
            0.0,
            LayerNorm::EPSILON,
        );
        let up = pass.get(self.token_up.weight);
        let bias = (pass.get(self.token_up.bias)).addmv(up, pass.get(self.token_norm.bias));
        let hidden = from_left(&(up * pass.get(self.token_norm.weight)), &bias, &standard);
        let hidden = pass.dropout(hidden.gelu("none"), self.dropout);
        let Linear { weight, bias } = self.token_down;
        let branch = from_left(pass.get(weight), pass.get(bias), &hidden).view_as(&x);
        x + pass.dropout(branch, self.dropout)
    }
}

impl GraphMixer {
    fn micro_batch_size(&self, device: Device) -> usize {
        /// About how many activations of one layer suit a core, for each end of a link.
        const CACHE_BUDGET: usize = 200_000;
        micro_batch_size(
            device,
            CACHE_BUDGET / (self.options.neighbors * self.options.dim),
        )
    }

    fn assemble(&self, graph: &Snapshot, links: impl Iterator<Item = Link>) -> Result<MicroBatch> {
        let length = self.options.neighbors;
        let mut histories = Histories::new(graph, Direction::Both, length);
        let endpoints = add_endpoints(&mut histories, graph, &self.context, links);
        histories.pad(round_rows);
        let mut tokens = Tokens::default();
        for age in (0..length).rev() {
            for history in histories.iter() {
                match history.edges.get(age) {
                    Some(edge) => tokens.push_edge(&history, edge),
                    None => tokens.pad(1),
                }
            }
        }
        Ok(MicroBatch {
            tokens,
            nodes: self.encode_nodes(graph, &histories)?,
            endpoints,
        })
    }

    /// For each of `histories`, the node's attributes plus the mean of its latest neighbours'.
    fn encode_nodes(&self, graph: &Snapshot, histories: &Histories) -> Result<Vec<f32>> {
        let (mut nodes, mut counts, mut edges) = (Vec::new(), Vec::new(), Vec::new());
        for history in histories
            .iter()
            .filter(|_| self.context.attributes.is_some())
        {
            let (node, ts) = (history.node, history.ts);
            graph.recent(node, Direction::Both, ts, NODE_ENCODER_EDGES, &mut edges);
            nodes.push((node, ts));
            nodes.extend(edges.iter().map(|edge| (edge.other_end(node), ts)));
            counts.push(edges.len());
        }
        let Some(features) = NodeFeatures::read(&self.context, graph, nodes)? else {
            return Ok(Vec::new());
        };
        let (mut encoded, mut own) = (Vec::new(), 0);
        for count in counts {
            let mut sum = features.get(own).to_vec();
            for neighbor in own + 1..=own + count {
                add_scaled(&mut sum, (count as f32).recip(), features.get(neighbor));
            }
            encoded.extend(sum);
            own += 1 + count;
        }
        Ok(encoded)
    }

    /// `[z_u, z_v]` for each link.
    fn forward(
        &self,
        pass: &ForwardPass,
        micro_batch: &MicroBatch,
        table: &FeatureTable,
    ) -> Tensor {
        let length = self.options.neighbors as i64;
        let tokens = micro_batch.tokens.encode(pass, &self.time, table);
        let tokens = match tokens.features {
            Some(features) => Tensor::cat(&[features, tokens.time], 1),
            None => tokens.time,
        };
        let mut x = self
            .project
            .forward(pass, &tokens.unflatten(0, [length, -1]));
        for (number, block) in (1..).zip(&self.blocks) {
            let pool = |x: Tensor| match number == self.blocks.len() {
                true => x.sum_dim_intlist(0, false, None) / length,
                false => x,
            };
            x = block
                .channels
                .forward(pass, block.mix_tokens(pass, x), pool);
        }
        if let width @ 1.. = self.context.attribute_width() {
            let shape = [micro_batch.nodes.len() / width, width];
            let [nodes] = pass.upload([HostArray::shaped(&micro_batch.nodes, &shape)]);
            x = Tensor::cat(&[&x, &nodes.to_kind(x.kind())], 1);
        }
        let [endpoints] = pass.upload([HostArray::vector(&micro_batch.endpoints)]);
        endpoint_pairs(&self.out.forward(pass, &x), &endpoints)
    }
}

impl Architecture for GraphMixer {
    type Options = GraphMixerOptions;
    type Fitted = Features;

    fn check(options: &GraphMixerOptions) -> Result<()> {
        check_size("dim", options.dim, WIDTH)?;
        check_size("time_dim", options.time_dim, WIDTH)?;
        check_size("neighbors", options.neighbors, 2..=*LENGTH.end())?;
        check_size("layers", options.layers, COUNT)?;
        check_dropout(options.dropout)
    }

    fn fit(
        options: &GraphMixerOptions,
        context: &ModelContext,
        graph: &Snapshot,
    ) -> Result<Features> {
        context.fit_features(&options.features, graph)
    }

    fn new(
        options: GraphMixerOptions,
        features: Features,
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self> {
        let (dim, token_width) = (options.dim, features.width() + options.time_dim);
        Ok(Self {
            time: TimeEncoder::frozen(params, options.time_dim, options.time_scale)
                .directed(params, options.directed),
            project: Linear::new(params, "project", token_width, dim),
            blocks: Vec::from_iter(
                (0..options.layers).map(|i| MixerBlock::new(params, i, &options)),
            ),
            out: Linear::new(params, "out", dim + context.attribute_width(), dim),
            heads: LinkHeads::new(params, dim, options.dropout, &context),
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
        let weights = DeviceWeights::of(weights, self.context.compute);
        let queries = micro_batches::queries(links.iter().copied());
        let results = Workers::infer(weights, |workers| {
            let micro_batches = micro_batches::cut(
                &queries,
                self.micro_batch_size(workers.device()),
                workers.width(),
            );
            workers.map(micro_batches, |pass, queries| {
                let links = || queries.iter().map(|query| query.0);
                let (micro_batch, inputs) = (
                    self.assemble(graph, links())?,
                    self.heads.read(graph, links())?,
                );
                let table = self.features.read(graph, micro_batch.tokens.edges())?;
                let pairs = self.forward(pass, &micro_batch, &table);
                Ok(download(&self.heads.predict(pass, &pairs, &inputs, output)))
            })
        });
        micro_batches::restore_order(&queries, results)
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
        Some(self.options.dim)
    }
}

impl Network for GraphMixer {
    fn steps<'a>(
        &'a self,
        graph: &'a Snapshot,
        batches: EpochBatches<'a>,
        device: Device,
    ) -> Steps<'a> {
        micro_batches::assemble(batches, device, move |batch| {
            let cut = micro_batches::split_examples(
                batch.examples,
                self.micro_batch_size(device),
                device,
            );
            let labelled = cut.into_iter().map(|(links, targets)| {
                let inputs = self.heads.read(graph, links.iter().copied())?;
                Ok((self.assemble(graph, links.into_iter())?, inputs, targets))
            });
            let labelled = labelled.collect::<Result<Vec<_>>>()?;
            let edges = labelled
                .iter()
                .flat_map(|(micro_batch, ..)| micro_batch.tokens.edges());
            let table = self.features.read(graph, edges)?;
            Ok(Box::new(move |workers: &mut Workers| {
                workers.map(labelled, |pass, (micro_batch, inputs, targets)| {
                    let pairs = self.forward(pass, &micro_batch, &table);
                    self.heads.bce_backward(pass, &pairs, &inputs, &targets);
                });
            }) as Step)
        })
    }
}
