//! A graph at one commit, and every way to read it.

mod columns;
mod cursor;
mod degrees;
mod first_occurrences;
mod grouped;
mod history;
mod names;
mod pair_successors;
mod recurrences;
mod resolved_time;
mod structure;
mod summary;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use roaring::RoaringBitmap;
use tidegraph_core::{TimeRange, Timestamp};

use crate::segment::{EdgeSegment, Relation};
use crate::{Edge, EdgeId, GraphSchema, NodeId, Version};
pub use columns::EdgeColumns;
pub use cursor::{BatchRange, EdgeChunk};
pub use degrees::Degrees;
pub use history::{Direction, Timeline};
pub use pair_successors::PairSuccessors;
pub use resolved_time::{Cutoff, ResolvedTime};
pub use summary::GraphSummary;

/// A graph at one commit. It is immutable, cheap to clone, and never blocks a writer.
///
/// Look-ups cannot fail. A damaged index page is rebuilt from the stored edges at once. Only if
/// those are damaged too does the call unwind; [`catch_panic`](crate::catch_panic) makes that an
/// error.
#[derive(Clone)]
pub struct Snapshot(Arc<Inner>);

/// A segment with its ordinal, which is its index in the snapshot.
type WithOrdinal<'a> = (u32, &'a EdgeSegment);

struct Inner {
    relation: Relation,
    schema: GraphSchema,
    /// The segments of `relation`, in order of insertion. They may overlap in time.
    segments: Vec<EdgeSegment>,
    /// For each segment, one past the last node whose name it stores.
    name_ends: Vec<u32>,
    roles: [OnceLock<RoaringBitmap>; 3],
    pairs: OnceLock<u64>,
}

impl Snapshot {
    pub(crate) fn new(relation: Relation, schema: GraphSchema) -> Self {
        let segments = Vec::from_iter(relation.segments.iter().filter_map(EdgeSegment::new));
        Self(Arc::new(Inner {
            relation,
            schema,
            name_ends: segments.iter().map(|segment| segment.names.end()).collect(),
            segments,
            roles: Default::default(),
            pairs: OnceLock::new(),
        }))
    }

    #[inline]
    pub(crate) fn relation(&self) -> &Relation {
        &self.0.relation
    }

    #[inline]
    fn segments(&self) -> &[EdgeSegment] {
        &self.0.segments
    }

    /// The segments with their ordinals, as an [`EdgeId`] counts them.
    #[inline]
    fn enumerate_segments(&self) -> impl DoubleEndedIterator<Item = WithOrdinal<'_>> + Clone {
        let segments = self.segments().iter().enumerate();
        segments.map(|(ordinal, segment)| (ordinal as u32, segment))
    }

    /// The segments whose times overlap `range`.
    #[inline]
    fn segments_in(&self, range: TimeRange) -> impl DoubleEndedIterator<Item = WithOrdinal<'_>> {
        let segments = self.enumerate_segments();
        segments.filter(move |(_, segment)| segment.overlaps(range))
    }

    /// The graph's columns and settings.
    pub fn schema(&self) -> &GraphSchema {
        &self.0.schema
    }

    /// The number of edges.
    pub fn len(&self) -> u64 {
        self.relation().meta.rows
    }

    /// Whether there is no edge.
    pub fn is_empty(&self) -> bool {
        self.segments().is_empty()
    }

    /// The number of edges in `range`.
    pub fn count(&self, range: TimeRange) -> u64 {
        let segments = self.segments().iter();
        let counts = segments.map(|segment| segment.count_live(segment.positions(range)));
        counts.sum::<usize>() as u64
    }

    /// Every [`NodeId`] of the graph is below this. After a deletion, some ids have no edge.
    pub fn node_bound(&self) -> u32 {
        self.0.name_ends.last().copied().unwrap_or(0)
    }

    /// The times of the first and the last edge in `range`.
    pub fn first_and_last(&self, range: TimeRange) -> Option<(Timestamp, Timestamp)> {
        let bounds = self.segments_in(range).filter_map(|(_, segment)| {
            let Range { start, end } = segment.live_positions(range);
            (start < end).then(|| (segment.time(start), segment.time(end - 1)))
        });
        bounds.reduce(|left, right| (left.0.min(right.0), left.1.max(right.1)))
    }

    /// The latest time from which at least `count` edges lie strictly before `end`, or the time of
    /// the first edge if there are fewer.
    pub fn start_of_last(&self, count: u64, end: Timestamp) -> Timestamp {
        let Some((mut low, mut high)) = self.first_and_last(TimeRange::before(end)) else {
            return end;
        };
        while low < high {
            let middle = Timestamp(low.0.midpoint(high.0)).max(low.next());
            match self.count(TimeRange::new(middle, end)) >= count {
                true => low = middle,
                false => high = Timestamp(middle.0 - 1),
            }
        }
        low
    }

    /// The time just after the newest edge, at which every edge is history.
    pub fn now(&self) -> Timestamp {
        let bounds = self.first_and_last(TimeRange::ALL);
        bounds.map_or(Timestamp(0), |(_, last)| last.next())
    }

    /// The edge with this id, which must come from this snapshot.
    #[inline]
    pub fn edge(&self, id: EdgeId) -> Edge {
        edge_at(
            id.segment,
            &self.segments()[id.segment as usize],
            id.position,
        )
    }

    /// The edge's row id: how many of the graph's edges were inserted before it.
    #[inline]
    pub fn row_id(&self, id: EdgeId) -> u64 {
        self.relation().row_id(id.segment, id.position)
    }

    /// This state of the graph, to compare with later ones.
    pub fn version(&self) -> Version {
        self.relation().version()
    }

    /// The earliest time at which the edges or their properties may differ from those of `earlier`, or `None` if they
    /// are the same. Whatever was computed from edges strictly before that time still holds, and
    /// the nodes of those edges have kept their internal ids. Any other internal id may belong to a
    /// new node, and [`EdgeId`]s and row ids may all have changed.
    pub fn changed_since(&self, earlier: Version) -> Option<Timestamp> {
        let relation = self.relation();
        let since = relation.meta.changes.since(earlier);
        let since =
            since.filter(|(rows, _)| relation.shares_lineage(earlier) && *rows <= self.len());
        let Some((survivors, first_changed)) = since else {
            return Some(Timestamp::MIN);
        };
        let segments = relation.segments.iter().zip(&relation.first_rows);
        let first_new = segments.filter_map(|(segment, first_row)| {
            let old =
                Some(survivors.saturating_sub(*first_row)).filter(|it| *it < segment.len())?;
            let mut positions = segment
                .live_runs(0..segment.meta.stored.rows as u32)
                .flatten();
            let position = positions.find(|at| u64::from(segment.live_row(*at)) >= old)?;
            Some(segment.time(position))
        });
        first_new.chain(first_changed).min()
    }
}

#[inline]
fn edge_at(ordinal: u32, segment: &EdgeSegment, position: u32) -> Edge {
    Edge {
        ts: segment.time(position),
        id: EdgeId::new(ordinal, position),
        src: NodeId(segment.src.get(position as usize)),
        dst: NodeId(segment.dst.get(position as usize)),
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Snapshot({} edges)", self.len())
    }
}
