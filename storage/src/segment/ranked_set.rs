//! A set of integers with constant-time membership and rank.

use std::ops::Range;

use crate::index::rank_bitmap::{contains, from_sorted, rank, word_of};

pub(crate) struct RankedSet {
    members: Vec<u32>,
    /// A [rank bitmap](crate::index::rank_bitmap) that ends with a word after the last member.
    words: Vec<u64>,
}

impl RankedSet {
    /// `members` ascend strictly.
    pub fn new(members: Vec<u32>) -> Self {
        let mut words = from_sorted(&members);
        words.push((members.len() as u64) << 32);
        Self { members, words }
    }

    /// The last word stands for all later values. A branch for them would often be mispredicted, as
    /// callers ask for real positions and for `NO_POSITION` in no order.
    #[inline]
    fn word(&self, value: u32) -> u64 {
        self.words[word_of(value).min(self.words.len() - 1)]
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn members(&self) -> &[u32] {
        &self.members
    }

    #[inline]
    pub fn contains(&self, value: u32) -> bool {
        contains(self.word(value), value)
    }

    /// How many members are under `value`.
    #[inline]
    pub fn rank(&self, value: u32) -> u32 {
        rank(self.word(value), value)
    }

    /// The index of `value` among the members.
    #[inline]
    pub fn index_of(&self, value: u32) -> Option<usize> {
        let word = self.word(value);
        contains(word, value).then(|| rank(word, value) as usize)
    }

    /// The members inside `range`.
    #[inline]
    pub fn within(&self, range: Range<u32>) -> &[u32] {
        &self.members[self.rank(range.start) as usize..self.rank(range.end) as usize]
    }
}
