//! A set of nodes in which one read finds a node's place among the members.
//!
//! Each word stands for 32 nodes. Its low half marks the members, and its high half counts the
//! members of all earlier words.

const NODES_A_WORD: u32 = 32;

/// The words of the set of `members`, which are under `bound` and may repeat.
pub(super) fn build(members: impl Iterator<Item = u32>, bound: usize) -> Vec<u64> {
    // A byte a node, since setting bits would make each write wait for a read.
    let mut is_member = vec![false; bound];
    members.for_each(|node| is_member[node as usize] = true);
    let mut count = 0;
    let words = is_member.chunks(NODES_A_WORD as usize).map(|nodes| {
        let marks = (0..).zip(nodes).map(|(bit, is)| u32::from(*is) << bit);
        let marks = marks.fold(0, |all, mark| all | mark);
        let word = count << 32 | u64::from(marks);
        count += u64::from(marks.count_ones());
        word
    });
    words.collect()
}

/// The members, ascending.
pub(super) fn members(words: &[u64]) -> Vec<u32> {
    let mut members = Vec::new();
    for (number, word) in (0..).zip(words) {
        let mut marks = *word as u32;
        while marks != 0 {
            members.push(number * NODES_A_WORD + marks.trailing_zeros());
            marks &= marks - 1;
        }
    }
    members
}

/// Which word stands for `node`.
#[inline]
pub(super) fn word_of(node: u32) -> usize {
    (node / NODES_A_WORD) as usize
}

/// Whether `node` is a member, given its word.
#[inline]
pub(super) fn holds(word: u64, node: u32) -> bool {
    word >> (node % NODES_A_WORD) & 1 == 1
}

/// How many members are under `node`, given its word.
#[inline]
pub(super) fn rank(word: u64, node: u32) -> u32 {
    let lower = word as u32 & ((1 << (node % NODES_A_WORD)) - 1);
    (word >> 32) as u32 + lower.count_ones()
}
