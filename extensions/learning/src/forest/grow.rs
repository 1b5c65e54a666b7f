//! Grows one tree, level by level, from histograms of gradients.

use std::ops::Range;

use rayon::prelude::*;

use super::bins::BINS;

/// Sums over rows: the gradient, the second derivative, the count, and padding for one SIMD add.
pub type Sums = [f32; 4];
type Histogram = [Sums; BINS];
/// So many columns are counted in one pass over the rows, so that their additions overlap.
const LANES: usize = 4;

/// A complete binary tree. The children of node i are 2i + 1 and 2i + 2.
pub struct BinnedTree {
    /// For each inner node, a column and the last bin that goes to the left.
    pub splits: Vec<Option<(usize, u8)>>,
    pub gains: Vec<f32>,
    /// The Newton step at each node. Below a node that does not split, all have its value.
    pub values: Vec<f32>,
}

/// The rows of a node, as places in the list of sampled rows.
#[derive(Clone)]
struct OpenNode {
    index: usize,
    rows: Range<usize>,
    sums: Sums,
    /// The place of its parent in the level above.
    parent: usize,
}

#[derive(Clone, Copy, Default)]
struct Split {
    gain: f32,
    bin: u8,
    left: Sums,
}

#[derive(Clone, Copy)]
pub struct TreeGrower {
    pub depth: usize,
    pub min_rows: f32,
    /// The L2 penalty on a leaf's value.
    pub penalty: f32,
}

/// No Newton step is larger than this. One from few rows or a flat loss could be far too large.
const MAX_STEP: f32 = 2.0;

#[inline(always)]
fn add(sums: &mut Sums, other: &Sums) {
    *sums = std::array::from_fn(|lane| sums[lane] + other[lane]);
}

#[inline(always)]
fn difference(sums: &Sums, other: &Sums) -> Sums {
    std::array::from_fn(|lane| sums[lane] - other[lane])
}

impl TreeGrower {
    fn step(&self, [gradient, curvature, ..]: Sums) -> f32 {
        (-gradient / (curvature.max(0.0) + self.penalty)).clamp(-MAX_STEP, MAX_STEP)
    }

    /// Twice the loss that a leaf's step saves.
    #[inline]
    fn saving(&self, sums: Sums) -> f32 {
        let step = self.step(sums);
        -step * (2.0 * sums[0] + step * (sums[1].max(0.0) + self.penalty))
    }

    fn best_split(&self, histogram: &Histogram, total: Sums) -> Split {
        let (mut best, mut left, whole) = (Split::default(), Sums::default(), self.saving(total));
        for (bin, sums) in (0..).zip(&histogram[..BINS - 1]).filter(|it| it.1[2] > 0.0) {
            add(&mut left, sums);
            let right = difference(&total, &left);
            if left[2] >= self.min_rows && right[2] >= self.min_rows {
                let gain = self.saving(left) + self.saving(right) - whole;
                if gain > best.gain {
                    best = Split { gain, bin, left };
                }
            }
        }
        best
    }

    /// The histograms of some columns for each node of `level`. Of two siblings, which are neighbours,
    /// only the smaller is counted, and the other is the rest of their parent.
    fn histograms(
        columns: [&[u8]; LANES],
        (rows, gradients): (&[u32], &[Sums]),
        level: &[OpenNode],
        parents: &[[Histogram; LANES]],
    ) -> Vec<[Histogram; LANES]> {
        let columns = columns.map(|column| &column[..columns[0].len()]);
        let mut histograms = vec![[[Sums::default(); BINS]; LANES]; level.len()];
        for (nodes, histograms) in level.chunks(2).zip(histograms.chunks_mut(2)) {
            let smaller =
                usize::from(nodes.len() == 2 && nodes[1].rows.len() < nodes[0].rows.len());
            let (own, histogram) = (nodes[smaller].rows.clone(), &mut histograms[smaller]);
            for (row, sums) in rows[own.clone()].iter().zip(&gradients[own]) {
                for (histogram, column) in histogram.iter_mut().zip(columns) {
                    add(&mut histogram[column[*row as usize] as usize % BINS], sums);
                }
            }
            if nodes.len() == 2 {
                let (parent, counted) = (&parents[nodes[0].parent], &histograms[smaller]);
                histograms[1 - smaller] = std::array::from_fn(|lane| {
                    std::array::from_fn(|bin| difference(&parent[lane][bin], &counted[lane][bin]))
                });
            }
        }
        histograms
    }

    /// The tree for `sample`, which may split on the `chosen` ones of `columns`.
    pub fn grow(
        &self,
        columns: &[Vec<u8>],
        chosen: &[usize],
        (mut rows, mut gradients): (Vec<u32>, Vec<Sums>),
    ) -> BinnedTree {
        let (inner, mut sums) = ((1 << self.depth) - 1, Sums::default());
        gradients.iter().for_each(|row| add(&mut sums, row));
        let mut tree = BinnedTree {
            splits: vec![None; inner],
            gains: vec![0.0; inner],
            values: vec![self.step(sums); 2 * inner + 1],
        };
        let mut level = vec![OpenNode {
            index: 0,
            rows: 0..rows.len(),
            sums,
            parent: 0,
        }];
        let mut histograms = vec![Vec::new(); chosen.len().div_ceil(LANES)];
        for depth in 1..=self.depth {
            let search = |(group, histograms): (&[usize], &mut Vec<[Histogram; LANES]>)| {
                let lanes = std::array::from_fn(|lane| &columns[group[lane % group.len()]][..]);
                *histograms = Self::histograms(lanes, (&rows, &gradients), &level, histograms);
                Vec::from_iter((0..group.len()).map(|lane| {
                    let nodes = histograms.iter().zip(&level);
                    Vec::from_iter(nodes.map(|(all, node)| self.best_split(&all[lane], node.sums)))
                }))
            };
            let groups = chosen.par_chunks(LANES).zip(&mut histograms);
            let splits: Vec<_> = groups.flat_map_iter(search).collect();
            let mut next = Vec::new();
            for (parent, node) in level.iter().enumerate() {
                let candidates = chosen.iter().zip(&splits).map(|it| (*it.0, it.1[parent]));
                let best = candidates.max_by(|left, right| left.1.gain.total_cmp(&right.1.gain));
                let Some((column, split)) = best.filter(|it| it.1.gain > 0.0) else {
                    continue;
                };
                tree.splits[node.index] = Some((column, split.bin));
                tree.gains[node.index] = split.gain;
                let Range { start, end } = node.rows;
                let middle = start + split.left[2] as usize;
                if depth < self.depth {
                    let own = (&mut rows[start..end], &mut gradients[start..end]);
                    partition(own, middle - start, |row| {
                        columns[column][row as usize] <= split.bin
                    });
                }
                let sides = [
                    (start..middle, split.left),
                    (middle..end, difference(&node.sums, &split.left)),
                ];
                for (index, (rows, sums)) in (2 * node.index + 1..).zip(sides) {
                    tree.values[index] = self.step(sums);
                    next.push(OpenNode {
                        index,
                        rows,
                        sums,
                        parent,
                    });
                }
            }
            level = next;
        }
        for node in (0..inner).filter(|node| tree.splits[*node].is_none()) {
            let value = tree.values[node];
            tree.values[2 * node + 1..][..2].fill(value);
        }
        tree
    }
}

/// Moves the `count` rows that go left to the front, and keeps the order on each side.
fn partition(
    (rows, gradients): (&mut [u32], &mut [Sums]),
    count: usize,
    goes_left: impl Fn(u32) -> bool,
) {
    let (old_rows, old_gradients, mut next) = (rows.to_vec(), gradients.to_vec(), [count, 0]);
    for (row, sums) in old_rows.into_iter().zip(old_gradients) {
        let place = &mut next[usize::from(goes_left(row))];
        (rows[*place], gradients[*place]) = (row, sums);
        *place += 1;
    }
}

impl BinnedTree {
    /// Adds `rate` times the tree's value to one `output` in each row of `outputs`, which are the rows
    /// of `columns`.
    pub fn add_to(&self, columns: &[Vec<u8>], rate: f32, (outputs, output): (&mut [f32], usize)) {
        const CHUNK_SIZE: usize = 4096;
        let split = |split: &Option<(usize, u8)>| {
            let (column, bin) = split.unwrap_or((0, u8::MAX));
            (&columns[column][..], bin)
        };
        let splits = Vec::from_iter(self.splits.iter().map(split));
        let width = outputs.len() / columns[0].len();
        let chunks = outputs.par_chunks_mut(CHUNK_SIZE * width).enumerate();
        chunks.for_each(|(chunk, outputs)| {
            let mut nodes = vec![0_u16; outputs.len() / width];
            for _ in 0..(splits.len() + 1).ilog2() {
                for (row, node) in (chunk * CHUNK_SIZE..).zip(&mut nodes) {
                    let (column, bin) = splits[*node as usize];
                    *node = 2 * *node + 1 + u16::from(column[row] > bin);
                }
            }
            for (row, node) in outputs.chunks_mut(width).zip(nodes) {
                row[output] += rate * self.values[node as usize];
            }
        });
    }
}
