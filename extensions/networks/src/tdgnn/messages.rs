//! What TDGNN reads from the graph about some messages.

use tch::Device;
use tidegraph_core::TimeRange;
use tidegraph_learning::label::Sample;
use tidegraph_learning::{Link, Result};
use tidegraph_storage::{Direction, Edge, NodeId, Snapshot};

use super::Tdgnn;
use crate::micro_batches::cut;
use crate::nn::{Workers, micro_batch_size};

/// Messages in the graph's order. Each attends to items: the sum over its company, then each member.
pub struct MicroBatch {
    pub samples: Vec<Sample>,
    pub inputs: Vec<f32>,
    /// For each item, the seconds since the last row of the author or the member; 0 without any.
    pub deltas: Vec<f64>,
    /// The place of each message's first item.
    pub starts: Vec<usize>,
}

/// `items` in pieces that suit `device`.
pub fn to_micro_batches<T>(items: &[T], device: Device) -> Vec<&[T]> {
    /// How many messages suit a core.
    const CACHE_BUDGET: usize = 256;
    cut(
        items,
        micro_batch_size(device, CACHE_BUDGET),
        Workers::count(device),
    )
    .collect()
}

impl Tdgnn {
    pub(super) fn assemble(&self, graph: &Snapshot, samples: &[Sample]) -> Result<MicroBatch> {
        let links = Vec::from_iter(samples.iter().map(|sample| sample.link));
        let inputs = self.label.read_rows(graph, (&links, None))?;
        Ok(self.assemble_with(graph, samples, inputs))
    }

    /// `inputs` has the features and the activity of each of `samples`.
    pub(super) fn assemble_with(
        &self,
        graph: &Snapshot,
        samples: &[Sample],
        inputs: Vec<f32>,
    ) -> MicroBatch {
        let mut micro_batch = MicroBatch {
            samples: Vec::with_capacity(samples.len()),
            inputs,
            deltas: Vec::new(),
            starts: Vec::new(),
        };
        let (task, mut newest) = (&self.label.task, Vec::new());
        for Sample { link, neighbors } in samples {
            let neighbors = match task.is_chat {
                true => neighbors[..neighbors.len().min(self.options.neighbors)].to_vec(),
                false => self.neighbors_of_receiver(graph, link, &mut newest),
            };
            let delta = |node| {
                let last = task.last_row_time(graph, node, TimeRange::before(link.ts));
                last.map_or(0.0, |last| (link.ts - last).seconds())
            };
            micro_batch.starts.push(micro_batch.deltas.len());
            let is_tied = link.tie() > 0;
            micro_batch
                .deltas
                .push(if is_tied { 0.0 } else { delta(link.src) });
            (micro_batch.deltas).extend(neighbors.iter().map(|(node, _)| delta(*node)));
            let link = *link;
            micro_batch.samples.push(Sample { link, neighbors });
        }
        micro_batch
    }

    /// An edge has no in-edges. Its company is its receiver and whoever last dealt with that.
    fn neighbors_of_receiver(
        &self,
        graph: &Snapshot,
        link: &Link,
        newest: &mut Vec<Edge>,
    ) -> Vec<(NodeId, f32)> {
        let max = self.options.neighbors;
        graph.recent(link.dst, Direction::Both, link.ts, max, newest);
        let others = newest.iter().map(|edge| edge.other_end(link.dst));
        let mut neighbors = Vec::new();
        for node in [link.dst].into_iter().chain(others) {
            if neighbors.len() < max && node != link.src && !neighbors.contains(&(node, 1.0)) {
                neighbors.push((node, 1.0));
            }
        }
        neighbors
    }
}
