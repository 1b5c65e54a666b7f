//! TGN's embedding layer: a node attends to its last neighbours.

use tch::Tensor;
use tidegraph_core::Timestamp;
use tidegraph_learning::inputs::{FeatureTable, Histories};
use tidegraph_learning::nn::{Linear, ParamSpec};
use tidegraph_storage::{EdgeId, NodeId};

use super::TgnOptions;
use crate::nn::{ForwardPass, HostArray, LayerNorm, Module, NeighborLists, gather, round_rows};
use crate::projections::QkvProjection;
use crate::time_encoder::TimeEncoder;
use crate::tokens::Tokens;

/// The nodes that a layer embeds and their neighbours, as rows of the layer below.
#[derive(Default)]
pub struct Neighborhoods {
    own: Vec<i64>,
    /// The different rows in `own`, and each node's place among them. They decide its query.
    distinct: Vec<i64>,
    places: Vec<i64>,
    /// How many neighbours each node has.
    lengths: Vec<usize>,
    others: Vec<i64>,
    tokens: Tokens,
}

impl Neighborhoods {
    /// `row_below` finds a node in the layer below, given the time of its edge and that of the history.
    pub fn new(
        histories: &Histories,
        mut row_below: impl FnMut(NodeId, [Timestamp; 2]) -> usize,
    ) -> Self {
        let mut all = Self::default();
        for history in histories.iter() {
            all.own
                .push(row_below(history.node, [history.ts; 2]) as i64);
            all.lengths.push(history.edges.len());
            for edge in history.edges.iter().rev() {
                let neighbor = edge.other_end(history.node);
                (all.others).push(row_below(neighbor, [edge.ts, history.ts]) as i64);
                all.tokens.push_edge(&history, edge);
            }
        }
        let mut places = foldhash::HashMap::default();
        for row in &all.own {
            all.places.push(*places.entry(*row).or_insert_with(|| {
                all.distinct.push(*row);
                all.distinct.len() as i64 - 1
            }));
        }
        all.distinct.resize(round_rows(all.distinct.len()), 0);
        all
    }

    pub fn edges(&self) -> impl Iterator<Item = EdgeId> {
        self.tokens.edges()
    }
}

pub struct AttentionLayer {
    attention: QkvProjection,
    out: Linear,
    norm: LayerNorm,
    merge_hidden: Linear,
    merge_out: Linear,
    dropout: f64,
}

impl AttentionLayer {
    pub fn new(
        params: &mut ParamSpec,
        number: usize,
        options: &TgnOptions,
        features: usize,
    ) -> Self {
        let name = |part: &str| match number {
            0 => part.to_owned(),
            _ => format!("layer{number}.{part}"),
        };
        let (dim, width) = (options.dim, options.dim + options.time_dim);
        let (inputs, heads) = ([width, width + features], options.heads);
        Self {
            attention: QkvProjection::new(params, &name("attention"), inputs, width, heads),
            out: Linear::new(params, &name("attention.out"), width, width),
            norm: LayerNorm::new(params, &name("attention.norm"), width),
            merge_hidden: Linear::new(params, &name("merge.hidden"), width + dim, dim),
            merge_out: Linear::new(params, &name("merge.out"), dim, dim),
            dropout: options.dropout,
        }
    }

    /// A row for each node of `input`.
    pub fn forward(
        &self,
        pass: &ForwardPass,
        below: &Tensor,
        input: &Neighborhoods,
        time: &TimeEncoder,
        table: &FeatureTable,
    ) -> Tensor {
        let below = pass.detach_for_custom_op(below.shallow_clone());
        let [own, distinct] =
            pass.upload([&input.own, &input.distinct].map(|it| HostArray::vector(it)));
        let (distinct, now) = (gather(&below, &distinct), time.zero_delta(pass));
        let projected = self.attention.project_with_end(pass, &distinct, &now);
        let own = gather(&below, &own).to_kind(pass.kind());
        let (features, encodings) = input.tokens.tables(pass, time, table);
        let each = Vec::from_iter(0..input.others.len() as i64);
        let parts = [
            Some((below, &input.others[..])),
            features.map(|features| (features, &each[..])),
            Some((encodings, input.tokens.encoding_rows())),
        ];
        let neighbors = NeighborLists {
            parts: parts.into_iter().flatten().collect(),
            lengths: &input.lengths,
            queries: &input.places,
        };
        let attended = (self.attention).attend_projected(pass, &projected, neighbors, self.dropout);

        let now = time.zero_delta(pass).to_kind(pass.kind());
        let queries = Tensor::cat(&[&own, &now.expand([input.own.len() as i64, -1], false)], 1);
        let branch = pass.dropout(self.out.forward(pass, &attended), self.dropout);
        let h = self.norm.forward(pass, &(branch + queries));
        let hidden = self.merge_hidden.forward(pass, &Tensor::cat(&[h, own], 1));
        (self.merge_out).forward(pass, &pass.dropout(hidden.relu(), self.dropout))
    }
}
