//! The query, key and value matrices of multi-head attention over short lists.
//!
//! No item is projected. The query goes into the items' space, as q · (K x) is (Kᵀ q) · x, and they
//! are summed before the value projection.

use tch::Tensor;

use crate::nn::{Init, Layout, Lists, Parameter, Pass};

pub struct Projections {
    query: Parameter,
    key: Parameter,
    pub value: Parameter,
    pub heads: usize,
    /// The factor on the product of a query and a key.
    pub scale: f64,
}

impl Projections {
    /// Declares `NAME.query.weight` and its two siblings, which project to `width`.
    pub fn new(
        layout: &mut Layout,
        name: &str,
        [asking, item]: [usize; 2],
        width: usize,
        heads: usize,
    ) -> Self {
        let mut matrix = |part: &str, inputs| {
            let name = format!("{name}.{part}.weight");
            layout.add(name, &[width, inputs], Init::FanIn(inputs))
        };
        Self {
            query: matrix("query", asking),
            key: matrix("key", item),
            value: matrix("value", item),
            heads,
            scale: ((width / heads) as f64).powf(-0.5),
        }
    }

    /// For each row of `asking` and each head, the vector whose product with an item is its score.
    pub fn probes(&self, pass: &Pass, asking: &Tensor) -> Tensor {
        let heads = self.heads as i64;
        let queries = (pass.product(asking, pass.get(self.query), None)).chunk(heads, 1);
        let probes = queries.into_iter().zip(pass.get(self.key).chunk(heads, 0));
        let probes = probes.map(|(query, key)| pass.product(&query, &key.tr(), None));
        Tensor::stack(&Vec::from_iter(probes), 1)
    }

    /// What each row of `asking` draws from its list, the heads side by side.
    pub fn attend(&self, pass: &Pass, asking: &Tensor, lists: Lists, dropout: f64) -> Tensor {
        let sums = lists.attend(pass, &self.probes(pass, asking), self.scale, dropout);
        let by_head = pass.get(self.value).chunk(self.heads as i64, 0);
        let sums = sums.unbind(1).into_iter().zip(by_head);
        let values = sums.map(|(sum, value)| pass.product(&sum, &value, None));
        Tensor::cat(&Vec::from_iter(values), 1)
    }
}
