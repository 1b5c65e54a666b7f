//! The samples of one batch, as columns.

use tidegraph_storage::{Batch, NodeId, TimeRange, Timestamp};

use crate::SampleKind;

/// The anchor of a sample that belongs to its batch and to no one edge.
pub const NO_ANCHOR: u64 = u64::MAX;

/// The samples of one batch: sampler by sampler, and within a sampler by anchor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Samples {
    /// The edges that they were made from.
    pub batch: Batch,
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

/// One row of [`Samples`], but for its kind.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub src: NodeId,
    pub dst: NodeId,
    pub ts: Timestamp,
    pub anchor: u64,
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

    pub(crate) fn reset(&mut self, batch: Batch) {
        self.batch = batch;
        self.src.clear();
        self.dst.clear();
        self.ts.clear();
        self.kind.clear();
        self.anchor.clear();
        self.left_out = 0;
    }

    /// Walks `samples` once for each column, which makes four loops without a branch.
    #[inline]
    pub(crate) fn extend(
        &mut self,
        kind: SampleKind,
        samples: impl Iterator<Item = Sample> + Clone,
    ) {
        self.src.extend(samples.clone().map(|sample| sample.src));
        self.dst.extend(samples.clone().map(|sample| sample.dst));
        self.ts.extend(samples.clone().map(|sample| sample.ts));
        self.anchor.extend(samples.map(|sample| sample.anchor));
        self.kind.resize(self.src.len(), kind);
    }
}

impl Default for Samples {
    fn default() -> Self {
        Self {
            batch: Batch {
                number: 0,
                range: TimeRange::before(Timestamp::MIN),
                offset: 0,
                len: 0,
            },
            src: Vec::new(),
            dst: Vec::new(),
            ts: Vec::new(),
            kind: Vec::new(),
            anchor: Vec::new(),
            left_out: 0,
        }
    }
}
