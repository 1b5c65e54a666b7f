//! A set of integers with constant-time membership and rank.

use std::ops::Range;

use crate::index::rank_bitmap::{contains, from_sorted, rank, word_of};

#[derive(Default)]
pub(crate) struct RankedSet {
    members: Vec<u32>,
    /// A [rank bitmap](crate::index::rank_bitmap) that ends with the last member.
    words: Vec<u64>,
}

impl RankedSet {
    /// `members` ascend strictly.
    pub fn new(members: Vec<u32>) -> Self {
        let words = from_sorted(&members);
        Self { members, words }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn members(&self) -> &[u32] {
        &self.members
    }

    #[inline]
    pub fn contains(&self, value: u32) -> bool {
        (self.words.get(word_of(value))).is_some_and(|word| contains(*word, value))
    }

    /// How many members are under `value`.
    #[inline]
    pub fn rank(&self, value: u32) -> u32 {
        let word = self.words.get(word_of(value));
        word.map_or(self.members.len() as u32, |word| rank(*word, value))
    }

    /// The index of `value` among the members.
    #[inline]
    pub fn index_of(&self, value: u32) -> Option<usize> {
        let word = *self.words.get(word_of(value))?;
        contains(word, value).then(|| rank(word, value) as usize)
    }

    /// The members inside `range`.
    #[inline]
    pub fn within(&self, range: Range<u32>) -> &[u32] {
        &self.members[self.rank(range.start) as usize..self.rank(range.end) as usize]
    }
}
