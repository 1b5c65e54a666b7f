//! Dropout masks, cut from a pool that is drawn once.

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tch::{Kind, Tensor};

/// A pool repeats after this many values. It is prime, so rows of a tensor do not repeat with it.
const PERIOD: usize = 262_139;

/// The pools of one training run. Drawing a fresh mask costs more than the product before it.
pub(super) struct DropoutMasks {
    seed: u64,
    pools: Mutex<Vec<MaskPool>>,
}

struct MaskPool {
    rate: f64,
    kind: Kind,
    /// Each is 0, or 1 / (1 - rate).
    factors: Tensor,
}

impl DropoutMasks {
    pub fn new(seed: u64) -> Self {
        let pools = Mutex::default();
        Self { seed, pools }
    }

    /// A mask for `x`, from a random place in the pool.
    pub fn mask(&self, x: &Tensor, rate: f64, random: &mut Xoshiro256PlusPlus) -> Tensor {
        let (kind, length) = (x.kind(), x.numel());
        let mut pools = self.pools.lock();
        let known = (pools.iter()).position(|pool| pool.rate == rate && pool.kind == kind);
        let index = known.unwrap_or_else(|| {
            let factors = self.draw(rate).to_kind(kind).to_device(x.device());
            pools.push(MaskPool {
                rate,
                kind,
                factors,
            });
            pools.len() - 1
        });
        let factors = &mut pools[index].factors;
        if factors.numel() < PERIOD + length {
            let periods = 1 + (length + length / 4).div_ceil(PERIOD);
            *factors = factors.narrow(0, 0, PERIOD as i64).repeat([periods as i64]);
        }
        let start = random.random_range(0..PERIOD as i64);
        factors.narrow(0, start, length as i64).view_as(x)
    }

    fn draw(&self, rate: f64) -> Tensor {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let kept = (1.0 - rate).recip() as f32;
        let factors = (0..PERIOD).map(|_| if random.random_bool(rate) { 0.0 } else { kept });
        Tensor::from_slice(&Vec::from_iter(factors))
    }
}
