//! TGN's embedding layer: a node attends to its last neighbours.

use tch::{Kind, Tensor};
use tidegraph_storage::{EdgeId, NodeId, Timestamp};

use super::Options;
use crate::networks::features::FeatureTable;
use crate::networks::history::Histories;
use crate::networks::time_code::TimeCode;
use crate::networks::tokens::Tokens;
use crate::nn::{Host, Init, LayerNorm, Layout, Linear, Parameter, Pass};

/// The nodes that a layer embeds and their neighbours, as rows of the layer below.
pub struct Neighborhoods {
    own: Vec<i64>,
    /// `neighbors` for each node, padded on the right.
    others: Vec<i64>,
    /// 1 for each of those that is not padding.
    real: Vec<f32>,
    tokens: Tokens,
}

impl Neighborhoods {
    /// `row_below` finds a node at a time in the layer below.
    pub fn new(
        histories: &Histories,
        length: usize,
        mut row_below: impl FnMut(NodeId, Timestamp) -> usize,
    ) -> Self {
        let (mut own, mut others, mut real) = (Vec::new(), Vec::new(), Vec::new());
        let mut tokens = Tokens::default();
        for history in histories.iter() {
            own.push(row_below(history.node, history.ts) as i64);
            for edge in history.edges {
                others.push(row_below(edge.other_end(history.node), edge.ts) as i64);
                real.push(1.0);
                tokens.push(history.ts - edge.ts, Some(edge.id));
            }
            tokens.pad(length - history.edges.len());
            others.resize(tokens.len(), 0);
            real.resize(tokens.len(), 0.0);
        }
        Self {
            own,
            others,
            real,
            tokens,
        }
    }

    pub fn edges(&self) -> impl Iterator<Item = EdgeId> {
        self.tokens.edges()
    }
}

pub struct Layer {
    query: Parameter,
    key: Parameter,
    value: Parameter,
    out: Linear,
    norm: LayerNorm,
    merge_hidden: Linear,
    merge_out: Linear,
    heads: i64,
    dropout: f64,
}

impl Layer {
    pub fn new(layout: &mut Layout, number: usize, options: &Options, features: usize) -> Self {
        let name = |part: &str| match number {
            0 => part.to_owned(),
            _ => format!("layer{number}.{part}"),
        };
        let (dim, width) = (options.dim, options.dim + options.time_dim);
        let mut matrix =
            |part, inputs| layout.add(name(part), &[width, inputs], Init::FanIn(inputs));
        Self {
            query: matrix("attention.query.weight", width),
            key: matrix("attention.key.weight", width + features),
            value: matrix("attention.value.weight", width + features),
            out: Linear::new(layout, &name("attention.out"), width, width),
            norm: LayerNorm::new(layout, &name("attention.norm"), width),
            merge_hidden: Linear::new(layout, &name("merge.hidden"), width + dim, dim),
            merge_out: Linear::new(layout, &name("merge.out"), dim, dim),
            heads: options.heads as i64,
            dropout: options.dropout,
        }
    }

    /// A row for each node of `input`.
    pub fn forward(
        &self,
        pass: &Pass,
        below: &Tensor,
        input: &Neighborhoods,
        time: &TimeCode,
        table: &FeatureTable,
    ) -> Tensor {
        let nodes = input.own.len() as i64;
        let [own, others, real] = pass.upload([
            Host::vector(&input.own),
            Host::vector(&input.others),
            Host::vector(&input.real),
        ]);
        let below = below.to_kind(Kind::Float);
        let own = below.index_select(0, &own).to_kind(pass.kind());
        let now = time
            .of_zero(pass)
            .to_kind(pass.kind())
            .expand([nodes, -1], false);
        let asking = Tensor::cat(&[&own, &now], 1);

        let tokens = input.tokens.encode(pass, time, table, Kind::Float);
        let parts = [
            Some(below.index_select(0, &others)),
            tokens.features,
            Some(tokens.time),
        ];
        let neighbors = Tensor::cat(&Vec::from_iter(parts.into_iter().flatten()), 1);
        let neighbors = neighbors.unflatten(0, [nodes, -1]);
        let attended = self.attend(pass, &asking, &neighbors, &real.view([nodes, 1, -1]));

        let branch = pass.dropout(self.out.forward(pass, &attended), self.dropout);
        let h = self.norm.forward(pass, &(branch + asking));
        let hidden = self.merge_hidden.forward(pass, &Tensor::cat(&[h, own], 1));
        (self.merge_out).forward(pass, &pass.dropout(hidden.relu(), self.dropout))
    }

    /// No neighbour is projected. The query goes into the neighbours' space, as q · (K x) is
    /// (Kᵀ q) · x, and they are summed before the value projection.
    fn attend(&self, pass: &Pass, asking: &Tensor, neighbors: &Tensor, real: &Tensor) -> Tensor {
        let by_head = |parameter| pass.get(parameter).chunk(self.heads, 0);
        let queries = pass.product(asking, pass.get(self.query), None);
        let scale = ((asking.size()[1] / self.heads) as f64).powf(-0.5);
        let probes = queries
            .chunk(self.heads, 1)
            .into_iter()
            .zip(by_head(self.key));
        let probes = Vec::from_iter(probes.map(|(q, key)| pass.product(&q, &key.tr(), None)));
        let probes = Tensor::stack(&probes, 1).to_kind(Kind::Float);

        let scores = probes.bmm(&neighbors.transpose(1, 2)) * scale + (real - 1.0) * 1e30;
        let attention = pass.dropout(scores.softmax(-1, None), self.dropout) * real;
        let sums = attention
            .bmm(neighbors)
            .unbind(1)
            .into_iter()
            .zip(by_head(self.value));
        let values = Vec::from_iter(sums.map(|(sum, value)| pass.product(&sum, &value, None)));
        Tensor::cat(&values, 1)
    }
}
