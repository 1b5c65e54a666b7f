//! Attention over short lists whose items are gathered from tables.
//!
//! With tensors this pads every list, copies every item and makes thousands of tiny products, which
//! suits a GPU. A CPU is several times as fast with plain loops over one list at a time.

use std::ops::Range;

use tch::{Kind, Tensor};
use tidegraph_learning::nn::{add_scaled, dot, softmax, vectorised};

use super::forward_pass::ForwardPass;
use super::gather::gather;
use super::host_tensor::{TensorBuffer, TensorValues};
use super::transfer::{HostArray, download};

/// One part of every item: a table, and the row of it that each item takes.
pub type Part<'a> = (Tensor, &'a [i64]);

/// Lists of items. An item is its rows of the parts, side by side.
pub struct NeighborLists<'a> {
    /// The parts, with the items of one list after those of the list before.
    pub parts: Vec<Part<'a>>,
    /// How many items each list has.
    pub lengths: &'a [usize],
    /// The query of each list. Lists may share one.
    pub queries: &'a [i64],
}

impl NeighborLists<'_> {
    /// For each list and head, the sum of the list's items weighted by the softmax of their
    /// products with the head's probe: zero for an empty list.
    ///
    /// `projected_queries` is `[query, head, item width]`, and the result `[list, head, item width]`.
    pub fn attend(
        self,
        pass: &ForwardPass,
        projected_queries: &Tensor,
        scale: f64,
        dropout: f64,
    ) -> Tensor {
        let shape = [
            self.lengths.iter().sum::<usize>() as i64,
            projected_queries.size()[1],
        ];
        let mask = pass.dropout(Tensor::ones(shape, (Kind::Float, pass.device())), dropout);
        match pass.device().is_cuda() {
            true => self.attend_with_tensors(pass, projected_queries, scale, &mask),
            false => self.attend_with_loops(pass, projected_queries, scale, &mask),
        }
    }

    /// [`attend`](Self::attend) on any device. `mask` has a factor for each item and head.
    pub fn attend_with_tensors(
        self,
        pass: &ForwardPass,
        projected_queries: &Tensor,
        scale: f64,
        mask: &Tensor,
    ) -> Tensor {
        let (lists, longest) = (
            self.lengths.len(),
            self.lengths.iter().fold(1, |a, b| a.max(*b)),
        );
        let slots = lists * longest;
        // For each slot: the row of each part, the item, and whether it is padding. Padding is
        // spread over the rows, as many uses of one row would make its gradient slow.
        let mut indices = Vec::with_capacity((self.parts.len() + 2) * slots);
        let mut append_padded = |items: &mut dyn Iterator<Item = i64>,
                                 padding: &dyn Fn(usize) -> i64| {
            for (list, &length) in self.lengths.iter().enumerate() {
                indices.extend(items.take(length));
                indices.extend((length..longest).map(|_| padding(list)));
            }
        };
        for (table, rows) in &self.parts {
            let count = table.size()[0].max(1);
            append_padded(&mut rows.iter().copied(), &|list| list as i64 % count);
        }
        append_padded(&mut (0..), &|_| 0);
        append_padded(&mut std::iter::repeat(0), &|_| 1);
        let indices = HostArray::shaped(&indices, &[self.parts.len() + 2, slots]);
        let [indices, queries] = pass.upload([indices, HostArray::vector(self.queries)]);
        let projected_queries = gather(&projected_queries.flatten(1, 2), &queries)
            .unflatten(1, &projected_queries.size()[1..]);
        let indices = indices.unbind(0);
        let by_list = |table: &Tensor, indices: &Tensor| {
            let filled = match table.size()[0] {
                0 => table.constant_pad_nd([0, 0, 0, 1]),
                _ => table.shallow_clone(),
            };
            gather(&filled, indices).view([lists as i64, longest as i64, -1])
        };
        let parts = self.parts.iter().zip(&indices);
        let parts =
            parts.map(|((table, _), rows)| by_list(&table.to_kind(projected_queries.kind()), rows));
        let items = Tensor::cat(&Vec::from_iter(parts), 2);
        let is_padding = indices[self.parts.len() + 1]
            .ne(0)
            .view([lists as i64, 1, -1]);
        let mask = by_list(mask, &indices[self.parts.len()]).transpose(1, 2);
        let scores =
            (projected_queries.bmm(&items.transpose(1, 2)) * scale).masked_fill(&is_padding, -1e30);
        let weights = scores.softmax(-1, Kind::Float) * mask.masked_fill(&is_padding, 0.0);
        weights.to_kind(projected_queries.kind()).bmm(&items)
    }

    /// [`attend`](Self::attend) on a CPU. `mask` has a factor for each item and head.
    pub fn attend_with_loops(
        self,
        pass: &ForwardPass,
        projected_queries: &Tensor,
        scale: f64,
        mask: &Tensor,
    ) -> Tensor {
        let tables = self.parts.iter().map(|(table, rows)| PartTable {
            width: table.size()[1] as usize,
            rows: rows.to_vec(),
        });
        let mut cpu = CpuAttention {
            tables: tables.collect(),
            values: Vec::from_iter(self.parts.iter().map(|(table, _)| TensorValues::of(table))),
            lengths: self.lengths.to_vec(),
            queries: self.queries.to_vec(),
            heads: projected_queries.size()[1] as usize,
            width: projected_queries.size()[2] as usize,
            projected_queries: TensorValues::of(projected_queries),
            scale: scale as f32,
            mask: download(mask),
            weights: Vec::new(),
        };
        let sums = vectorised(
            #[inline(always)]
            || cpu.forward(),
        );
        let sums = sums
            .view([cpu.lengths.len(), cpu.heads, cpu.width].map(|size| size as i64))
            .to_kind(projected_queries.kind());
        let tables = self.parts.into_iter().map(|(table, _)| table);
        let inputs = Vec::from_iter(
            [projected_queries.shallow_clone()]
                .into_iter()
                .chain(tables),
        );
        pass.custom_op(inputs, sums, move |gradient| {
            let gradient = TensorValues::of(gradient);
            vectorised(
                #[inline(always)]
                || cpu.backward(&gradient),
            )
        })
    }
}

struct PartTable {
    width: usize,
    rows: Vec<i64>,
}

impl PartTable {
    #[inline(always)]
    fn range(&self, item: usize) -> Range<usize> {
        let start = self.rows[item] as usize * self.width;
        start..start + self.width
    }
}

struct CpuAttention {
    tables: Vec<PartTable>,
    /// The values of each table.
    values: Vec<TensorValues>,
    lengths: Vec<usize>,
    queries: Vec<i64>,
    heads: usize,
    width: usize,
    projected_queries: TensorValues,
    scale: f32,
    mask: Vec<f32>,
    /// The softmax of each list and head in turn, saved for the gradient.
    weights: Vec<f32>,
}

impl CpuAttention {
    /// For each list in turn: its items, and where the heads of its query lie.
    #[inline(always)]
    fn lists(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let size = self.heads * self.width;
        (self.lengths.iter().zip(&self.queries)).scan(0, move |end, (length, query)| {
            *end += length;
            let start = *query as usize * size;
            Some((*end - length..*end, start..start + size))
        })
    }

    /// Lays the items of `list` out in `items`, where they stay in cache for every head.
    #[inline(always)]
    fn gather(&self, list: Range<usize>, values: &[&[f32]], items: &mut Vec<f32>) {
        items.clear();
        for item in list {
            for (table, values) in self.tables.iter().zip(values) {
                items.extend_from_slice(&values[table.range(item)]);
            }
        }
    }

    /// Adds the rows of `items` to the places in `tables` that they were gathered from.
    #[inline(always)]
    fn scatter(&self, list: Range<usize>, mut items: &[f32], tables: &mut [&mut [f32]]) {
        for item in list {
            for (table, sums) in self.tables.iter().zip(&mut *tables) {
                add_scaled(&mut sums[table.range(item)], 1.0, items);
                items = &items[table.width..];
            }
        }
    }

    #[inline(always)]
    fn forward(&mut self) -> Tensor {
        let (width, heads) = (self.width, self.heads);
        let values = Vec::from_iter(self.values.iter().map(|it| &it[..]));
        let queries = &self.projected_queries[..];
        let mut sums = TensorBuffer::zeros(self.lengths.len() * heads * width);
        let (mut weights, mut items) = (Vec::new(), Vec::new());
        for ((list, query), sums) in self.lists().zip(sums.chunks_mut(heads * width)) {
            self.gather(list.clone(), &values, &mut items);
            let rows = queries[query].chunks(width).zip(sums.chunks_mut(width));
            for (head, (projected_query, sum)) in rows.enumerate() {
                let start = weights.len();
                for item in items.chunks(width) {
                    weights.push(self.scale * dot(projected_query, item));
                }
                softmax(&mut weights[start..]);
                for (i, item) in items.chunks(width).enumerate() {
                    let mask = self.mask[(list.start + i) * heads + head];
                    add_scaled(sum, mask * weights[start + i], item);
                }
            }
        }
        self.weights = weights;
        sums.into_tensor()
    }

    /// From the gradient of the sums, those of the probes and of each table.
    #[inline(always)]
    fn backward(&self, sum_grads: &[f32]) -> Vec<Tensor> {
        let (width, heads) = (self.width, self.heads);
        let values = Vec::from_iter(self.values.iter().map(|it| &it[..]));
        let mut query_grads = TensorBuffer::zeros(self.projected_queries.len());
        let mut buffers = Vec::from_iter(values.iter().map(|it| TensorBuffer::zeros(it.len())));
        let mut table_grads = Vec::from_iter(buffers.iter_mut().map(|it| &mut it[..]));
        let (mut items, mut item_grads, mut weight_grads) = (Vec::new(), Vec::new(), Vec::new());
        let (queries, all_query_grads) = (&self.projected_queries[..], &mut query_grads[..]);
        for ((list, query), sum_grads) in self.lists().zip(sum_grads.chunks(heads * width)) {
            self.gather(list.clone(), &values, &mut items);
            item_grads.clear();
            item_grads.resize(items.len(), 0.0);
            let inputs = queries[query.clone()]
                .chunks(width)
                .zip(sum_grads.chunks(width));
            let rows = inputs.zip(all_query_grads[query].chunks_mut(width));
            for (head, ((projected_query, sum_grad), query_grad)) in rows.enumerate() {
                let weights = &self.weights[list.start * heads + head * list.len()..][..list.len()];
                let mask = |i: usize| self.mask[(list.start + i) * heads + head];
                weight_grads.clear();
                for (i, item) in items.chunks(width).enumerate() {
                    weight_grads.push(mask(i) * dot(sum_grad, item));
                }
                let mean = dot(weights, &weight_grads);
                for (i, item_grad) in item_grads.chunks_mut(width).enumerate() {
                    let score_grad = self.scale * weights[i] * (weight_grads[i] - mean);
                    add_scaled(query_grad, score_grad, &items[i * width..]);
                    add_scaled(item_grad, score_grad, projected_query);
                    add_scaled(item_grad, mask(i) * weights[i], sum_grad);
                }
            }
            self.scatter(list, &item_grads, &mut table_grads);
        }
        let gradients = [query_grads].into_iter().chain(buffers);
        gradients.map(TensorBuffer::into_tensor).collect()
    }
}
