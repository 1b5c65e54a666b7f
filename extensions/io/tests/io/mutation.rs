//! Random damage to the bytes of a file.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

#[rustfmt::skip]
const TOKENS: [&[u8]; 30] = [
    b"\"", b"\"\"", b",", b";", b"\t", b" ", b"\n", b"\r", b"#", b"%", b"\0", b"\xff", b"\xc3",
    b"\xef\xbb\xbf", b"[", b"]", b"{", b"}", b"\\", b":", b"-", b".", b"e9999999999",
    b"99999999999999999999", b"NaN", b"'=", b"src,dst,ts\n", b"\xe2\x88\x92", b"T", b"/",
];

/// The number of cases, which `TIDEGRAPH_FUZZ` multiplies.
pub fn cases(usual: usize) -> usize {
    usual * std::env::var("TIDEGRAPH_FUZZ").map_or(1, |factor| factor.parse().unwrap())
}

pub fn mutated(seed: &[u8], random: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..random.random_range(1..6) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes.len().min(start + random.random_range(0..20));
        let token = TOKENS.choose(random).unwrap().iter().copied();
        match random.random_range(0..8) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(start..end)),
            2 => bytes.extend_from_within(start..end),
            3 => drop(bytes.splice(start..end, token)),
            _ => drop(bytes.splice(start..start, token)),
        }
    }
    bytes
}
