//! The samples of one batch, as columns.

use tidegraph_core::Timestamp;
use tidegraph_storage::{BatchRange, Edge, NodeId};

use crate::SampleKind;

/// The anchor of a sample that belongs to its batch and to no one edge.
pub const NO_ANCHOR: u64 = u64::MAX;
/// The time that marks a sample without a valid choice, until it is left out.
pub(crate) const NO_TIME: Timestamp = Timestamp::MIN;

/// The samples of one batch: sampler by sampler, and within a sampler by anchor.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Samples {
    /// The edges that they were made from.
    pub batch: BatchRange,
    /// The senders.
    pub src: Vec<NodeId>,
    /// The receivers.
    pub dst: Vec<NodeId>,
    /// The times.
    pub ts: Vec<Timestamp>,
    /// The kinds, which also give the labels.
    pub kind: Vec<SampleKind>,
    /// The position in the range of the edge that each was made from, or [`NO_ANCHOR`].
    pub anchor: Vec<u64>,
    /// How many samples are missing because they had no valid choice.
    pub left_out: u64,
}

/// One row of [`Samples`], without its kind.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub src: NodeId,
    pub dst: NodeId,
    pub ts: Timestamp,
    pub anchor: u64,
}

impl Sample {
    #[inline]
    pub fn of(&Edge { src, dst, ts, .. }: &Edge, anchor: u64) -> Self {
        Self {
            src,
            dst,
            ts,
            anchor,
        }
    }
}

impl Samples {
    /// The number of samples.
    pub fn len(&self) -> usize {
        self.kind.len()
    }

    /// Whether there is no sample.
    pub fn is_empty(&self) -> bool {
        self.kind.is_empty()
    }

    /// How many are of `kind`.
    pub fn count(&self, kind: SampleKind) -> usize {
        // Sums that fit in a byte are vectorized.
        let count = |kinds: &[SampleKind]| kinds.iter().map(|it| u8::from(*it == kind)).sum::<u8>();
        self.kind.chunks(128).map(count).map(usize::from).sum()
    }

    pub(crate) fn reset(&mut self, batch: BatchRange) {
        self.batch = batch;
        self.truncate(0);
        self.left_out = 0;
    }

    /// Iterates over `samples` once for each column, which makes four loops without a branch.
    #[inline]
    pub(crate) fn extend(
        &mut self,
        kind: SampleKind,
        samples: impl Iterator<Item = Sample> + Clone,
    ) {
        self.repeat(kind, samples, 1);
    }

    /// Appends each of `samples` so many `times`, for a sampler to change in place.
    #[inline]
    pub(crate) fn repeat(
        &mut self,
        kind: SampleKind,
        samples: impl Iterator<Item = Sample> + Clone,
        times: usize,
    ) {
        repeat_each(&mut self.src, samples.clone().map(|each| each.src), times);
        repeat_each(&mut self.dst, samples.clone().map(|each| each.dst), times);
        repeat_each(&mut self.ts, samples.clone().map(|each| each.ts), times);
        repeat_each(&mut self.anchor, samples.map(|each| each.anchor), times);
        self.kind.resize(self.src.len(), kind);
    }

    /// Removes and counts the rows from `start` on whose time is [`NO_TIME`].
    pub(crate) fn leave_out(&mut self, start: usize) {
        let len = self.len();
        self.retain(start, |samples, row| samples.ts[row] != NO_TIME);
        self.left_out += (len - self.len()) as u64;
    }

    /// Keeps the samples of one in `stride` edges, and as many of those that belong to no edge.
    /// The `seed` decides which.
    pub(crate) fn keep_every(&mut self, stride: u64, seed: u64) {
        let phase = seed % stride;
        self.retain(0, |samples, row| match samples.anchor[row] {
            NO_ANCHOR => row as u64 % stride == phase,
            anchor => (anchor - samples.batch.offset) % stride == phase,
        });
        self.left_out /= stride;
    }

    #[inline]
    fn retain(&mut self, start: usize, is_kept: impl Fn(&Self, usize) -> bool) {
        let mut end = start;
        for row in start..self.len() {
            (self.src[end], self.dst[end]) = (self.src[row], self.dst[row]);
            (self.ts[end], self.anchor[end]) = (self.ts[row], self.anchor[row]);
            self.kind[end] = self.kind[row];
            end += usize::from(is_kept(self, row));
        }
        self.truncate(end);
    }

    fn truncate(&mut self, len: usize) {
        self.src.truncate(len);
        self.dst.truncate(len);
        self.ts.truncate(len);
        self.kind.truncate(len);
        self.anchor.truncate(len);
    }
}

#[inline]
fn repeat_each<T: Copy>(column: &mut Vec<T>, values: impl Iterator<Item = T>, times: usize) {
    /// Writing this many and truncating takes a few wide stores, where a loop would be slow.
    const STORE_WIDTH: usize = 8;
    match times {
        1 => column.extend(values),
        ..=STORE_WIDTH => values.for_each(|value| {
            let end = column.len() + times;
            column.extend_from_slice(&[value; STORE_WIDTH]);
            column.truncate(end);
        }),
        _ => values.for_each(|value| column.resize(column.len() + times, value)),
    }
}
