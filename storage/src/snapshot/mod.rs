//! A graph at one commit, and every way to read it.

mod columns;
mod cursor;
mod degrees;
mod first_occurrences;
mod history;
mod later;
mod moment;
mod names;
mod pairs;
mod structure;
mod summary;

use std::sync::{Arc, OnceLock};

use roaring::RoaringBitmap;
use tidegraph_core::{TimeRange, Timestamp};

use crate::catalog::Graph;
use crate::disk::Disk;
use crate::run::Run;
use crate::version::Deletions;
use crate::{Edge, EdgeId, GraphSchema, NodeId, Version};
pub use columns::EdgeColumns;
pub use cursor::{BatchRange, EdgeChunk};
pub use degrees::Degrees;
pub use history::{AdjacencyKey, Direction, Timeline};
pub use later::PairSuccessors;
pub use moment::{Cutoff, ResolvedTime};
pub use summary::GraphSummary;

/// A graph at one commit: cheap to clone, never changed, and never in a writer's way.
///
/// Look-ups cannot fail. A damaged index page is rebuilt from the stored edges on the spot; only if
/// those are damaged too does the call unwind, which [`catch_panic`](crate::catch_panic) makes an error.
#[derive(Clone)]
pub struct Snapshot(Arc<Inner>);

struct Inner {
    lineage: u64,
    deletions: Deletions,
    schema: GraphSchema,
    /// In order of arrival. They may overlap in time.
    runs: Vec<Arc<Run>>,
    /// For each run, one past the last node that it names.
    name_ends: Vec<u32>,
    roles: [OnceLock<RoaringBitmap>; 3],
    pairs: OnceLock<u64>,
}

impl Snapshot {
    pub(crate) fn new(graph: &Graph, disk: &Disk, runs: Vec<Arc<Run>>) -> Self {
        Self(Arc::new(Inner {
            // A copy of a database may go on differently.
            lineage: graph.id ^ disk.directory.identity(),
            deletions: graph.deletions.clone(),
            schema: graph.schema.clone(),
            name_ends: runs.iter().map(|run| run.names.end()).collect(),
            runs,
            roles: Default::default(),
            pairs: OnceLock::new(),
        }))
    }

    #[inline]
    pub(crate) fn runs(&self) -> &[Arc<Run>] {
        &self.0.runs
    }

    /// The runs with their numbers, as an [`EdgeId`] counts them.
    #[inline]
    fn numbered_runs(&self) -> impl DoubleEndedIterator<Item = (u32, &Run)> + Clone {
        let runs = self.runs().iter().enumerate();
        runs.map(|(number, run)| (number as u32, &**run))
    }

    /// The graph's columns and settings.
    pub fn schema(&self) -> &GraphSchema {
        &self.0.schema
    }

    /// The number of edges.
    pub fn len(&self) -> u64 {
        self.runs().iter().map(|run| run.segment.edges).sum()
    }

    /// Whether there is no edge.
    pub fn is_empty(&self) -> bool {
        self.runs().is_empty()
    }

    /// The number of edges in `range`.
    pub fn count(&self, range: TimeRange) -> u64 {
        let runs = self.runs().iter();
        runs.map(|run| run.positions(range).len() as u64).sum()
    }

    /// Every [`NodeId`] of the graph is below this. After a deletion, some numbers have no edge.
    pub fn node_bound(&self) -> u32 {
        self.0.name_ends.last().copied().unwrap_or(0)
    }

    /// The times of the first and the last edge in `range`.
    pub fn first_and_last(&self, range: TimeRange) -> Option<(Timestamp, Timestamp)> {
        let ends = self.runs().iter().filter_map(|run| {
            let positions = run.positions(range);
            (!positions.is_empty())
                .then(|| (run.time(positions.start), run.time(positions.end - 1)))
        });
        ends.reduce(|(first, last), run| (first.min(run.0), last.max(run.1)))
    }

    /// The time just after the newest edge, at which every edge is history.
    pub fn now(&self) -> Timestamp {
        let newest = self.runs().iter().map(|run| run.facts.last_ts).max();
        newest.map_or(Timestamp(0), Timestamp::next)
    }

    /// The edge with this id, which must come from this snapshot.
    #[inline]
    pub fn edge(&self, id: EdgeId) -> Edge {
        edge_at(id.run, &self.runs()[id.run as usize], id.position)
    }

    /// How many of the graph's edges entered it before this one.
    #[inline]
    pub fn row_id(&self, id: EdgeId) -> u64 {
        self.runs()[id.run as usize].row(id.position)
    }

    /// This state of the graph, to compare with later ones.
    pub fn version(&self) -> Version {
        Version {
            lineage: self.0.lineage,
            deletions: self.0.deletions.count(),
            rows: self.len(),
        }
    }

    /// The earliest time at which the edges may differ from those of `earlier`, or `None` if they
    /// are the same. Whatever was computed from edges strictly before that time still holds, and
    /// the nodes of those edges have kept their numbers. Another node's number may have passed to
    /// a new node, and [`EdgeId`]s and arrival numbers may all have moved.
    pub fn changed_since(&self, earlier: Version) -> Option<Timestamp> {
        let now = self.version();
        let since = self.0.deletions.since(earlier);
        let since = since.filter(|(rows, _)| earlier.lineage == now.lineage && *rows <= now.rows);
        let Some((survivors, first_deleted)) = since else {
            return Some(Timestamp::MIN);
        };
        let first_new = self.runs().iter().filter_map(|run| {
            let old = survivors.saturating_sub(run.segment.first_row);
            if old >= run.segment.edges {
                return None;
            }
            let mut arrivals = run.arrival.all().iter();
            let position = arrivals.position(|arrival| u64::from(*arrival) >= old)?;
            Some(run.time(position as u32))
        });
        first_new.chain(first_deleted).min()
    }
}

#[inline]
fn edge_at(number: u32, run: &Run, position: u32) -> Edge {
    Edge {
        ts: run.time(position),
        id: EdgeId {
            run: number,
            position,
        },
        src: NodeId(run.src.get(position as usize)),
        dst: NodeId(run.dst.get(position as usize)),
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Snapshot({} edges)", self.len())
    }
}
