//! An earliest-arriving path between two nodes.

use hashbrown::HashMap;
use serde::Deserialize;
use tidegraph_core::Timestamp;
use tidegraph_storage::{Edge, NodeId, Side};

use crate::algorithm::{Algorithm, Batches, one_batch};
use crate::error::Result;
use crate::graph::Window;

#[derive(Deserialize)]
pub struct Path {
    from: String,
    to: String,
}

/// The last edge of a path, and the index of the step before it.
#[derive(Clone, Copy)]
struct Step {
    edge: Edge,
    previous: Option<usize>,
    hops: u32,
}

impl Algorithm for Path {
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let (from, to) = (
            window.graph.node(Side::Src, &self.from),
            window.graph.node(Side::Dst, &self.to),
        );
        let edges = match from.zip(to).filter(|(from, to)| from != to) {
            Some((from, to)) => earliest_path(window, from, to)?,
            None => Vec::new(),
        };
        one_batch(window.edge_rows(edges)?)
    }

    fn memory(&self) -> (usize, usize) {
        (0, 4 * size_of::<Step>())
    }

    fn gives_edges(&self) -> bool {
        true
    }
}

/// Reads the edges in order of time until one arrives. Of those paths, it has the fewest edges.
fn earliest_path(window: &Window, from: NodeId, to: NodeId) -> Result<Vec<Edge>> {
    // For each node that is reached, the last step of its shortest path so far.
    let (mut best, mut steps) = (HashMap::<NodeId, usize>::new(), Vec::<Step>::new());
    let (mut arrivals, mut now) = (Vec::<Step>::new(), Timestamp::MIN);
    for edge in window.graph.edges(window.range).map(Some).chain([None]) {
        // A path cannot continue at the time of its arrival, so equal times take effect together.
        if edge.is_none_or(|edge| edge.ts != now) {
            window.monitor.check()?;
            arrivals.sort_by_key(|step| (step.edge.dst, step.hops, window.sort_key(step.edge.src)));
            arrivals.dedup_by_key(|step| step.edge.dst);
            for step in arrivals.drain(..) {
                best.insert(step.edge.dst, steps.len());
                steps.push(step);
            }
        }
        let Some(edge) = edge.filter(|_| !best.contains_key(&to)) else {
            break;
        };
        now = edge.ts;
        let previous = best.get(&edge.src).copied();
        if (previous.is_some() || edge.src == from) && edge.dst != from {
            let hops = previous.map_or(1, |it| steps[it].hops + 1);
            if best
                .get(&edge.dst)
                .is_none_or(|known| hops < steps[*known].hops)
            {
                arrivals.push(Step {
                    edge,
                    previous,
                    hops,
                });
            }
        }
    }
    let backwards = std::iter::successors(best.get(&to).copied(), |step| steps[*step].previous);
    let mut edges = Vec::from_iter(backwards.map(|step| steps[step].edge));
    edges.reverse();
    Ok(edges)
}
