//! Exactly uniform random choices, from a stream that never changes between releases.
//!
//! `rand`'s own ranges and shuffles allow a slight bias and may change with its version, so the
//! samples do not use them.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

/// The random stream of one sampler in one batch.
pub struct SamplerRng(Xoshiro256PlusPlus);

impl SamplerRng {
    /// The stream of the sampler of this name, in the batch of this number.
    pub fn new(seed: u64, batch: u64, sampler: &str) -> Self {
        let scramble = |state: u64| SplitMix64::seed_from_u64(state).next_u64();
        let words = sampler.bytes().map(u64::from).chain([batch]);
        let key = words.fold(seed, |key, word| scramble(key) ^ word);
        Self(Xoshiro256PlusPlus::seed_from_u64(scramble(key)))
    }

    /// An independent stream, which a tight loop can keep in registers.
    pub fn fork(&mut self) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(self.0.next_u64()))
    }

    /// A number under `bound`, which is not zero, by Lemire's method.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        loop {
            let product = u128::from(self.0.next_u64()) * u128::from(bound);
            let fraction = product as u64;
            if fraction >= bound || fraction >= bound.wrapping_neg() % bound {
                return (product >> 64) as u64;
            }
        }
    }

    /// One of `choices`, unless there is none.
    #[inline]
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| choices[self.below(choices.len() as u64) as usize])
    }

    /// `count` distinct numbers under `bound`, or all if there are fewer, by Floyd's method.
    pub fn distinct(&mut self, count: usize, bound: u64) -> Vec<u64> {
        /// Up to here, a search of the numbers drawn costs less than a hash set.
        const MAX_LINEAR_SEARCH: usize = 32;
        let (mut drawn, mut seen) = (Vec::with_capacity(count), foldhash::HashSet::default());
        for top in bound.saturating_sub(count as u64)..bound {
            let number = self.below(top + 1);
            let is_repeat = match count <= MAX_LINEAR_SEARCH {
                true => drawn.contains(&number),
                false => !seen.insert(number) && seen.insert(top),
            };
            drawn.push(if is_repeat { top } else { number });
        }
        drawn
    }

    /// Keeps `count` of `items`, or all if there are fewer, in random order.
    pub fn shuffle_and_keep<T>(&mut self, items: &mut Vec<T>, count: usize) {
        for index in 0..count.min(items.len()) {
            let other = index + self.below((items.len() - index) as u64) as usize;
            items.swap(index, other);
        }
        items.truncate(count);
    }
}
