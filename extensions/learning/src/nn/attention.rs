//! Attention over short lists whose items are gathered from tables.
//!
//! With tensors this pads every list, copies every item and makes thousands of tiny products, which
//! suits a GPU. A CPU is several times as fast with plain loops over one list at a time.

use std::ops::Range;

use tch::{Kind, Tensor};

use super::simd::{add_scaled, dot, softmax, vectorised};
use super::{Host, Pass, download, gather};

/// One part of every item: a table, and the row of it that each item takes.
pub type Part<'a> = (Tensor, &'a [i64]);

/// Lists of items. An item is its rows of the parts, side by side.
pub struct Lists<'a> {
    /// The parts, with the items of one list after those of the list before.
    pub parts: Vec<Part<'a>>,
    /// How many items each list has.
    pub lengths: &'a [usize],
}

impl Lists<'_> {
    /// For each list and head, the sum of the list's items weighted by the softmax of their
    /// products with the head's probe: zero for an empty list.
    ///
    /// `probes` and the result are `[list, head, item width]`.
    pub fn attend(self, pass: &Pass, probes: &Tensor, scale: f64, dropout: f64) -> Tensor {
        let shape = [self.lengths.iter().sum::<usize>() as i64, probes.size()[1]];
        let kept = pass.dropout(Tensor::ones(shape, (Kind::Float, pass.device())), dropout);
        match pass.device().is_cuda() {
            true => self.attend_with_tensors(pass, probes, scale, &kept),
            false => self.attend_with_loops(pass, probes, scale, &kept),
        }
    }

    /// [`attend`](Self::attend) on any device. `kept` has a factor for each item and head.
    pub fn attend_with_tensors(
        self,
        pass: &Pass,
        probes: &Tensor,
        scale: f64,
        kept: &Tensor,
    ) -> Tensor {
        let (lists, longest) = (
            self.lengths.len(),
            self.lengths.iter().fold(1, |a, b| a.max(*b)),
        );
        let slots = lists * longest;
        // For each slot: the row of each part, the item, and whether it is padding. Padding is
        // spread over the rows, as many uses of one row would make its gradient slow.
        let mut places = Vec::with_capacity((self.parts.len() + 2) * slots);
        let mut lay_out = |items: &mut dyn Iterator<Item = i64>, spare: &dyn Fn(usize) -> i64| {
            for (list, &length) in self.lengths.iter().enumerate() {
                places.extend(items.take(length));
                places.extend((length..longest).map(|_| spare(list)));
            }
        };
        for (table, rows) in &self.parts {
            let count = table.size()[0].max(1);
            lay_out(&mut rows.iter().copied(), &|list| list as i64 % count);
        }
        lay_out(&mut (0..), &|_| 0);
        lay_out(&mut std::iter::repeat(0), &|_| 1);
        let [places] = pass.upload([Host::shaped(&places, &[self.parts.len() + 2, slots])]);
        let places = places.unbind(0);
        let by_list = |table: &Tensor, places: &Tensor| {
            let filled = match table.size()[0] {
                0 => table.constant_pad_nd([0, 0, 0, 1]),
                _ => table.shallow_clone(),
            };
            gather(&filled, places).view([lists as i64, longest as i64, -1])
        };
        let parts = self.parts.iter().zip(&places);
        let parts = parts.map(|((table, _), rows)| by_list(&table.to_kind(probes.kind()), rows));
        let items = Tensor::cat(&Vec::from_iter(parts), 2);
        let is_padding = places[self.parts.len() + 1]
            .ne(0)
            .view([lists as i64, 1, -1]);
        let kept = by_list(kept, &places[self.parts.len()]).transpose(1, 2);
        let scores = (probes.bmm(&items.transpose(1, 2)) * scale).masked_fill(&is_padding, -1e30);
        let weights = scores.softmax(-1, Kind::Float) * kept.masked_fill(&is_padding, 0.0);
        weights.to_kind(probes.kind()).bmm(&items)
    }

    /// [`attend`](Self::attend) on a CPU. `kept` has a factor for each item and head.
    pub fn attend_with_loops(
        self,
        pass: &Pass,
        probes: &Tensor,
        scale: f64,
        kept: &Tensor,
    ) -> Tensor {
        let tables = self.parts.iter().map(|(table, rows)| Table {
            width: table.size()[1] as usize,
            values: download(table),
            rows: rows.to_vec(),
        });
        let mut loops = Loops {
            tables: tables.collect(),
            lengths: self.lengths.to_vec(),
            heads: probes.size()[1] as usize,
            width: probes.size()[2] as usize,
            probes: download(probes),
            scale: scale as f32,
            kept: download(kept),
            weights: Vec::new(),
        };
        let sums = vectorised(
            #[inline(always)]
            || loops.forward(),
        );
        let sums = Tensor::from_slice(&sums)
            .view_as(probes)
            .to_kind(probes.kind());
        let tables = self.parts.into_iter().map(|(table, _)| table);
        let inputs = Vec::from_iter([probes.shallow_clone()].into_iter().chain(tables));
        pass.custom(inputs, sums, move |gradient| {
            let gradient = download(gradient);
            let gradients = vectorised(
                #[inline(always)]
                || loops.backward(&gradient),
            );
            Vec::from_iter(gradients.iter().map(|values| Tensor::from_slice(values)))
        })
    }
}

struct Table {
    width: usize,
    values: Vec<f32>,
    rows: Vec<i64>,
}

impl Table {
    #[inline(always)]
    fn place(&self, item: usize) -> Range<usize> {
        let start = self.rows[item] as usize * self.width;
        start..start + self.width
    }
}

struct Loops {
    tables: Vec<Table>,
    lengths: Vec<usize>,
    heads: usize,
    width: usize,
    probes: Vec<f32>,
    scale: f32,
    kept: Vec<f32>,
    /// The softmax of each list and head in turn, saved for the gradient.
    weights: Vec<f32>,
}

impl Loops {
    /// The items of each list in turn.
    #[inline(always)]
    fn lists(&self) -> impl Iterator<Item = Range<usize>> {
        self.lengths.iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        })
    }

    /// Lays the items of `list` out in `items`, where they stay in cache for every head.
    #[inline(always)]
    fn gather(&self, list: Range<usize>, items: &mut Vec<f32>) {
        items.clear();
        for item in list {
            for table in &self.tables {
                items.extend_from_slice(&table.values[table.place(item)]);
            }
        }
    }

    /// Adds the rows of `items` to the places in `tables` that they were gathered from.
    #[inline(always)]
    fn scatter(&self, list: Range<usize>, mut items: &[f32], tables: &mut [Vec<f32>]) {
        for item in list {
            for (table, sums) in self.tables.iter().zip(&mut *tables) {
                add_scaled(&mut sums[table.place(item)], 1.0, items);
                items = &items[table.width..];
            }
        }
    }

    #[inline(always)]
    fn forward(&mut self) -> Vec<f32> {
        let (width, heads) = (self.width, self.heads);
        let mut sums = vec![0.0; self.probes.len()];
        let (mut weights, mut items) = (Vec::new(), Vec::new());
        let mut rows = self.probes.chunks(width).zip(sums.chunks_mut(width));
        for list in self.lists() {
            self.gather(list.clone(), &mut items);
            for (head, (probe, sum)) in (0..heads).zip(&mut rows) {
                let start = weights.len();
                for item in items.chunks(width) {
                    weights.push(self.scale * dot(probe, item));
                }
                softmax(&mut weights[start..]);
                for (i, item) in items.chunks(width).enumerate() {
                    let kept = self.kept[(list.start + i) * heads + head];
                    add_scaled(sum, kept * weights[start + i], item);
                }
            }
        }
        self.weights = weights;
        sums
    }

    /// From the gradient of the sums, those of the probes and of each table.
    #[inline(always)]
    fn backward(&self, of_sums: &[f32]) -> Vec<Vec<f32>> {
        let (width, heads) = (self.width, self.heads);
        let mut of_probes = vec![0.0; self.probes.len()];
        let mut of_tables = Vec::from_iter(self.tables.iter().map(|it| vec![0.0; it.values.len()]));
        let (mut items, mut of_items, mut of_weights) = (Vec::new(), Vec::new(), Vec::new());
        let inputs = self.probes.chunks(width).zip(of_sums.chunks(width));
        let mut rows = inputs.zip(of_probes.chunks_mut(width));
        for list in self.lists() {
            self.gather(list.clone(), &mut items);
            of_items.clear();
            of_items.resize(items.len(), 0.0);
            for (head, ((probe, of_sum), of_probe)) in (0..heads).zip(&mut rows) {
                let weights = &self.weights[list.start * heads + head * list.len()..][..list.len()];
                let kept = |i: usize| self.kept[(list.start + i) * heads + head];
                of_weights.clear();
                for (i, item) in items.chunks(width).enumerate() {
                    of_weights.push(kept(i) * dot(of_sum, item));
                }
                let mean = dot(weights, &of_weights);
                for (i, of_item) in of_items.chunks_mut(width).enumerate() {
                    let of_product = self.scale * weights[i] * (of_weights[i] - mean);
                    add_scaled(of_probe, of_product, &items[i * width..]);
                    add_scaled(of_item, of_product, probe);
                    add_scaled(of_item, kept(i) * weights[i], of_sum);
                }
            }
            self.scatter(list, &of_items, &mut of_tables);
        }
        [of_probes].into_iter().chain(of_tables).collect()
    }
}
