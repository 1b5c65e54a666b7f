//! Finds the colons of a JSON object that lie outside its strings and nested values.
//!
//! As in the first stage of simdjson, 64 bytes at a time become bit masks of their quotes, colons
//! and brackets.

use wide::u8x16;

const BLOCK_BYTES: usize = 64;
type Block = [u8; BLOCK_BYTES];

/// Replaces `colons` with the offsets of the outer colons in `inside`, which is an object without
/// its braces. Gives `None` unless its quotes and brackets close.
#[allow(unsafe_code)]
pub fn find(inside: &[u8], colons: &mut Vec<u32>) -> Option<()> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") {
        // SAFETY: the processor has both features, and every one that has AVX2 has POPCNT.
        return unsafe { find_with_avx2(inside, colons) };
    }
    find_with(inside, colons, |block, byte, ignored| {
        let parts = block.as_chunks::<16>().0.iter().rev();
        parts.fold(0, |mask, part| {
            let equal = (u8x16::from(*part) | u8x16::splat(ignored)).simd_eq(u8x16::splat(byte));
            mask << 16 | u64::from(equal.to_bitmask())
        })
    })
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,popcnt")]
fn find_with_avx2(inside: &[u8], colons: &mut Vec<u32>) -> Option<()> {
    use std::arch::x86_64::*;
    find_with(inside, colons, |block, byte, ignored| {
        let halves: [__m256i; 2] = wide::bytemuck::cast(*block);
        let mask = |half| {
            let half = _mm256_or_si256(half, _mm256_set1_epi8(ignored as i8));
            let equal = _mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8));
            u64::from(_mm256_movemask_epi8(equal) as u32)
        };
        mask(halves[0]) | mask(halves[1]) << 32
    })
}

/// `mask` gives a bit for each byte of a block that equals a byte, once the ignored bits are set.
#[inline(always)]
fn find_with(
    inside: &[u8],
    colons: &mut Vec<u32>,
    mask: impl Fn(&Block, u8, u8) -> u64,
) -> Option<()> {
    /// With this bit set, square brackets are braces.
    const BRACE_BIT: u8 = 0x20;
    let (blocks, rest) = inside.as_chunks::<BLOCK_BYTES>();
    let mut last = [b' '; BLOCK_BYTES];
    last[..rest.len()].copy_from_slice(rest);
    let mut state = ScanState::default();
    colons.clear();
    for number in 0..=blocks.len() {
        let block = blocks.get(number).unwrap_or(&last);
        let in_string = state.in_string(mask(block, b'"', 0), mask(block, b'\\', 0));
        let opening = mask(block, b'{', BRACE_BIT) & !in_string;
        let nested = state.nested(opening, mask(block, b'}', BRACE_BIT) & !in_string)?;
        let outer = mask(block, b':', 0) & !in_string & !nested;
        push_offsets(colons, (number * BLOCK_BYTES) as u32, outer);
    }
    (state.depth == 0 && state.in_string == 0).then_some(())
}

/// Writes the offsets of `bits` four at a time, since a branch on each would be mispredicted.
#[inline(always)]
fn push_offsets(offsets: &mut Vec<u32>, start: u32, mut bits: u64) {
    let end = offsets.len() + bits.count_ones() as usize;
    loop {
        offsets.extend_from_slice(&[(); 4].map(|()| {
            let offset = start + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
            offset
        }));
        if bits == 0 {
            return offsets.truncate(end);
        }
    }
}

/// What one block hands on to the next.
#[derive(Default)]
struct ScanState {
    /// All ones inside a string, and otherwise zero.
    in_string: u64,
    /// One if the next byte follows a backslash that escapes it.
    is_escaped: u64,
    /// The brackets that are open inside the outer object.
    depth: u32,
}

impl ScanState {
    /// A bit for each byte of a string.
    #[inline(always)]
    fn in_string(&mut self, quotes: u64, mut backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.is_escaped);
        backslashes &= !escaped;
        while backslashes != 0 {
            let bit = backslashes & backslashes.wrapping_neg();
            escaped |= bit << 1;
            backslashes &= !(bit | bit << 1);
            self.is_escaped = bit >> 63;
        }
        let in_string = prefix_xor(quotes & !escaped) ^ self.in_string;
        self.in_string = (in_string as i64 >> 63) as u64;
        in_string
    }

    /// A bit for each byte of a nested value, unless a bracket closes the outer object.
    #[inline(always)]
    fn nested(&mut self, opening: u64, closing: u64) -> Option<u64> {
        // An empty array or object, of which rows have many, changes nothing.
        let empty = opening & closing >> 1;
        let mut brackets = (opening | closing) & !(empty | empty << 1);
        let mut nested = if self.depth > 0 { u64::MAX } else { 0 };
        while brackets != 0 {
            let (bit, was_nested) = (brackets & brackets.wrapping_neg(), self.depth > 0);
            brackets ^= bit;
            let change = if opening & bit != 0 { 1 } else { -1 };
            self.depth = self.depth.checked_add_signed(change)?;
            if was_nested != (self.depth > 0) {
                nested ^= bit.wrapping_neg();
            }
        }
        Some(nested)
    }
}

/// Sets each bit to the parity of the bits up to it.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    let shifts = [1, 2, 4, 8, 16, 32].iter();
    shifts.fold(bits, |bits, shift| bits ^ bits << shift)
}
