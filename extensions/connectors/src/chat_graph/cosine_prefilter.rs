//! Rules out most pairs of vectors by an upper bound on their cosine.
//!
//! For unit vectors split into a prefix and a rest, the cosine is at most the dot product of the
//! prefixes plus the product of the norms of the rests. With the norm of the rest appended to the
//! prefix, that bound is one short dot product. No similar pair is ever ruled out.

/// The vectors that are compared with another at once.
pub(super) const LANES: usize = u64::BITS as usize;
/// More than the rounding error of a bound.
const TOLERANCE: f32 = 1e-3;
/// The share of a vector that its prefix takes, for each unit by which the threshold is under 1. That
/// rules out nearly all pairs whose cosine is under a half.
const PREFIX_SHARE: f64 = 3.7;

/// The dot product. Its sums are in a fixed order, so it is the same on every processor.
#[inline]
pub(crate) fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks(), right.as_chunks());
    let add = |sums: [f32; 16], (left, right): (&[f32; 16], &[f32; 16])| {
        std::array::from_fn(|lane| sums[lane] + left[lane] * right[lane])
    };
    let sums = left.iter().zip(right).fold([0.0; 16], add);
    let rest = left_rest
        .iter()
        .zip(right_rest)
        .map(|(left, right)| left * right);
    sums.into_iter().chain(rest).sum()
}

/// One component of [`LANES`] prefixes.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct TileRow([f32; LANES]);

/// The prefixes of a list of vectors, in tiles of [`LANES`].
pub(super) struct PrefixIndex {
    /// The numbers in a prefix, and so the rows in a tile. It is even.
    length: usize,
    threshold: f32,
    rows: Vec<TileRow>,
    count: usize,
}

impl PrefixIndex {
    pub fn new(width: usize, similarity: f64) -> Self {
        let taken = (width as f64 * PREFIX_SHARE * (1.0 - similarity)) as usize;
        Self {
            length: (taken.max(8).min(width) + 1) & !1,
            threshold: similarity as f32 - TOLERANCE,
            rows: Vec::new(),
            count: 0,
        }
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.count = 0;
    }

    /// The prefix of `vector` after normalization, followed by the norm of the rest.
    pub fn of(&self, vector: &[f32], squared_norm: f32) -> impl Iterator<Item = f32> {
        let ((prefix, rest), scale) = (
            vector.split_at(self.length - 1),
            squared_norm.sqrt().recip(),
        );
        let numbers = prefix.iter().copied().chain([dot(rest, rest).sqrt()]);
        numbers.map(move |number| number * scale)
    }

    pub fn push(&mut self, prefix: &[f32]) {
        let (tile, lane) = (self.count / LANES, self.count % LANES);
        self.rows
            .resize((tile + 1) * self.length, TileRow([0.0; LANES]));
        for (row, number) in self.rows[tile * self.length..].iter_mut().zip(prefix) {
            row.0[lane] = *number;
        }
        self.count += 1;
    }

    /// A bit for each vector of a tile, which is set if it may be similar to that of `prefix`.
    #[allow(unsafe_code)]
    pub fn candidates(&self, tile: usize, prefix: &[f32]) -> u64 {
        let rows = &self.rows[tile * self.length..][..self.length];
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx512f,avx512bw")]
            fn avx512(rows: &[TileRow], prefix: &[f32], threshold: f32) -> u64 {
                bounds_above::<2>(rows, prefix, threshold, f32::mul_add)
            }
            #[target_feature(enable = "avx2,fma")]
            fn avx2(rows: &[TileRow], prefix: &[f32], threshold: f32) -> u64 {
                bounds_above::<1>(rows, prefix, threshold, f32::mul_add)
            }
            if is_x86_feature_detected!("avx512bw") {
                // SAFETY: the processor has the feature, which implies the other.
                return unsafe { avx512(rows, prefix, self.threshold) };
            }
            if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                // SAFETY: the processor has both features.
                return unsafe { avx2(rows, prefix, self.threshold) };
            }
        }
        bounds_above::<1>(rows, prefix, self.threshold, |left, right, sum| {
            left * right + sum
        })
    }
}

/// The rows are summed in `CHAINS` that do not wait for each other, as far as registers allow.
#[inline(always)]
fn bounds_above<const CHAINS: usize>(
    rows: &[TileRow],
    prefix: &[f32],
    threshold: f32,
    mul_add: impl Fn(f32, f32, f32) -> f32,
) -> u64 {
    let mut sums = [[0.0; LANES]; CHAINS];
    for (rows, numbers) in rows
        .as_chunks::<CHAINS>()
        .0
        .iter()
        .zip(prefix.as_chunks::<CHAINS>().0)
    {
        for chain in 0..CHAINS {
            for (sum, other) in sums[chain].iter_mut().zip(&rows[chain].0) {
                *sum = mul_add(numbers[chain], *other, *sum);
            }
        }
    }
    let mut mask = 0;
    for lane in 0..LANES {
        let bound = sums[1..]
            .iter()
            .fold(sums[0][lane], |bound, chain| bound + chain[lane]);
        mask |= u64::from(bound > threshold) << lane;
    }
    mask
}
