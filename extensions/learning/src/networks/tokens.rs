//! The places of a padded sequence, each with a gap in time and the features of an edge.

use foldhash::HashMap;
use tch::Tensor;
use tidegraph_core::Span;
use tidegraph_storage::EdgeId;

use super::features::FeatureTable;
use super::time_code::TimeCode;
use crate::nn::{Host, Pass, gather};

/// A list of tokens. Each distinct gap is coded once.
#[derive(Default)]
pub struct Tokens {
    /// In seconds.
    gaps: Vec<f64>,
    known: HashMap<Span, i64>,
    /// For each token, 0 for padding, or else its gap's place from 1.
    places: Vec<i64>,
    edges: Vec<Option<EdgeId>>,
}

/// Tokens on the device, a row each, all zero for padding.
pub struct Encoded {
    /// Absent if the model has no features.
    pub features: Option<Tensor>,
    pub time: Tensor,
}

impl Tokens {
    /// Adds a token with the features of `edge`, or with zeros.
    pub fn push(&mut self, gap: Span, edge: Option<EdgeId>) {
        let place = self.known.entry(gap).or_insert_with(|| {
            self.gaps.push(gap.seconds());
            self.gaps.len() as i64
        });
        self.places.push(*place);
        self.edges.push(edge);
    }

    /// Adds padding.
    pub fn pad(&mut self, count: usize) {
        self.places.resize(self.len() + count, 0);
        self.edges.resize(self.len(), None);
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// The edges whose features are needed.
    pub fn edges(&self) -> impl Iterator<Item = EdgeId> {
        self.edges.iter().flatten().copied()
    }

    /// The features of each token, if the model has any, and a table of time codes. Both are f32.
    pub fn tables(
        &self,
        pass: &Pass,
        code: &TimeCode,
        table: &FeatureTable,
    ) -> (Option<Tensor>, Tensor) {
        let [gaps, features] = pass.upload([
            Host::vector(&self.gaps),
            Host::shaped(&table.gather(&self.edges), &[self.len(), table.width()]),
        ]);
        let codes = code.forward(pass, &gaps).constant_pad_nd([0, 0, 1, 0]);
        ((table.width() > 0).then_some(features), codes)
    }

    /// Each token's row in the table of time codes.
    pub fn code_rows(&self) -> &[i64] {
        &self.places
    }

    /// The features and the time code of each token, as [`Pass::kind`].
    pub fn encode(&self, pass: &Pass, code: &TimeCode, table: &FeatureTable) -> Encoded {
        let (features, codes) = self.tables(pass, code, table);
        let [rows] = pass.upload([Host::vector(&self.places)]);
        Encoded {
            features: features.map(|features| features.to_kind(pass.kind())),
            time: gather(&codes.to_kind(pass.kind()), &rows),
        }
    }
}
