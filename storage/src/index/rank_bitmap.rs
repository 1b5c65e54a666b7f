//! A bitmap in which one read gives a member's rank.
//!
//! Each word covers 32 values. Its low half has a bit for each, and its high half counts the members
//! of all earlier words.

const VALUES_PER_WORD: u32 = 32;

/// The words of the set of `members`, which are under `bound` and may repeat.
pub(crate) fn build(members: impl Iterator<Item = u32>, bound: usize) -> Vec<u64> {
    // One byte for each value, since setting a bit would make each write wait for a read.
    let mut is_member = vec![false; bound];
    members.for_each(|value| is_member[value as usize] = true);
    let mut count = 0;
    let words = is_member.chunks(VALUES_PER_WORD as usize).map(|values| {
        let bits = (0..)
            .zip(values)
            .map(|(bit, is_set)| u32::from(*is_set) << bit);
        let bits = bits.fold(0, |all, bit| all | bit);
        let word = count << 32 | u64::from(bits);
        count += u64::from(bits.count_ones());
        word
    });
    words.collect()
}

/// The words up to the last of `members`, which ascend strictly.
pub(crate) fn from_sorted(members: &[u32]) -> Vec<u64> {
    let mut words = Vec::with_capacity(members.last().map_or(0, |last| word_of(*last) + 1));
    for (count, member) in (0u64..).zip(members) {
        words.resize(word_of(*member) + 1, count << 32);
        words[word_of(*member)] |= 1 << (member % VALUES_PER_WORD);
    }
    words
}

/// The members, ascending.
pub(crate) fn members(words: &[u64]) -> Vec<u32> {
    let mut members = Vec::new();
    for (number, word) in (0..).zip(words) {
        let mut bits = *word as u32;
        while bits != 0 {
            members.push(number * VALUES_PER_WORD + bits.trailing_zeros());
            bits &= bits - 1;
        }
    }
    members
}

/// The index of the word that covers `value`.
#[inline]
pub(crate) fn word_of(value: u32) -> usize {
    (value / VALUES_PER_WORD) as usize
}

/// Whether `value` is a member, given its word.
#[inline]
pub(crate) fn contains(word: u64, value: u32) -> bool {
    word >> (value % VALUES_PER_WORD) & 1 == 1
}

/// How many members are under `value`, given its word.
#[inline]
pub(crate) fn rank(word: u64, value: u32) -> u32 {
    let lower = word as u32 & ((1 << (value % VALUES_PER_WORD)) - 1);
    (word >> 32) as u32 + lower.count_ones()
}
