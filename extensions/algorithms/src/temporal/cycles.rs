//! The simple cycles that go forward in time, streamed in the order of their first edges.
//!
//! For each first edge, a search backwards from its sender finds how late, and in how few hops, each
//! node can still lead there. A depth-first search forwards then enters only nodes that can.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, RecordBatch, TimestampMicrosecondArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;
use hashbrown::HashMap;
use rayon::prelude::*;
use serde::Deserialize;
use tidegraph_core::Span;

use crate::algorithm::{Algorithm, Batches};
use crate::error::{Result, bad_option};
use crate::graph::{EdgeList, Lists, Window, rows};

/// A task starts cycles from this many edges, and pauses when it holds `MAX_BUFFERED` cycles.
const FIRST_EDGES_PER_TASK: usize = 128;
const MAX_BUFFERED: usize = 2048;
const TASKS_PER_THREAD: usize = 8;

#[derive(Deserialize)]
pub struct Cycles {
    within: Option<Span>,
    hops: Option<usize>,
}

impl Algorithm for Cycles {
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let max_hops = self.hops.unwrap_or(6);
        if max_hops < 2 {
            return Err(bad_option("hops", "a cycle has at least 2 edges"));
        }
        let edges = EdgeList::with_times(window)?;
        let lists = |end: usize| {
            let arcs = edges.ends.iter().zip(&edges.times);
            Lists::new(
                edges.nodes.len(),
                arcs.map(move |(ends, time)| (ends[end], (*time, ends[1 - end]))),
            )
        };
        let (outgoing, incoming) = rayon::join(|| lists(0), || lists(1));
        let within = self.within.unwrap_or(Span::DAY * 20).0;
        let graph = CycleSearch {
            edges,
            outgoing,
            incoming,
            within,
            max_hops,
            window: window.clone(),
        };
        let none = graph.rows(CycleBuffer::default());
        let (mut tasks, mut started) = (VecDeque::new(), 0);
        let batches =
            std::iter::from_fn(move || graph.next_batch(&mut tasks, &mut started).transpose());
        Ok(Box::new(std::iter::once(none).chain(batches)))
    }

    fn memory(&self) -> (usize, usize) {
        (48, 32)
    }
}

/// A time and the node at the other end.
type Neighbor = (i64, u32);

struct CycleSearch {
    edges: EdgeList,
    outgoing: Lists<Neighbor>,
    incoming: Lists<Neighbor>,
    within: i64,
    max_hops: usize,
    window: Window,
}

/// Cycles, one after another.
#[derive(Default)]
struct CycleBuffer {
    lengths: Vec<usize>,
    /// Each node of a cycle, with the time of the edge that leaves it.
    departures: Vec<Neighbor>,
}

impl CycleSearch {
    fn next_batch(
        &self,
        tasks: &mut VecDeque<Task>,
        started: &mut usize,
    ) -> Result<Option<RecordBatch>> {
        let total = self.edges.ends.len();
        loop {
            while let Some(first) = tasks.front_mut() {
                if !first.found.lengths.is_empty() {
                    return self.rows(std::mem::take(&mut first.found)).map(Some);
                }
                if tasks
                    .pop_front_if(|it| it.first_edges.is_empty() && it.path.is_empty())
                    .is_none()
                {
                    break;
                }
            }
            // The first tasks are few, so that a LIMIT waits for little.
            let wanted = (*started / FIRST_EDGES_PER_TASK)
                .clamp(1, TASKS_PER_THREAD * rayon::current_num_threads());
            while tasks.len() < wanted && *started < total {
                let first_edges = *started..total.min(*started + FIRST_EDGES_PER_TASK);
                *started = first_edges.end;
                tasks.push_back(Task {
                    first_edges,
                    ..Task::default()
                });
            }
            let Some(first) = tasks.front() else {
                return Ok(None);
            };
            (self.window).progress("cycles", first.first_edges.start, Some(total))?;
            tasks
                .par_iter_mut()
                .try_for_each(|task| task.resume(self))?;
        }
    }

    fn rows(&self, found: CycleBuffer) -> Result<RecordBatch> {
        let offsets = OffsetBuffer::from_lengths(found.lengths);
        let list = |values: ArrayRef| -> ArrayRef {
            let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
            Arc::new(ListArray::new(field, offsets.clone(), values, None))
        };
        let nodes = found
            .departures
            .iter()
            .map(|(_, node)| self.edges.nodes[*node as usize]);
        let nodes = self.window.graph.names(&Vec::from_iter(nodes));
        let times =
            TimestampMicrosecondArray::from_iter_values(found.departures.iter().map(|it| it.0));
        rows([("nodes", list(nodes)), ("times", list(Arc::new(times)))])
    }
}

/// The positions in `lists.items` of the neighbours of `node` after `after`, up to `last`.
fn between(lists: &Lists<Neighbor>, node: u32, after: i64, last: i64) -> Range<usize> {
    let position = |time| lists.range(node).start + lists[node].partition_point(|it| it.0 <= time);
    position(after)..position(last)
}

#[derive(Default)]
struct Task {
    first_edges: Range<usize>,
    /// Each node of the current path, the time at which it left it, and its untried edges.
    path: Vec<(u32, i64, Range<usize>)>,
    /// For each node that leads back to the path's start, the latest departure and the fewest hops.
    returns: HashMap<u32, (i64, usize)>,
    found: CycleBuffer,
}

impl Task {
    fn resume(&mut self, graph: &CycleSearch) -> Result<()> {
        while self.found.lengths.len() < MAX_BUFFERED {
            graph.window.monitor.check()?;
            let Some((_, departure, untried)) = self.path.last_mut() else {
                match self.first_edges.next() {
                    Some(edge) => self.start(graph, edge),
                    None => break,
                }
                continue;
            };
            let Some((time, next)) = untried.next().map(|at| graph.outgoing.items[at]) else {
                self.path.pop();
                continue;
            };
            *departure = time;
            if next == self.path[0].0 {
                self.found.lengths.push(self.path.len());
                (self.found.departures)
                    .extend(self.path.iter().map(|(node, time, _)| (*time, *node)));
            } else {
                self.enter(graph, next, time);
            }
        }
        Ok(())
    }

    fn enter(&mut self, graph: &CycleSearch, node: u32, time: i64) {
        if let Some(&(latest, hops)) = self.returns.get(&node)
            && time < latest
            && self.path.len() + hops <= graph.max_hops
            && self.path.iter().all(|(visited, ..)| *visited != node)
        {
            self.path
                .push((node, time, between(&graph.outgoing, node, time, latest)));
        }
    }

    fn start(&mut self, graph: &CycleSearch, edge: usize) {
        let ([origin, second], time) = (graph.edges.ends[edge], graph.edges.times[edge]);
        let deadline = time.saturating_add(graph.within);
        // The second edge is no earlier than this, and so neither is any that follows it.
        let Some(onward) = between(&graph.outgoing, second, time, deadline).next() else {
            return;
        };
        let earliest = graph.outgoing.items[onward].0 - 1;
        self.returns.clear();
        // Nodes, each with the times of its incoming edges that have not been followed back.
        let mut frontier = vec![(origin, earliest, deadline)];
        for hops in 1..graph.max_hops {
            let mut improved = HashMap::new();
            for (node, after, last) in frontier {
                for &(time, sender) in
                    &graph.incoming.items[between(&graph.incoming, node, after, last)]
                {
                    if sender == origin || (hops + 1 == graph.max_hops && sender != second) {
                        continue;
                    }
                    let (latest, _) = self.returns.entry(sender).or_insert((earliest, hops));
                    if time > *latest {
                        improved.entry(sender).or_insert(earliest.max(*latest - 1));
                        *latest = time;
                    }
                }
            }
            improved.remove(&second);
            let unfollowed = |(node, after)| (node, after, self.returns[&node].0 - 1);
            frontier = improved.into_iter().map(unfollowed).collect();
            if frontier.is_empty() {
                break;
            }
        }
        self.path.push((origin, time, 0..0));
        self.enter(graph, second, time);
    }
}
