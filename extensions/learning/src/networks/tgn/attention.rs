//! TGN's embedding layer: a node attends to its last neighbours.

use tch::Tensor;
use tidegraph_core::Timestamp;
use tidegraph_storage::{EdgeId, NodeId};

use super::Options;
use crate::networks::features::FeatureTable;
use crate::networks::history::Histories;
use crate::networks::projections::Projections;
use crate::networks::time_code::TimeCode;
use crate::networks::tokens::Tokens;
use crate::nn::{Host, LayerNorm, Layout, Linear, Lists, Pass, gather};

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
    attention: Projections,
    out: Linear,
    norm: LayerNorm,
    merge_hidden: Linear,
    merge_out: Linear,
    dropout: f64,
}

impl Layer {
    pub fn new(layout: &mut Layout, number: usize, options: &Options, features: usize) -> Self {
        let name = |part: &str| match number {
            0 => part.to_owned(),
            _ => format!("layer{number}.{part}"),
        };
        let (dim, width) = (options.dim, options.dim + options.time_dim);
        let (inputs, heads) = ([width, width + features], options.heads);
        Self {
            attention: Projections::new(layout, &name("attention"), inputs, width, heads),
            out: Linear::new(layout, &name("attention.out"), width, width),
            norm: LayerNorm::new(layout, &name("attention.norm"), width),
            merge_hidden: Linear::new(layout, &name("merge.hidden"), width + dim, dim),
            merge_out: Linear::new(layout, &name("merge.out"), dim, dim),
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
        let own = pass.share(gather(&below, &own).to_kind(pass.kind()));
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
        let attended = (self.attention).attend(pass, &asking(), neighbors, self.dropout);

        let branch = pass.dropout(self.out.forward(pass, &attended), self.dropout);
        let h = self.norm.forward(pass, &(branch + asking()));
        let hidden = self.merge_hidden.forward(pass, &Tensor::cat(&[h, own], 1));
        (self.merge_out).forward(pass, &pass.dropout(hidden.relu(), self.dropout))
    }
}
