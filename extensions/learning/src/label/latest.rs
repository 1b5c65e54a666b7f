//! Finds the latest row of a node that is a sample.

use foldhash::{HashMap, HashSet};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{NodeId, Snapshot};

use super::edge_list::EdgeList;
use super::task::LabelTask;
use crate::error::Result;
use crate::link::Link;

/// Finds latest samples, and reads no time or row twice.
struct LatestSampleFinder<'a> {
    task: &'a LabelTask,
    graph: &'a Snapshot,
    /// The times whose samples are in `found`.
    read: HashSet<Timestamp>,
    /// The last sample of a node at a time.
    found: HashMap<(NodeId, Timestamp), Link>,
    /// For a node and the time of one of its rows, the time since which it has had no sample.
    no_sample_since: HashMap<(NodeId, Timestamp), Timestamp>,
}

impl LatestSampleFinder<'_> {
    /// The last sample of `node` in `range`.
    fn last(&mut self, node: NodeId, range: TimeRange) -> Result<Option<Link>> {
        let (mut rest, mut passed) = (range, Vec::new());
        let sample = loop {
            let lists = self.task.own_edges().timelines(self.graph, node);
            let Some(ts) = lists.filter_map(|list| list.last(rest)).max() else {
                break None;
            };
            if self.read.insert(ts) {
                for sample in self.task.links(self.graph, TimeRange::at(ts))? {
                    let owners = match self.task.own_edges() {
                        EdgeList::Received => &[sample.dst][..],
                        EdgeList::Both => &[sample.src, sample.dst],
                        _ => &[sample.src],
                    };
                    (self.found).extend(owners.iter().map(|node| ((*node, ts), sample)));
                }
            }
            if let Some(sample) = self.found.get(&(node, ts)) {
                break Some(*sample);
            }
            rest.end = *self.no_sample_since.get(&(node, ts)).unwrap_or(&ts);
            passed.push((node, ts));
        };
        (self.no_sample_since).extend(passed.into_iter().map(|row| (row, rest.end)));
        Ok(sample)
    }
}

impl LabelTask {
    /// For each node and range, the last of the node's messages there, or of the edges that `FOR EACH` counts.
    pub fn latest_rows(
        &self,
        graph: &Snapshot,
        nodes: impl Iterator<Item = (NodeId, TimeRange)>,
    ) -> Result<Vec<Option<Link>>> {
        let mut finder = LatestSampleFinder {
            task: self,
            graph,
            read: HashSet::default(),
            found: HashMap::default(),
            no_sample_since: HashMap::default(),
        };
        nodes
            .map(|(node, range)| finder.last(node, range))
            .collect()
    }

    /// The row of each of `samples` or, for a node at a time, its last row strictly before.
    pub fn rows_of(&self, graph: &Snapshot, samples: &[Link]) -> Result<Vec<Option<Link>>> {
        let each = samples.iter();
        match self.is_of_edges() {
            true => Ok(each.copied().map(Some).collect()),
            false => self.latest_rows(graph, each.map(|it| (it.src, TimeRange::before(it.ts)))),
        }
    }
}
