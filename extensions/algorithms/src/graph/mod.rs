//! The graph of one time range, in the forms that algorithms work on.

mod adjacency;
mod edge_list;
mod lists;
mod triangles;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use rayon::prelude::*;
use tidegraph_core::{Monitor, TimeRange};
use tidegraph_storage::{Edge, IdType, NodeId, Snapshot};

use crate::error::Result;
pub use adjacency::{Adjacency, Orientation};
pub use edge_list::{EdgeList, Weight};
pub use lists::Lists;
pub use triangles::{for_each_triangle, is_forward};

/// The edges of a snapshot in one time range.
#[derive(Clone)]
pub struct Window {
    /// The whole graph.
    pub graph: Snapshot,
    /// The times of the edges.
    pub range: TimeRange,
    /// Cancels the algorithm.
    pub monitor: Monitor,
    /// False where the caller reports the progress over many windows.
    pub(crate) reports_progress: bool,
}

/// An external id in the order of its type, and then its side.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SortKey<'a>(Option<i64>, &'a str, u8);

impl Window {
    /// A window whose algorithm reports its progress to `monitor`.
    pub fn new(graph: Snapshot, range: TimeRange, monitor: Monitor) -> Self {
        Self {
            graph,
            range,
            monitor,
            reports_progress: true,
        }
    }

    /// Reports progress, and fails if the algorithm is cancelled.
    pub(crate) fn progress(&self, task: &str, done: usize, total: Option<usize>) -> Result<()> {
        if self.reports_progress {
            (self.monitor).progress(task, done as u64, total.map(|it| it as u64));
        }
        Ok(self.monitor.check()?)
    }

    /// Breaks ties between nodes. Internal ids would make a result depend on the order of inserts.
    pub(crate) fn sort_key(&self, node: NodeId) -> SortKey<'_> {
        let name = self.graph.name(node);
        let is_number = self.graph.schema().ids == Some(IdType::BigInt);
        SortKey(
            is_number.then(|| name.parse().ok()).flatten(),
            name,
            self.graph.side(node) as u8,
        )
    }

    /// The indexes of `nodes` in the order of their external ids.
    pub(crate) fn order_by_id(&self, nodes: &[NodeId]) -> Vec<u32> {
        let keys = nodes.iter().map(|node| self.sort_key(*node));
        let mut keyed = Vec::from_iter(keys.zip(0_u32..));
        keyed.par_sort_unstable();
        keyed.into_iter().map(|(_, index)| index).collect()
    }

    /// Rows of `node`, of `side` in a bipartite graph, and of `columns`.
    pub(crate) fn node_rows<const N: usize>(
        &self,
        nodes: &[NodeId],
        columns: [(&str, ArrayRef); N],
    ) -> Result<RecordBatch> {
        let side = self.graph.schema().bipartite.then(|| {
            let sides = nodes.iter().map(|node| self.graph.side(*node).name());
            (
                "side",
                Arc::new(StringArray::from_iter_values(sides)) as ArrayRef,
            )
        });
        let first = [("node", self.graph.names(nodes))];
        rows(first.into_iter().chain(side).chain(columns))
    }

    /// Rows with the columns of the graph.
    pub fn edge_rows(&self, edges: Vec<Edge>) -> Result<RecordBatch> {
        let ends = [|it: &Edge| it.src, |it: &Edge| it.dst];
        let ends = ends.map(|end| self.graph.names(&Vec::from_iter(edges.iter().map(end))));
        let (mut columns, edges) = (ends.to_vec(), self.graph.columns(edges));
        columns.push(Arc::new(edges.ts()));
        for property in 0..self.graph.schema().properties.len() {
            columns.push(edges.property(property)?);
        }
        Ok(RecordBatch::try_new(
            self.graph.schema().arrow_schema(),
            columns,
        )?)
    }
}

/// A batch of columns that hold no NULL.
pub fn rows<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Result<RecordBatch> {
    let columns = columns
        .into_iter()
        .map(|(name, values)| (name, values, false));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}
