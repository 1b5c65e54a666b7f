//! TGN: a memory for each node, and attention over the memories of its last neighbours.
//!
//! Without memory it is TGAT (Xu et al., 2020). [`memory`] has the first half of the paper and
//! [`attention`] the second. [`training`] and [`scoring`] see to it that every link is computed
//! with the memory of its own time.

mod attention;
mod memory;
mod scoring;
mod training;

use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};
use tidegraph_core::Monitor;
use tidegraph_storage::{EdgeId, Snapshot};

use super::checkpoints::Checkpoints;
use super::features::{FeatureTable, Features};
use super::head::{LinkHeads, pair_up};
use super::history::Histories;
use super::limits::{COUNT, LENGTH, WIDTH, check_dropout, check_heads, check_size};
use super::origin::Origin;
use super::time_code::TimeCode;
use crate::Result;
use crate::link_model::{Batches, Head, Link, LinkModel, Setup, Steps};
use crate::nn::{Host, Layout, Pass, Weights, piece_size, round_rows};
use attention::{Layer, Neighborhoods};
use memory::{Gru, Memories, Slots};

/// The most edges that one embedding may read, over all layers.
const MAX_REACH: usize = 10_000;

/// The options of TGN.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The width of memories, embeddings and the link head.
    dim: usize,
    /// The width of the time code.
    time_dim: usize,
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
    /// The property columns to feed in.
    features: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dim: 172,
            time_dim: 100,
            neighbors: 10,
            layers: 1,
            heads: 2,
            memory: true,
            dropout: 0.1,
            features: Vec::new(),
        }
    }
}

impl Options {
    /// How many edges one embedding may read at the lowest layer.
    fn reach(&self) -> usize {
        let branches = (self.neighbors + 1).saturating_pow(self.layers as u32 - 1);
        branches.saturating_mul(self.neighbors)
    }
}

/// What TGN takes from the training range.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fitted {
    features: Features,
    origin: Origin,
}

pub struct Tgn {
    options: Options,
    setup: Setup,
    fitted: Fitted,
    time: TimeCode,
    /// Absent without memory.
    gru: Option<Gru>,
    layers: Vec<Layer>,
    heads: LinkHeads,
    checkpoints: Checkpoints<(Slots, Memories)>,
}

/// What the network reads for some links.
struct Piece {
    /// The slots of the memories that the lowest layer reads.
    slots: Vec<i64>,
    /// The input of each layer, lowest first.
    layers: Vec<Neighborhoods>,
    /// The top layer's rows for each link's sender and receiver.
    ends: Vec<i64>,
}

impl Piece {
    fn edges(&self) -> impl Iterator<Item = EdgeId> {
        self.layers.iter().flat_map(Neighborhoods::edges)
    }
}

impl Tgn {
    fn piece_size(&self, device: Device) -> usize {
        /// About how many numbers of neighbours suit a core, for each end of a link.
        const IN_CACHE: usize = 1_200_000;
        piece_size(device, IN_CACHE / (self.options.reach() * self.options.dim))
    }

    fn assemble(
        &self,
        graph: &Snapshot,
        links: impl Iterator<Item = Link>,
        memory: &Slots,
    ) -> Piece {
        let length = self.options.neighbors;
        let mut histories = Histories::new(graph, length);
        let ends = histories.add_ends(links, &self.setup);
        let mut layers = Vec::new();
        for _ in 1..self.layers.len() {
            let mut below = Histories::new(graph, length);
            histories.pad_to(round_rows(histories.len()));
            layers.push(Neighborhoods::new(&histories, |node, ts| {
                below.add(node, ts)
            }));
            histories = below;
        }
        let (mut slots, mut rows) = (Vec::new(), foldhash::HashMap::default());
        histories.pad_to(round_rows(histories.len()));
        layers.push(Neighborhoods::new(&histories, |node, _| {
            *rows.entry(memory.slot(node)).or_insert_with_key(|slot| {
                slots.push(*slot);
                slots.len() - 1
            })
        }));
        layers.reverse();
        Piece {
            slots,
            layers,
            ends,
        }
    }

    /// `[z_u, z_v]` for each link, from the `memories` in the piece's slots.
    fn forward(
        &self,
        pass: &Pass,
        piece: &Piece,
        memories: &Tensor,
        table: &FeatureTable,
    ) -> Tensor {
        let mut z = memories.shallow_clone();
        for (layer, input) in self.layers.iter().zip(&piece.layers) {
            z = layer.forward(pass, &z, input, &self.time, table);
        }
        let [ends] = pass.upload([Host::vector(&piece.ends)]);
        pair_up(&z, &ends)
    }
}

impl LinkModel for Tgn {
    type Options = Options;
    type Fitted = Fitted;

    fn check(options: &Options) -> Result<()> {
        check_size("dim", options.dim, WIDTH)?;
        check_size("time_dim", options.time_dim, WIDTH)?;
        check_size("neighbors", options.neighbors, LENGTH)?;
        check_size("layers", options.layers, COUNT)?;
        if options.reach() > MAX_REACH {
            let reason = format!(
                "an embedding would read over {MAX_REACH} edges; use fewer layers or neighbors"
            );
            return Err(crate::Error::option("layers", reason));
        }
        check_heads(
            options.heads,
            options.dim + options.time_dim,
            "dim + time_dim",
        )?;
        check_dropout(options.dropout)
    }

    fn fit(options: &Options, setup: &Setup, graph: &Snapshot) -> Result<Fitted> {
        Ok(Fitted {
            features: Features::of(&options.features, setup, graph)?,
            origin: Origin::new(graph, setup.train),
        })
    }

    fn new(options: Options, fitted: Fitted, setup: Setup, layout: &mut Layout) -> Result<Self> {
        let features = fitted.features.width();
        let layers = 0..options.layers;
        Ok(Self {
            time: TimeCode::learned(layout, options.time_dim),
            gru: (options.memory).then(|| Gru::new(layout, &options, features)),
            layers: Vec::from_iter(layers.map(|i| Layer::new(layout, i, &options, features))),
            heads: LinkHeads::new(layout, options.dim, options.dropout, &setup),
            checkpoints: Checkpoints::default(),
            options,
            setup,
            fitted,
        })
    }

    fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.fitted.features.check(graph)
    }

    fn epoch<'a>(&'a self, graph: &'a Snapshot, batches: Batches<'a>, device: Device) -> Steps<'a> {
        Box::new(training::Epoch::new(self, graph, batches, device))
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

    fn embedding_width(&self) -> Option<usize> {
        Some(self.options.dim)
    }
}
