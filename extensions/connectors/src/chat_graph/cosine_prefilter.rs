//! Rules out most pairs of vectors from their first few numbers.
//!
//! For unit vectors cut into a head and a rest, the cosine is at most the product of the heads plus
//! the product of the lengths of the rests. With the rest's length as a head's last number, that
//! bound is one short dot product. No similar pair is ever ruled out.

/// The vectors that are compared with another at once.
pub(super) const LANES: usize = u64::BITS as usize;
/// More than the rounding of a bound.
const SLACK: f32 = 1e-3;
/// The share of a vector that its head takes, for each unit by which the threshold is under 1. That
/// rules out nearly all pairs whose cosine is under a half.
const HEAD_SHARE: f64 = 3.7;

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

/// The same number of each of [`LANES`] heads.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct TileRow([f32; LANES]);

/// The heads of a list of vectors, in tiles of [`LANES`].
pub(super) struct PrefixIndex {
    /// The numbers in a head, and so the rows in a tile. It is even.
    length: usize,
    least: f32,
    rows: Vec<TileRow>,
    count: usize,
}

impl PrefixIndex {
    pub fn new(width: usize, similarity: f64) -> Self {
        let taken = (width as f64 * HEAD_SHARE * (1.0 - similarity)) as usize;
        Self {
            length: (taken.max(8).min(width) + 1) & !1,
            least: similarity as f32 - SLACK,
            rows: Vec::new(),
            count: 0,
        }
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.count = 0;
    }

    /// The head of `vector`, whose length is the root of `square`.
    pub fn of(&self, vector: &[f32], square: f32) -> impl Iterator<Item = f32> {
        let ((head, rest), scale) = (vector.split_at(self.length - 1), square.sqrt().recip());
        let numbers = head.iter().copied().chain([dot(rest, rest).sqrt()]);
        numbers.map(move |number| number * scale)
    }

    pub fn push(&mut self, head: &[f32]) {
        let (tile, lane) = (self.count / LANES, self.count % LANES);
        self.rows
            .resize((tile + 1) * self.length, TileRow([0.0; LANES]));
        for (row, number) in self.rows[tile * self.length..].iter_mut().zip(head) {
            row.0[lane] = *number;
        }
        self.count += 1;
    }

    /// A bit for each vector of a tile, which is set if it may be similar to that of `head`.
    #[allow(unsafe_code)]
    pub fn candidates(&self, tile: usize, head: &[f32]) -> u64 {
        let rows = &self.rows[tile * self.length..][..self.length];
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx512f,avx512bw")]
            fn widest(rows: &[TileRow], head: &[f32], least: f32) -> u64 {
                above::<2>(rows, head, least, f32::mul_add)
            }
            #[target_feature(enable = "avx2,fma")]
            fn wide(rows: &[TileRow], head: &[f32], least: f32) -> u64 {
                above::<1>(rows, head, least, f32::mul_add)
            }
            if is_x86_feature_detected!("avx512bw") {
                // SAFETY: the processor has the feature, which implies the other.
                return unsafe { widest(rows, head, self.least) };
            }
            if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                // SAFETY: the processor has both features.
                return unsafe { wide(rows, head, self.least) };
            }
        }
        above::<1>(rows, head, self.least, |left, right, sum| {
            left * right + sum
        })
    }
}

/// The rows are summed in `CHAINS` that do not wait for each other, as far as registers allow.
#[inline(always)]
fn above<const CHAINS: usize>(
    rows: &[TileRow],
    head: &[f32],
    least: f32,
    mul_add: impl Fn(f32, f32, f32) -> f32,
) -> u64 {
    let mut sums = [[0.0; LANES]; CHAINS];
    for (rows, numbers) in rows
        .as_chunks::<CHAINS>()
        .0
        .iter()
        .zip(head.as_chunks::<CHAINS>().0)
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
        mask |= u64::from(bound > least) << lane;
    }
    mask
}
