//! TDGNN: each viewer has a state, which every message moves by its text and by the company it keeps.
//!
//! A message sees the states that all earlier messages left, whatever the batch size. So the work
//! comes in two parts: what no state has a say in is computed for many messages at once, here, and
//! [`recurrence`] then passes them one by one.

mod decoders;
mod memo;
mod messages;
mod recurrence;
mod scoring;
mod shelving;
mod states;
mod training;

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};
use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

use super::checkpoints::Checkpoints;
use super::limits::{LENGTH, WIDTH, check_dropout, check_heads, check_size};
use super::origin::Origin;
use super::projections::Projections;
use super::time_code::TimeCode;
use crate::label::LabelConfig;
use crate::link_model::{Batches, Head, Link, LinkModel, Setup, StateCache, Steps};
use crate::nn::{Host, Init, LayerNorm, Layout, Linear, Lists, Pass, Weights};
use crate::{Error, Result};
use decoders::Decoders;
use memo::Memo;
use messages::Piece;
use recurrence::Seen;
use shelving::Shelving;
use states::States;

const MAX_DECODERS: usize = 256;
/// The scale with which the norm starts. At 1, the old state outweighs a message, and a few hundred
/// steps are too few to unlearn that.
const FIRST_STATE_SIZE: f32 = 0.25;

/// The options of TDGNN.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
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

impl Default for Options {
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

pub struct Tdgnn {
    options: Options,
    setup: Setup,
    label: Arc<LabelConfig>,
    origin: Origin,
    time: TimeCode,
    input: Linear,
    attention: Projections,
    out: Linear,
    norm: LayerNorm,
    decoders: Decoders,
    checkpoints: Checkpoints<States>,
    shelving: OnceLock<Shelving>,
    memo: Memo,
}

impl Tdgnn {
    /// input(f) for each message, and the time code of each item that one attends to.
    fn encode(&self, pass: &Pass, piece: &Piece) -> (Tensor, Tensor) {
        let shape = [piece.samples.len(), self.label.inputs.width()];
        let [inputs, gaps] = pass.upload([
            Host::shaped(&piece.inputs, &shape),
            Host::vector(&piece.gaps),
        ]);
        let inputs = match shape {
            [rows, 0] => (pass.get(self.input.bias)).expand([rows as i64, -1], false),
            _ => self.input.forward(pass, &inputs),
        };
        (inputs.to_kind(Kind::Float), self.time.forward(pass, &gaps))
    }

    /// The queries of the messages at `rows` of the piece.
    fn asking(pass: &Pass, piece: &Piece, rows: &[i64], encoded: [&Tensor; 2]) -> Tensor {
        let firsts = Vec::from_iter(rows.iter().map(|row| piece.starts[*row as usize] as i64));
        let [rows, firsts] = pass.upload([Host::vector(rows), Host::vector(&firsts)]);
        let [inputs, codes] = encoded;
        let parts = [
            inputs.index_select(0, &rows),
            codes.index_select(0, &firsts),
        ];
        Tensor::cat(&parts, 1)
    }

    /// The state that each message leaves, from the states that it saw.
    fn forward(&self, pass: &Pass, piece: &Piece, seen: &Seen) -> Tensor {
        let (dim, dropout) = (self.options.dim, self.options.dropout);
        let (inputs, codes) = self.encode(pass, piece);
        let inputs = pass.share(inputs);
        let [own, items] = pass.upload([
            Host::shaped(&seen.own, &[piece.samples.len(), dim]),
            Host::shaped(&seen.items, &[piece.gaps.len(), dim]),
        ]);
        let each = Vec::from_iter(0..piece.gaps.len() as i64);
        let asking = Self::asking(pass, piece, &each[..piece.samples.len()], [&inputs, &codes]);
        let lengths = Vec::from_iter(piece.samples.iter().map(|it| 1 + it.company.len()));
        let lists = Lists {
            parts: vec![(items, &each[..]), (codes, &each[..])],
            lengths: &lengths,
        };
        let attended = self.attention.attend(pass, &asking, lists, dropout);
        let branch = pass.dropout(self.out.forward(pass, &attended), dropout);
        self.norm.forward(pass, &(own + inputs + branch))
    }
}

impl LinkModel for Tdgnn {
    type Options = Options;
    type Fitted = Origin;

    fn check(options: &Options) -> Result<()> {
        check_size("dim", options.dim, WIDTH)?;
        check_size("time_dim", options.time_dim, WIDTH)?;
        check_size("neighbors", options.neighbors, 0..=*LENGTH.end())?;
        check_size("decoders", options.decoders, 1..=MAX_DECODERS)?;
        check_heads(options.heads, options.dim, "dim")?;
        check_dropout(options.dropout)
    }

    fn fit(_: &Options, setup: &Setup, graph: &Snapshot) -> Result<Origin> {
        Ok(Origin::new(graph, setup.train))
    }

    fn new(options: Options, origin: Origin, setup: Setup, layout: &mut Layout) -> Result<Self> {
        let label = (setup.label.clone())
            .ok_or_else(|| Error::Invalid("the model's description names no label".into()))?;
        let (dim, item) = (options.dim, options.dim + options.time_dim);
        let (width, fan_in) = (label.inputs.width(), label.inputs.fan_in());
        Ok(Self {
            time: TimeCode::learned(layout, options.time_dim),
            input: Linear::with_fan_in(layout, "input", width, dim, fan_in),
            attention: Projections::new(layout, "attention", [item, item], dim, options.heads),
            out: Linear::new(layout, "attention.out", dim, dim),
            norm: LayerNorm {
                weight: layout.add("norm.weight", &[dim], Init::Constant(FIRST_STATE_SIZE)),
                bias: layout.add("norm.bias", &[dim], Init::Constant(0.0)),
            },
            decoders: Decoders::new(layout, &options),
            checkpoints: Checkpoints::default(),
            shelving: OnceLock::new(),
            memo: Memo::default(),
            options,
            setup,
            label,
            origin,
        })
    }

    fn epoch<'a>(&'a self, graph: &'a Snapshot, batches: Batches<'a>, device: Device) -> Steps<'a> {
        self.steps(graph, batches, device)
    }

    fn outputs(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        head: Head,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        self.infer(weights, graph, links, head, monitor)
    }

    fn set_state_cache(&self, shelf: Box<dyn StateCache>) {
        (self.shelving).get_or_init(|| Shelving::new(shelf, self.options.dim));
    }

    fn embedding_width(&self) -> Option<usize> {
        Some(self.options.dim)
    }
}
