//! GraphMixer: an MLP-Mixer over a node's last edges.
//!
//! Activations are laid out as `[token, sequence, channel]`. Token mixing is then a product from
//! the left and channel mixing one from the right, and nothing is ever transposed.

use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};
use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

use super::features::{FeatureTable, Features};
use super::head::{LinkHeads, pair_up};
use super::history::Histories;
use super::limits::{COUNT, LENGTH, WIDTH, check_dropout, check_size};
use super::pieces;
use super::time_code::TimeCode;
use super::tokens::Tokens;
use crate::Result;
use crate::link_model::{Batches, Head, Link, LinkModel, Setup, Step, Steps};
use crate::nn::{
    FeedForward, Host, Lanes, LayerNorm, Layout, Linear, Pass, Weights, download, piece_size,
    round_rows,
};

/// The options of GRAPHMIXER.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The width of tokens, embeddings and the link head.
    dim: usize,
    /// The width of the time code.
    time_dim: usize,
    /// How many of a node's last edges are read.
    neighbors: usize,
    /// The number of mixer blocks.
    layers: usize,
    /// The share of activations dropped in training.
    dropout: f64,
    /// The property columns to feed in.
    features: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dim: 172,
            time_dim: 100,
            neighbors: 20,
            layers: 2,
            dropout: 0.1,
            features: Vec::new(),
        }
    }
}

pub struct GraphMixer {
    options: Options,
    setup: Setup,
    features: Features,
    time: TimeCode,
    project: Linear,
    blocks: Vec<Block>,
    out: Linear,
    heads: LinkHeads,
}

struct Block {
    token_norm: LayerNorm,
    token_up: Linear,
    token_down: Linear,
    channels: FeedForward,
    dropout: f64,
}

/// What the network reads for some links.
struct Piece {
    tokens: Tokens,
    /// The sequence of each link's sender and receiver.
    ends: Vec<i64>,
}

impl Block {
    fn new(layout: &mut Layout, number: usize, options: &Options) -> Self {
        let name = |part: &str| format!("block{number}.{part}");
        let (tokens, dim) = (options.neighbors, options.dim);
        Self {
            token_norm: LayerNorm::new(layout, &name("token_norm"), tokens),
            token_up: Linear::new(layout, &name("token_up"), tokens, tokens / 2),
            token_down: Linear::new(layout, &name("token_down"), tokens / 2, tokens),
            channels: FeedForward::new(layout, &name("channel"), dim, options.dropout),
            dropout: options.dropout,
        }
    }

    fn mix_tokens(&self, pass: &Pass, x: Tensor) -> Tensor {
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
    fn piece_size(&self, device: Device) -> usize {
        /// About how many activations of one layer suit a core, for each end of a link.
        const IN_CACHE: usize = 200_000;
        piece_size(
            device,
            IN_CACHE / (self.options.neighbors * self.options.dim),
        )
    }

    fn assemble(&self, graph: &Snapshot, links: impl Iterator<Item = Link>) -> Piece {
        let length = self.options.neighbors;
        let mut histories = Histories::new(graph, length);
        let ends = histories.add_ends(links, &self.setup);
        histories.pad_to(round_rows(histories.len()));
        let mut tokens = Tokens::default();
        for from_end in (1..=length).rev() {
            for history in histories.iter() {
                match history.edges.iter().nth_back(from_end - 1) {
                    Some(edge) => tokens.push(history.ts - edge.ts, Some(edge.id)),
                    None => tokens.pad(1),
                }
            }
        }
        Piece { tokens, ends }
    }

    /// `[z_u, z_v]` for each link.
    fn forward(&self, pass: &Pass, piece: &Piece, table: &FeatureTable) -> Tensor {
        let length = self.options.neighbors as i64;
        let tokens = piece.tokens.encode(pass, &self.time, table);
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
        let [ends] = pass.upload([Host::vector(&piece.ends)]);
        pair_up(&self.out.forward(pass, &x), &ends)
    }
}

impl LinkModel for GraphMixer {
    type Options = Options;
    type Fitted = Features;

    fn check(options: &Options) -> Result<()> {
        check_size("dim", options.dim, WIDTH)?;
        check_size("time_dim", options.time_dim, WIDTH)?;
        check_size("neighbors", options.neighbors, 2..=*LENGTH.end())?;
        check_size("layers", options.layers, COUNT)?;
        check_dropout(options.dropout)
    }

    fn fit(options: &Options, setup: &Setup, graph: &Snapshot) -> Result<Features> {
        Features::of(&options.features, setup, graph)
    }

    fn new(
        options: Options,
        features: Features,
        setup: Setup,
        layout: &mut Layout,
    ) -> Result<Self> {
        let (dim, token_width) = (options.dim, features.width() + options.time_dim);
        Ok(Self {
            time: TimeCode::frozen(layout, options.time_dim),
            project: Linear::new(layout, "project", token_width, dim),
            blocks: Vec::from_iter((0..options.layers).map(|i| Block::new(layout, i, &options))),
            out: Linear::new(layout, "out", dim, dim),
            heads: LinkHeads::new(layout, dim, options.dropout, &setup),
            options,
            setup,
            features,
        })
    }

    fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.features.check(graph)
    }

    fn epoch<'a>(&'a self, graph: &'a Snapshot, batches: Batches<'a>, device: Device) -> Steps<'a> {
        pieces::assemble(batches, device, move |batch| {
            let cut = pieces::of_examples(batch.examples, self.piece_size(device), device);
            let lessons = cut.into_iter().map(|(links, targets)| {
                let inputs = self.heads.read(graph, links.iter().copied())?;
                Ok((self.assemble(graph, links.into_iter()), inputs, targets))
            });
            let lessons = lessons.collect::<Result<Vec<_>>>()?;
            let edges = lessons.iter().flat_map(|(piece, ..)| piece.tokens.edges());
            let table = self.features.read(graph, edges)?;
            Ok(Box::new(move |lanes: &mut Lanes| {
                lanes.map(lessons, |pass, (piece, inputs, targets)| {
                    let pairs = self.forward(pass, &piece, &table);
                    self.heads.learn(pass, &pairs, &inputs, &targets);
                });
            }) as Step)
        })
    }

    fn outputs(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        head: Head,
        _: &Monitor,
    ) -> Result<Vec<f32>> {
        let queries = pieces::queries(links.iter().copied());
        let answers = weights.infer(|lanes| {
            let pieces = pieces::cut(&queries, self.piece_size(lanes.device()), lanes.width());
            lanes.map(pieces, |pass, queries| {
                let links = || queries.iter().map(|query| query.0);
                let (piece, inputs) = (
                    self.assemble(graph, links()),
                    self.heads.read(graph, links())?,
                );
                let table = self.features.read(graph, piece.tokens.edges())?;
                let pairs = self.forward(pass, &piece, &table);
                Ok(download(&self.heads.outputs(pass, &pairs, &inputs, head)))
            })
        });
        pieces::in_order(&queries, answers)
    }

    fn embedding_width(&self) -> Option<usize> {
        Some(self.options.dim)
    }
}
