//! The places of a padded sequence, each with a gap in time and the features of an edge.

use foldhash::HashMap;
use tch::Tensor;
use tidegraph_core::Span;
use tidegraph_learning::inputs::{FeatureTable, History};
use tidegraph_storage::{Edge, EdgeId};

use crate::nn::{ForwardPass, HostArray, gather};
use crate::time_encoder::{Role, TimeEncoder};

/// A list of tokens. Each distinct gap and role is coded once.
#[derive(Default)]
pub struct Tokens {
    /// In seconds.
    deltas: Vec<f64>,
    roles: Vec<Role>,
    known: HashMap<(Span, Role), i64>,
    /// For each token, 0 for padding, or else its gap's place from 1.
    indices: Vec<i64>,
    edges: Vec<Option<EdgeId>>,
}

/// Tokens on the device, a row each, all zero for padding.
pub struct Encoded {
    /// Absent if the model has no features.
    pub features: Option<Tensor>,
    pub time: Tensor,
}

impl Tokens {
    /// Adds the token of one of the edges of `history`.
    pub fn push_edge(&mut self, history: &History, edge: &Edge) {
        let role = Role::of(edge, history.node);
        self.push(history.ts - edge.ts, role, Some(edge.id));
    }

    /// Adds a token for a node itself: a loop with no gap and no features.
    pub fn push_node(&mut self) {
        self.push(Span(0), Role::Loop, None);
    }

    fn push(&mut self, delta: Span, role: Role, edge: Option<EdgeId>) {
        let index = self.known.entry((delta, role)).or_insert_with(|| {
            self.roles.push(role);
            self.deltas.push(delta.seconds());
            self.deltas.len() as i64
        });
        self.indices.push(*index);
        self.edges.push(edge);
    }

    /// Adds padding.
    pub fn pad(&mut self, count: usize) {
        self.indices.resize(self.len() + count, 0);
        self.edges.resize(self.len(), None);
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    /// The edges whose features are needed.
    pub fn edges(&self) -> impl Iterator<Item = EdgeId> {
        self.edges.iter().flatten().copied()
    }

    /// The features of each token, if the model has any, and a table of time codes. Both are f32.
    pub fn tables(
        &self,
        pass: &ForwardPass,
        encoder: &TimeEncoder,
        table: &FeatureTable,
    ) -> (Option<Tensor>, Tensor) {
        let [deltas, features] = pass.upload([
            HostArray::vector(&self.deltas),
            HostArray::shaped(&table.gather(&self.edges), &[self.len(), table.width()]),
        ]);
        let encodings = encoder
            .forward(pass, &deltas, &self.roles)
            .constant_pad_nd([0, 0, 1, 0]);
        ((table.width() > 0).then_some(features), encodings)
    }

    /// Each token's row in the table of time codes.
    pub fn encoding_rows(&self) -> &[i64] {
        &self.indices
    }

    /// The features and the time code of each token, as [`ForwardPass::kind`].
    pub fn encode(
        &self,
        pass: &ForwardPass,
        encoder: &TimeEncoder,
        table: &FeatureTable,
    ) -> Encoded {
        let (features, encodings) = self.tables(pass, encoder, table);
        let [rows] = pass.upload([HostArray::vector(&self.indices)]);
        Encoded {
            features: features.map(|features| features.to_kind(pass.kind())),
            time: gather(&encodings.to_kind(pass.kind()), &rows),
        }
    }
}
