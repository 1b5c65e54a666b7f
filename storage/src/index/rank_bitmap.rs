//! A bitmap of nodes in which one read gives a member's rank.
//!
//! Each word covers 32 nodes. Its low half has a bit for each, and its high half counts the members
//! of all earlier words.

const NODES_PER_WORD: u32 = 32;

/// The words of the set of `members`, which are under `bound` and may repeat.
pub(super) fn build(members: impl Iterator<Item = u32>, bound: usize) -> Vec<u64> {
    // One byte for each node, since setting a bit would make each write wait for a read.
    let mut is_member = vec![false; bound];
    members.for_each(|node| is_member[node as usize] = true);
    let mut count = 0;
    let words = is_member.chunks(NODES_PER_WORD as usize).map(|nodes| {
        let bits = (0..)
            .zip(nodes)
            .map(|(bit, is_set)| u32::from(*is_set) << bit);
        let bits = bits.fold(0, |all, bit| all | bit);
        let word = count << 32 | u64::from(bits);
        count += u64::from(bits.count_ones());
        word
    });
    words.collect()
}

/// The members, ascending.
pub(super) fn members(words: &[u64]) -> Vec<u32> {
    let mut members = Vec::new();
    for (number, word) in (0..).zip(words) {
        let mut bits = *word as u32;
        while bits != 0 {
            members.push(number * NODES_PER_WORD + bits.trailing_zeros());
            bits &= bits - 1;
        }
    }
    members
}

/// The index of the word that covers `node`.
#[inline]
pub(super) fn word_of(node: u32) -> usize {
    (node / NODES_PER_WORD) as usize
}

/// Whether `node` is a member, given its word.
#[inline]
pub(super) fn contains(word: u64, node: u32) -> bool {
    word >> (node % NODES_PER_WORD) & 1 == 1
}

/// How many members are under `node`, given its word.
#[inline]
pub(super) fn rank(word: u64, node: u32) -> u32 {
    let lower = word as u32 & ((1 << (node % NODES_PER_WORD)) - 1);
    (word >> 32) as u32 + lower.count_ones()
}
