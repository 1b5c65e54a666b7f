//! Sources of the links that a model scores.

use tidegraph_core::TimeRange;
use tidegraph_sampling::{SampleKind, SamplerOptions, Samples, Sampling, Strategy};
use tidegraph_storage::{BatchRange, Edge, Snapshot};

use super::arrays::SampleArrays;
use crate::error::{Error, Result};
use crate::link::Link;

/// The links of one batch. The batch's own edges come first, in the graph's order.
#[derive(Debug, Clone, Default)]
pub struct LinkBatch {
    /// The links.
    pub links: Vec<Link>,
    /// For each link, an index into [`LinkSource::kinds`].
    pub kind: Vec<u8>,
    /// For each link, the position in the range of the edge that it was made from, or
    /// [`NO_ANCHOR`](tidegraph_sampling::NO_ANCHOR).
    pub anchor: Vec<u64>,
    /// Whether the edges of one sender and time share the negatives of the first of them.
    pub shares_negatives: bool,
}

impl LinkBatch {
    /// The links of `samples`. `kinds` has the index to use for each [`SampleKind`].
    pub(crate) fn new(samples: &Samples, kinds: &[u8; SampleKind::ALL.len()]) -> Self {
        Self {
            links: Vec::from_iter((0..samples.len()).map(|row| Link::of_sample(samples, row))),
            kind: Vec::from_iter(samples.kind.iter().map(|kind| kinds[*kind as usize])),
            anchor: samples.anchor.clone(),
            shares_negatives: false,
        }
    }

    pub(crate) fn push(&mut self, link: Link, kind: u8, anchor: u64) {
        self.links.push(link);
        self.kind.push(kind);
        self.anchor.push(anchor);
    }
}

/// The edges of a range and their negatives, in batches.
pub trait LinkSource: Send + Sync {
    /// The name and the label of each kind of link. With negatives, the edges are the first kind.
    fn kinds(&self) -> Vec<(String, bool)>;

    /// The edges of each batch.
    fn batches(&self) -> &[BatchRange];

    /// The links of one batch. They are the same in any order of calls and on any thread.
    fn links(&self, batch: usize) -> LinkBatch;

    /// The edges that the links of a batch start with, if its range of times does not tell them.
    fn batch_edges(&self, _batch: usize) -> Option<Vec<Edge>> {
        None
    }

    /// If the links are samples of a label, their activity and up to `neighbors` in-edges each.
    fn sample_arrays(&self, _batch: usize, _neighbors: usize) -> Result<Option<SampleArrays>> {
        Ok(None)
    }
}

/// The samples of `SAMPLE NEGATIVE`, with their edges.
pub struct TrainingLinks {
    sampling: Sampling,
    kinds: Vec<SampleKind>,
}

impl TrainingLinks {
    /// The samples that `strategy` draws for the edges of `range`.
    pub fn new(
        graph: &Snapshot,
        range: TimeRange,
        strategy: &Strategy,
        mut options: SamplerOptions,
    ) -> Result<Self> {
        options.with_edges = true;
        if options.without.contains(&SampleKind::Edge) {
            return Err(Error::option("without", "a batch always holds its edges"));
        }
        Ok(Self {
            sampling: Sampling::new(graph, range, strategy, &options)?,
            kinds: strategy.kinds(&options),
        })
    }
}

impl LinkSource for TrainingLinks {
    fn kinds(&self) -> Vec<(String, bool)> {
        let describe = |kind: &SampleKind| (kind.to_string(), kind.label());
        self.kinds.iter().map(describe).collect()
    }

    fn batches(&self) -> &[BatchRange] {
        self.sampling.batches()
    }

    fn links(&self, batch: usize) -> LinkBatch {
        let indices = SampleKind::ALL.map(|kind| self.kinds.partition_point(|it| *it < kind) as u8);
        LinkBatch::new(&self.sampling.sample(batch), &indices)
    }
}
