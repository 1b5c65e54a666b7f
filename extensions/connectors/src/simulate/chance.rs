//! Seeded draws from the distributions that simulations need.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub(super) struct Chance(Xoshiro256PlusPlus);

impl Chance {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// Uniform from 0 up to, but without, `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    /// Uniform from 0 up to, but without, 1.
    pub fn unit(&mut self) -> f64 {
        self.0.random()
    }

    pub fn happens(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    pub fn exponential(&mut self, mean: f64) -> f64 {
        -mean * (1.0 - self.unit()).ln()
    }

    /// `spread` is the standard deviation of the logarithm.
    pub fn log_normal(&mut self, median: f64, spread: f64) -> f64 {
        let normal = self.exponential(2.0).sqrt() * (TAU * self.unit()).cos();
        median * (spread * normal).exp()
    }

    /// An index in a list of running totals, in proportion to what it adds.
    pub fn weighted(&mut self, totals: &[f64]) -> usize {
        let point = self.unit() * totals[totals.len() - 1];
        totals[..totals.len() - 1].partition_point(|total| *total <= point)
    }
}
