//! The query, key and value matrices of multi-head attention over short lists.
//!
//! No item is projected. The query goes into the items' space, as q · (K x) is (Kᵀ q) · x, and they
//! are summed before the value projection.

use tch::Tensor;
use tidegraph_learning::nn::{Init, ParamId, ParamSpec};

use crate::nn::{ForwardPass, NeighborLists};

pub struct QkvProjection {
    query: ParamId,
    key: ParamId,
    pub value: ParamId,
    pub heads: usize,
    /// The factor on the product of a query and a key.
    pub scale: f64,
}

impl QkvProjection {
    /// Declares `NAME.query.weight` and its two siblings, which project to `width`.
    pub fn new(
        params: &mut ParamSpec,
        name: &str,
        [queries, item]: [usize; 2],
        width: usize,
        heads: usize,
    ) -> Self {
        let mut matrix = |part: &str, inputs| {
            let name = format!("{name}.{part}.weight");
            params.add(name, &[width, inputs], Init::FanIn(inputs))
        };
        Self {
            query: matrix("query", queries),
            key: matrix("key", item),
            value: matrix("value", item),
            heads,
            scale: ((width / heads) as f64).powf(-0.5),
        }
    }

    /// For each row of `queries` and each head, the vector whose product with an item is its score.
    pub fn project_queries(&self, pass: &ForwardPass, queries: &Tensor) -> Tensor {
        self.to_item_space(pass, &pass.matmul(queries, pass.get(self.query), None))
    }

    /// The same for queries that are each a row of `starts`, followed by the one vector `end`.
    pub fn project_with_end(&self, pass: &ForwardPass, starts: &Tensor, end: &Tensor) -> Tensor {
        let widths = [starts.size()[1], end.size()[0]];
        let weights = pass.get(self.query).split_with_sizes(widths, 1);
        let bias = weights[1].mv(end);
        self.to_item_space(pass, &pass.matmul(starts, &weights[0], Some(&bias)))
    }

    fn to_item_space(&self, pass: &ForwardPass, queries: &Tensor) -> Tensor {
        let heads = self.heads as i64;
        let by_head = queries.chunk(heads, 1).into_iter();
        let by_head = by_head.zip(pass.get(self.key).chunk(heads, 0));
        let projected = by_head.map(|(query, key)| pass.matmul(&query, &key.tr(), None));
        Tensor::stack(&Vec::from_iter(projected), 1)
    }

    /// What each row of `queries` draws from its list, the heads side by side.
    pub fn attend(
        &self,
        pass: &ForwardPass,
        queries: &Tensor,
        lists: NeighborLists,
        dropout: f64,
    ) -> Tensor {
        self.attend_projected(pass, &self.project_queries(pass, queries), lists, dropout)
    }

    /// The same for queries that are already projected.
    pub fn attend_projected(
        &self,
        pass: &ForwardPass,
        projected_queries: &Tensor,
        lists: NeighborLists,
        dropout: f64,
    ) -> Tensor {
        let sums = lists.attend(pass, projected_queries, self.scale, dropout);
        let by_head = pass.get(self.value).chunk(self.heads as i64, 0);
        let sums = sums.unbind(1).into_iter().zip(by_head);
        let values = sums.map(|(sum, value)| pass.matmul(&sum, &value, None));
        Tensor::cat(&Vec::from_iter(values), 1)
    }
}
