//! Inputs as small integers, column by column, so that a split is found from a histogram.

use rayon::prelude::*;

/// The bins of a column. The last is for missing values, which every split sends to the right.
pub const BINS: usize = 64;
/// How many bins go to the ends of a column, each half as large as the one before it.
const TAIL_BINS: i32 = 8;

/// The upper limits of a column's bins, which ascend. The unused ones are infinite.
#[derive(Clone)]
pub struct Limits(pub [f32; BINS]);

impl Limits {
    /// Bins of about equal size. There are none if `values` are all the same.
    pub fn fit(values: impl Iterator<Item = f32>) -> Option<Self> {
        let (mut known, missing): (Vec<f32>, Vec<f32>) = values.partition(|it| it.is_finite());
        known.sort_unstable_by(f32::total_cmp);
        let last = *known.last()?;
        let mut ends = Vec::from_iter(known.chunk_by(|a, b| a == b).scan(0, |end, equal| {
            *end += equal.len();
            Some(*end)
        }));
        if ends.len() == 1 && missing.is_empty() {
            return None;
        }
        if ends.len() >= BINS - 1 {
            ends = choose_ends(&ends);
        }
        let mut limits = [f32::INFINITY; BINS];
        for (limit, end) in limits.iter_mut().zip(ends) {
            let (below, above) = (known[end - 1], known.get(end).copied().unwrap_or(last));
            *limit = match below.midpoint(above) {
                // Nothing that is known lies past the last bin, however large it is.
                _ if end == known.len() => f32::MAX,
                middle if middle < above => middle,
                _ => below,
            };
        }
        Some(Self(limits))
    }

    /// How many limits lie below `value`, by a binary search without branches.
    #[inline(always)]
    fn bin(&self, value: f32) -> u8 {
        let mut bin = 0;
        for step in (0..BINS.ilog2()).rev().map(|power| 1 << power) {
            let is_left = value <= self.0[(bin + step - 1) % BINS];
            bin = std::hint::select_unpredictable(is_left, bin, bin + step);
        }
        bin as u8
    }
}

/// Chooses among `ends`, which count the values up to each different one.
fn choose_ends(ends: &[usize]) -> Vec<usize> {
    let (total, even) = (ends[ends.len() - 1], BINS - 2 - TAIL_BINS as usize);
    let at_least = |count: usize| ends[ends.partition_point(|end| *end < count.min(total))];
    let (mut chosen, mut end) = (Vec::new(), 0);
    for left in (1..=even).rev() {
        end = at_least(end + (total - end).div_ceil(left));
        chosen.push(end);
    }
    let in_tail = |halvings| at_least(total - (total >> (even.ilog2() as i32 + halvings)));
    chosen.extend((1..=TAIL_BINS).map(in_tail));
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}

/// The bins of a few rows, column after column.
pub fn bin_rows(limits: &[(usize, Limits)], rows: &[f32], width: usize) -> Vec<u8> {
    let mut bins = Vec::with_capacity(limits.len() * rows.len() / width);
    for (input, limits) in limits {
        bins.extend(rows.chunks_exact(width).map(|row| limits.bin(row[*input])));
    }
    bins
}

/// Joins the results of [`bin_rows`] into whole columns.
pub fn join_columns(chunks: &[Vec<u8>], columns: usize) -> Vec<Vec<u8>> {
    let column = |index: usize| {
        let parts =
            (chunks.iter()).map(|it| &it[index * it.len() / columns..][..it.len() / columns]);
        Vec::from_iter(parts).concat()
    };
    (0..columns).into_par_iter().map(column).collect()
}
