//! Which links a model is asked about.

use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_sampling::{SampleKind, SamplerOptions, Sampling, Strategy};
use tidegraph_storage::{BatchRange, NodeId, Snapshot};

/// The links of one batch, as columns. The batch's own edges come first, in the graph's order.
#[derive(Debug, Clone, Default)]
pub struct Links {
    /// The senders.
    pub src: Vec<NodeId>,
    /// The receivers.
    pub dst: Vec<NodeId>,
    /// The times.
    pub ts: Vec<Timestamp>,
    /// Places in [`LinkSource::kinds`].
    pub kind: Vec<u8>,
    /// The position in the range of the edge that each was made from, or
    /// [`NO_ANCHOR`](tidegraph_sampling::NO_ANCHOR).
    pub anchor: Vec<u64>,
}

/// The edges of a range with the negatives to set them against, in batches.
pub trait LinkSource: Send + Sync {
    /// The name and the label of each kind of link. The first is that of the edges themselves.
    fn kinds(&self) -> Vec<(String, bool)>;

    /// The edges of each batch.
    fn batches(&self) -> &[BatchRange];

    /// The links of one batch: the same in any order and on any thread.
    fn links(&self, batch: usize) -> Links;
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
    ) -> tidegraph_sampling::Result<Self> {
        options.with_edges = true;
        if options.without.contains(&SampleKind::Edge) {
            let reason = "a batch always holds its edges";
            return Err(tidegraph_core::OptionError::invalid("without", reason).into());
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

    fn links(&self, batch: usize) -> Links {
        let indices = SampleKind::ALL.map(|kind| self.kinds.partition_point(|it| *it < kind) as u8);
        let samples = self.sampling.sample(batch);
        Links {
            kind: Vec::from_iter(samples.kind.iter().map(|kind| indices[*kind as usize])),
            src: samples.src,
            dst: samples.dst,
            ts: samples.ts,
            anchor: samples.anchor,
        }
    }
}
