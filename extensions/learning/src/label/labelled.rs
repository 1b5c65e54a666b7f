//! Samples with their labels, and the ways to thin them out and to batch them.

use std::ops::Range;

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::link::Link;

/// Samples whose label is known, in time order.
#[derive(Clone, Default)]
pub struct LabelledSamples {
    pub samples: Vec<Link>,
    /// 0 or 1, a number, or an index into `classes`.
    pub labels: Vec<f64>,
    /// The model's classes, and then any others that occur.
    pub classes: Vec<String>,
}

impl LabelledSamples {
    /// The labels of a boolean target.
    pub fn flags(&self) -> Vec<bool> {
        self.labels.iter().map(|label| *label == 1.0).collect()
    }

    pub fn positives(&self) -> usize {
        self.labels.iter().filter(|label| **label == 1.0).count()
    }

    pub fn negatives(&self) -> usize {
        self.labels.len() - self.positives()
    }

    /// How many negatives are kept at `ratio` for each positive. A ratio of 0 keeps all.
    pub fn kept_negatives(&self, ratio: f64) -> usize {
        match ratio {
            0.0 => self.negatives(),
            _ => ((self.positives() as f64 * ratio).round() as usize).clamp(1, self.negatives()),
        }
    }

    /// Which samples are kept: every positive, and this many random `negatives`.
    pub fn undersample_mask(&self, negatives: usize, seed: u64) -> Vec<bool> {
        let mut kept = self.flags();
        let candidates = Vec::from_iter((0..kept.len()).filter(|index| !kept[*index]));
        // The first weights and the order of batches come from the start of the same stream.
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        random.long_jump();
        for index in candidates.sample(&mut random, negatives) {
            kept[*index] = true;
        }
        kept
    }

    /// Those at the indices that `keep` accepts.
    pub fn filtered(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let kept = (0..self.labels.len()).filter(|index| keep(*index));
        let (samples, labels) = kept.map(|at| (self.samples[at], self.labels[at])).unzip();
        Self {
            samples,
            labels,
            classes: self.classes.clone(),
        }
    }

    /// The indices of each batch of `size` samples. A batch of rows is extended to the end of its
    /// last timestamp.
    pub fn batches(&self, size: usize) -> Vec<Range<usize>> {
        let (mut batches, mut start) = (Vec::new(), 0);
        while let Some(rest) = Some(&self.samples[start..]).filter(|rest| !rest.is_empty()) {
            let (size, last) = (size.min(rest.len()), rest[size.min(rest.len()) - 1]);
            let tied = |_| rest.partition_point(|sample| sample.ts <= last.ts);
            let end = start + last.row.map_or(size, tied);
            batches.push(std::mem::replace(&mut start, end)..end);
        }
        batches
    }
}
