//! Earliest-arrival reachability along time-respecting paths.
//!
//! A breadth-first search over the adjacency index runs first. If it would read a large share of
//! the range's edges, one sequential scan of the range replaces it.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch, TimestampMicrosecondArray};
use serde::Deserialize;
use tidegraph_core::{Cancelled, Monitor, TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, Edge, NodeId, Side, Snapshot};

use crate::algorithm::{Algorithm, Batches, one_batch};
use crate::graph::{Window, rows};

/// The search gives up after reading this fraction of the range, as a scan is then faster.
const SCAN_TO_SEARCH_RATIO: u64 = 128;

#[derive(Deserialize)]
pub struct Reachable {
    node: String,
    hops: Option<u64>,
    #[serde(default)]
    side: Side,
}

impl Algorithm for Reachable {
    fn run(&mut self, window: &Window) -> crate::Result<Batches> {
        let reached = window.arrivals(self.side, &self.node, self.hops)?;
        one_batch(arrival_rows(&window.graph, &reached)?)
    }

    fn memory(&self) -> (usize, usize) {
        (0, 8)
    }
}

impl Window {
    /// What [`reachable`] gives for the node with this id, earliest first, then by hops and id.
    pub fn arrivals(
        &self,
        side: Side,
        id: &str,
        hops: Option<u64>,
    ) -> Result<Vec<Reached>, Cancelled> {
        let Some(start) = self.graph.node(side, id).filter(|_| !self.range.is_empty()) else {
            return Ok(Vec::new());
        };
        let max_hops = hops
            .and_then(|hops| hops.try_into().ok())
            .unwrap_or(u32::MAX);
        let mut reached = reachable(&self.graph, start, self.range, max_hops, &self.monitor)?;
        let rank = |one: &Reached| (one.ts, one.hops);
        reached.sort_unstable_by_key(rank);
        for tied in reached.chunk_by_mut(|left, right| rank(left) == rank(right)) {
            tied.sort_by_cached_key(|one| self.sort_key(one.node));
        }
        Ok(reached)
    }
}

/// Rows of `node`, `ts` and `hops`.
pub fn arrival_rows(graph: &Snapshot, reached: &[Reached]) -> crate::Result<RecordBatch> {
    let nodes = Vec::from_iter(reached.iter().map(|one| one.node));
    let times = TimestampMicrosecondArray::from_iter_values(reached.iter().map(|one| one.ts.0));
    let hops = Int64Array::from_iter_values(reached.iter().map(|one| one.hops.into()));
    rows([
        ("node", graph.names(&nodes)),
        ("ts", Arc::new(times)),
        ("hops", Arc::new(hops)),
    ])
}

/// The earliest arrival at a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reached {
    /// The node.
    pub node: NodeId,
    /// The time of the last edge of the path.
    pub ts: Timestamp,
    /// The fewest edges in a path that arrives then.
    pub hops: u32,
}

/// The nodes, other than `start`, at the end of a path from it: at most `max_hops` edges inside
/// `range`, each strictly later than the one before. They come in no particular order.
pub fn reachable(
    graph: &Snapshot,
    start: NodeId,
    range: TimeRange,
    max_hops: u32,
    monitor: &Monitor,
) -> Result<Vec<Reached>, Cancelled> {
    let searched = search_index(graph, start, range, max_hops, monitor)?;
    searched.map_or_else(|| scan_edges(graph, start, range, max_hops, monitor), Ok)
}

/// Round h finds the earliest arrivals within h hops. When a node's arrival moves earlier, only its
/// edges up to the old arrival are new, so no edge is read twice. Gives `None` if it gave up.
fn search_index(
    graph: &Snapshot,
    start: NodeId,
    range: TimeRange,
    max_hops: u32,
    monitor: &Monitor,
) -> Result<Option<Vec<Reached>>, Cancelled> {
    let mut budget = graph.count(range) / SCAN_TO_SEARCH_RATIO;
    let mut reached: Vec<Reached> = Vec::new();
    // For each node, its index in `reached` plus one. Zeroed pages cost nothing until touched.
    let mut indexes = vec![0u32; graph.node_bound() as usize];
    // Senders, each with the time range of the edges that are yet to be followed.
    let mut frontier = vec![(start, range)];
    // The indexes that this round has improved, each with the end of its edges to follow.
    let mut improved: Vec<(usize, Timestamp)> = Vec::new();
    for hops in 1..=max_hops {
        for (sender, times) in frontier.drain(..) {
            monitor.check()?;
            let sent = graph.timeline(AdjacencyKey::Sent(sender));
            let Some(left) = budget.checked_sub(sent.count(times)) else {
                return Ok(None);
            };
            budget = left;
            let onward = sent.edges(times).filter(|edge| edge.dst != start);
            onward.for_each(|Edge { dst: node, ts, .. }| {
                let Some(index) = (indexes[node.index()] as usize).checked_sub(1) else {
                    improved.push((reached.len(), range.end));
                    reached.push(Reached { node, ts, hops });
                    indexes[node.index()] = reached.len() as u32;
                    return;
                };
                let known = &mut reached[index];
                if ts < known.ts {
                    if known.hops < hops {
                        improved.push((index, known.ts.next()));
                    }
                    *known = Reached { node, ts, hops };
                }
            });
        }
        frontier.extend(improved.drain(..).map(|(index, end)| {
            let Reached { node, ts, .. } = reached[index];
            (node, TimeRange::new(ts.next(), end))
        }));
        if frontier.is_empty() {
            break;
        }
        // Adjacency lists are stored in this order.
        frontier.sort_unstable_by_key(|(node, _)| *node);
    }
    Ok(Some(reached))
}

/// Reads the edges in time order, and tracks how many more hops a path may take from each node.
fn scan_edges(
    graph: &Snapshot,
    start: NodeId,
    range: TimeRange,
    max_hops: u32,
    monitor: &Monitor,
) -> Result<Vec<Reached>, Cancelled> {
    // For each node, its remaining hops plus one, or zero if it is not reached.
    let mut remaining = vec![0u32; graph.node_bound() as usize];
    let full = max_hops.saturating_add(1);
    remaining[start.index()] = full;
    let mut reached = Vec::new();
    // A path cannot continue at the time of its arrival, so equal times take effect together.
    let mut apply = |arrivals: &mut Vec<Reached>, remaining: &mut [u32]| {
        arrivals.sort_unstable_by_key(|arrival| arrival.hops);
        for arrival in arrivals.drain(..) {
            let known = &mut remaining[arrival.node.index()];
            reached.extend((*known == 0).then_some(arrival));
            *known = (*known).max(full - arrival.hops);
        }
    };
    let (mut edges, mut arrivals, mut now) = (Vec::new(), Vec::new(), Timestamp::MIN);
    for chunk in graph.chunks(range) {
        monitor.check()?;
        edges.extend(chunk.edges());
        for Edge { ts, src, dst, .. } in edges.drain(..) {
            if ts != now && !arrivals.is_empty() {
                apply(&mut arrivals, &mut remaining);
            }
            now = ts;
            let left = remaining[src.index()].saturating_sub(1);
            if left > remaining[dst.index()] {
                let (node, hops) = (dst, full - left);
                arrivals.push(Reached { node, ts, hops });
            }
        }
    }
    apply(&mut arrivals, &mut remaining);
    Ok(reached)
}
