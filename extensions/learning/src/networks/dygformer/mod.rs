//! DyGFormer: a transformer over patches of both nodes' last edges.

mod sequences;

use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};
use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

use super::features::{FeatureTable, Features};
use super::head::LinkHeads;
use super::limits::{COUNT, LENGTH, WIDTH, check_dropout, check_heads, check_size};
use super::pieces;
use super::time_code::TimeCode;
use crate::Result;
use crate::link_model::{Batches, Head, Link, LinkModel, Setup, Step, Steps};
use crate::nn::{
    FeedForward, Host, Init, Lanes, LayerNorm, Layout, Linear, Parameter, Pass, Sequences, Weights,
    download, gather, piece_size, sum_stretches,
};
use sequences::Piece;

/// The options of DYGFORMER.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The width of embeddings and the link head.
    dim: usize,
    /// The width of the time code.
    time_dim: usize,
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
    /// The property columns to feed in.
    features: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dim: 172,
            time_dim: 100,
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

impl Options {
    /// The width of a patch: node, edge, time and count channels.
    fn width(&self) -> usize {
        4 * self.channel_dim
    }
}

pub struct DyGFormer {
    options: Options,
    setup: Setup,
    features: Features,
    time: TimeCode,
    count_hidden: Linear,
    count_out: Linear,
    node_bias: Parameter,
    /// Absent without features.
    edge_weight: Option<Parameter>,
    edge_bias: Parameter,
    project_time: Linear,
    project_count: Linear,
    blocks: Vec<Block>,
    out: Linear,
    heads: LinkHeads,
}

struct Block {
    attention_norm: LayerNorm,
    qkv: Linear,
    attention_out: Linear,
    mlp: FeedForward,
    heads: i64,
    dropout: f64,
}

impl Block {
    fn new(layout: &mut Layout, number: usize, options: &Options) -> Self {
        let name = |part: &str| format!("block{number}.{part}");
        let width = options.width();
        Self {
            attention_norm: LayerNorm::new(layout, &name("attention_norm"), width),
            qkv: Linear::new(layout, &name("qkv"), width, 3 * width),
            attention_out: Linear::new(layout, &name("attention_out"), width, width),
            mlp: FeedForward::new(layout, &name("mlp"), width, options.dropout),
            heads: options.heads as i64,
            dropout: options.dropout,
        }
    }

    /// Attention within each link.
    fn attend(&self, pass: &Pass, x: Tensor, links: &Sequences) -> Tensor {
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
        lanes: usize,
    ) -> Vec<Piece> {
        /// About how many activations of one layer suit a core.
        const IN_CACHE: usize = 300_000;
        let size = piece_size(device, IN_CACHE / self.options.width());
        sequences::cut(graph, links, (&self.options, &self.setup), size, lanes)
    }

    /// The four channels of each patch, side by side.
    fn patches(&self, pass: &Pass, piece: &Piece, table: &FeatureTable, counts: &Tensor) -> Tensor {
        let (rows, channel) = (piece.sides.len() as i64, self.options.channel_dim as i64);
        let constant = |bias| {
            pass.get(bias)
                .to_kind(pass.kind())
                .expand([rows, -1], false)
        };
        let positions = piece.positions.encode(pass, &self.time, table);
        let edge = match self.edge_weight.zip(positions.features) {
            Some((weight, features)) => {
                let bias = Some(pass.get(self.edge_bias));
                pass.product(&features.view([rows, -1]), pass.get(weight), bias)
            }
            None => constant(self.edge_bias),
        };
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
        Tensor::cat(&[constant(self.node_bias), edge, time, count], 1)
    }

    /// `[z_u, z_v]` for each link.
    fn forward(&self, pass: &Pass, piece: &Piece, table: &FeatureTable) -> Tensor {
        let [counts, sides, lengths] = pass.upload([
            Host::vector(&piece.counts),
            Host::vector(&piece.sides),
            Host::vector(&piece.lengths),
        ]);
        let divisors = lengths.clamp_min(1).unsqueeze(1);
        let mean_by_side = |x: Tensor| sum_stretches(&x, &sides, &lengths) / &divisors;
        let sequences = Sequences::new(pass, &piece.runs);
        let mut x = self.patches(pass, piece, table, &counts);
        for (number, block) in (1..).zip(&self.blocks) {
            let is_last = number == self.blocks.len();
            let pool = |x| if is_last { mean_by_side(x) } else { x };
            x = block
                .mlp
                .forward(pass, block.attend(pass, x, &sequences), pool);
        }
        let links = piece.links.len() as i64;
        (self.out.forward(pass, &x.narrow(0, 0, 2 * links))).view([links, -1])
    }
}

impl LinkModel for DyGFormer {
    type Options = Options;
    type Fitted = Features;

    fn check(options: &Options) -> Result<()> {
        check_size("dim", options.dim, WIDTH)?;
        check_size("time_dim", options.time_dim, WIDTH)?;
        check_size("channel_dim", options.channel_dim, WIDTH)?;
        check_size("neighbors", options.neighbors, LENGTH)?;
        check_size("patch_size", options.patch_size, LENGTH)?;
        check_size("layers", options.layers, COUNT)?;
        check_heads(options.heads, options.width(), "4 * channel_dim")?;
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
        let (patch, channel) = (options.patch_size, options.channel_dim);
        let edge_inputs = patch * features.width();
        // The original feeds an empty channel `dim` zeros a position, which sets its bias's start.
        let empty = Init::FanIn(patch * options.dim);
        let edge_init = match edge_inputs {
            0 => empty.clone(),
            inputs => Init::FanIn(inputs),
        };
        Ok(Self {
            time: TimeCode::learned(layout, options.time_dim),
            count_hidden: Linear::new(layout, "count.hidden", 1, channel),
            count_out: Linear::new(layout, "count.out", channel, channel),
            node_bias: layout.add("project.node.bias", &[channel], empty),
            edge_weight: (edge_inputs > 0).then(|| {
                layout.add(
                    "project.edge.weight",
                    &[channel, edge_inputs],
                    edge_init.clone(),
                )
            }),
            edge_bias: layout.add("project.edge.bias", &[channel], edge_init),
            project_time: Linear::new(layout, "project.time", patch * options.time_dim, channel),
            project_count: Linear::new(layout, "project.count", patch * channel, channel),
            blocks: Vec::from_iter((0..options.layers).map(|i| Block::new(layout, i, &options))),
            out: Linear::new(layout, "out", options.width(), options.dim),
            heads: LinkHeads::new(layout, options.dim, options.dropout, &setup),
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
            let examples = batch.examples;
            let links = examples.iter().map(|example| example.link);
            let pieces = self.cut(graph, links, device, Lanes::count(device));
            let edges = pieces.iter().flat_map(|piece| piece.positions.edges());
            let table = self.features.read(graph, edges)?;
            let read = |piece: &Piece| {
                (self.heads).read(graph, piece.links.iter().map(|i| examples[*i].link))
            };
            let inputs = pieces.iter().map(read).collect::<Result<Vec<_>>>()?;
            Ok(Box::new(move |lanes: &mut Lanes| {
                lanes.map(pieces.into_iter().zip(inputs), |pass, (piece, inputs)| {
                    let targets = Vec::from_iter(piece.links.iter().map(|i| examples[*i].target));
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
        /// Enough links that those of one length fill a piece.
        const SORTED_AT_ONCE: usize = 1024;
        let width = match head {
            Head::Embedding => self.options.dim,
            _ => 1,
        };
        let score = |pass: &Pass, links: &[Link]| {
            let mut rows = vec![0.0; links.len() * width];
            for piece in self.cut(graph, links.iter().copied(), pass.device(), 1) {
                let table = self.features.read(graph, piece.positions.edges())?;
                let pairs = self.forward(pass, &piece, &table);
                let inputs = (self.heads).read(graph, piece.links.iter().map(|i| links[*i]))?;
                let answers = download(&self.heads.outputs(pass, &pairs, &inputs, head));
                for (link, row) in piece.links.iter().zip(answers.chunks(width)) {
                    rows[link * width..][..width].copy_from_slice(row);
                }
            }
            Ok(rows)
        };
        let shares = weights.infer(|lanes| {
            let size = piece_size(lanes.device(), SORTED_AT_ONCE);
            lanes.map(pieces::cut(links, size, lanes.width()), score)
        });
        Ok(shares.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    fn embedding_width(&self) -> Option<usize> {
        self.setup.label.as_ref().map(|_| self.options.dim)
    }
}
