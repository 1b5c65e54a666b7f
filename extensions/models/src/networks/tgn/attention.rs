//! TGN's embedding layer: a node attends to its last neighbours.

use tch::Tensor;
use tidegraph_storage::{EdgeId, NodeId, Timestamp};

use super::Options;
use crate::networks::features::FeatureTable;
use crate::networks::history::Histories;
use crate::networks::time_code::TimeCode;
use crate::networks::tokens::Tokens;
use crate::nn::{Host, Init, LayerNorm, Layout, Linear, Lists, Parameter, Pass};

/// The nodes that a layer embeds and their neighbours, as rows of the layer below.
#[derive(Default)]
pub struct Neighborhoods {
    own: Vec<i64>,
    /// How many neighbours each node has.
    lengths: Vec<usize>,
    others: Vec<i64>,
    tokens: Tokens,
}

impl Neighborhoods {
    /// `row_below` finds a node at a time in the layer below.
    pub fn new(
        histories: &Histories,
        mut row_below: impl FnMut(NodeId, Timestamp) -> usize,
    ) -> Self {
        let mut all = Self::default();
        for history in histories.iter() {
            all.own.push(row_below(history.node, history.ts) as i64);
            all.lengths.push(history.edges.len());
            for edge in history.edges {
                all.others
                    .push(row_below(edge.other_end(history.node), edge.ts) as i64);
                all.tokens.push(history.ts - edge.ts, Some(edge.id));
            }
        }
        all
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
        let below = pass.share(below.shallow_clone());
        let [own] = pass.upload([Host::vector(&input.own)]);
        let own = pass.share(below.index_select(0, &own).to_kind(pass.kind()));
        let asking = || {
            let now = time.of_zero(pass).to_kind(pass.kind());
            Tensor::cat(&[&own, &now.expand([input.own.len() as i64, -1], false)], 1)
        };
        let (features, codes) = input.tokens.tables(pass, time, table);
        let each = Vec::from_iter(0..input.others.len() as i64);
        let parts = [
            Some((below, &input.others[..])),
            features.map(|features| (features, &each[..])),
            Some((codes, input.tokens.code_rows())),
        ];
        let neighbors = Lists {
            parts: parts.into_iter().flatten().collect(),
            lengths: &input.lengths,
        };
        let attended = self.attend(pass, &asking(), neighbors);

        let branch = pass.dropout(self.out.forward(pass, &attended), self.dropout);
        let h = self.norm.forward(pass, &(branch + asking()));
        let hidden = self.merge_hidden.forward(pass, &Tensor::cat(&[h, own], 1));
        (self.merge_out).forward(pass, &pass.dropout(hidden.relu(), self.dropout))
    }

    /// No neighbour is projected. The query goes into the neighbours' space, as q · (K x) is
    /// (Kᵀ q) · x, and they are summed before the value projection.
    fn attend(&self, pass: &Pass, asking: &Tensor, neighbors: Lists) -> Tensor {
        let by_head = |parameter| pass.get(parameter).chunk(self.heads, 0);
        let queries = pass.product(asking, pass.get(self.query), None);
        let scale = ((asking.size()[1] / self.heads) as f64).powf(-0.5);
        let probes = queries
            .chunk(self.heads, 1)
            .into_iter()
            .zip(by_head(self.key));
        let probes = Vec::from_iter(probes.map(|(q, key)| pass.product(&q, &key.tr(), None)));
        let sums = neighbors.attend(pass, &Tensor::stack(&probes, 1), scale, self.dropout);
        let sums = sums.unbind(1).into_iter().zip(by_head(self.value));
        let values = Vec::from_iter(sums.map(|(sum, value)| pass.product(&sum, &value, None)));
        Tensor::cat(&values, 1)
    }
}
