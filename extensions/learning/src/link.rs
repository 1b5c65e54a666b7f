//! The links that models score, and the examples that they train on.

use tidegraph_core::{Span, Timestamp};
use tidegraph_sampling::Samples;
use tidegraph_storage::{EdgeId, NodeId, Snapshot};

/// A possible edge. For a label model, it is a sample's node and one neighbour of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Link {
    /// The sender.
    pub src: NodeId,
    /// The receiver.
    pub dst: NodeId,
    /// The time of the edge.
    pub ts: Timestamp,
    /// The row that a label model classifies. A sample that is a node at a time has none.
    pub row: Option<SampleRow>,
}

/// The row of the graph that a label model classifies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SampleRow {
    /// The row's edge.
    pub edge: EdgeId,
    /// How many rows of the same node and time arrived before it.
    pub tie: u32,
}

impl Link {
    /// A possible edge.
    pub fn new(src: NodeId, dst: NodeId, ts: Timestamp) -> Self {
        let row = None;
        Self { src, dst, ts, row }
    }

    pub(crate) fn of_sample(samples: &Samples, row: usize) -> Self {
        Self::new(samples.src[row], samples.dst[row], samples.ts[row])
    }

    /// How many rows of its sender and time it sees. One that is not stored sees none.
    pub fn tie(&self) -> u32 {
        self.row.map_or(0, |row| row.tie)
    }

    /// The row to classify. It panics for a link that has none.
    pub fn sample_row(&self) -> SampleRow {
        self.row.expect("the sample is a row")
    }
}

/// A score at `ts` that forecasts `lead` ahead reads only the edges strictly before this time.
///
/// Stored times are floored, so a time step that overlaps the lead is left out whole.
pub(crate) fn cutoff(graph: &Snapshot, ts: Timestamp, lead: Option<Span>) -> Timestamp {
    lead.map_or(ts, |lead| graph.schema().stored_time(ts - lead))
}

/// An example's label, and its weight in the loss.
#[derive(Debug, Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Target {
    /// 1 for a positive and 0 for a negative, or else a scaled number or the index of a class.
    pub label: f32,
    /// The factors on its cross-entropy at the main head and at the ranking head.
    pub weights: [f32; 2],
}

/// A link to train on.
#[derive(Debug, Clone, Copy)]
pub struct Example {
    /// The input.
    pub link: Link,
    /// The label and its weight.
    pub target: Target,
}

/// The examples that were drawn for one batch of edges.
#[derive(Debug, Clone)]
pub struct ExampleBatch {
    /// The time of the batch's first edge. None of its examples is earlier.
    pub since: Timestamp,
    /// The examples, in any order.
    pub examples: Vec<Example>,
    /// Empty unless the kind of model [trains on them](crate::architecture::ModelKind::ranks_lists).
    pub lists: Vec<RankingList>,
}

impl ExampleBatch {
    /// How many links it has, in examples and in lists.
    pub fn links(&self) -> usize {
        self.examples.len() + self.lists.iter().map(|it| it.examples.len()).sum::<usize>()
    }
}

/// An edge, and links with its sender and time that are no edges.
#[derive(Debug, Clone, Default)]
pub struct RankingList {
    /// The edge comes first. The weights are those of the main head's cross-entropy.
    pub examples: Vec<Example>,
    /// For each example, minus the logarithm of the chance that its receiver is drawn as a negative.
    /// With these added to the logits, a softmax over the list estimates one over all receivers.
    pub offsets: Vec<f32>,
    /// The factor on its loss.
    pub weight: f32,
}
