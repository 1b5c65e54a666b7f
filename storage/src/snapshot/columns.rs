//! Edges and their properties as Arrow arrays.

use arrow::array::{ArrayRef, TimestampMicrosecondArray, UInt32Array, UInt64Array};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use tidegraph_core::TimeRange;

use super::Snapshot;
use super::cursor::{Cursor, MIN_SLICE_EDGES, SegmentSlice};
use crate::index::{CHUNK_ROWS, Column, EdgeIndex};
use crate::segment::Run;
use crate::{Edge, EdgeId, Result};

/// Where so many slices in a row are shorter than `SHORT_SLICE` on average, segments interleave so
/// finely that sorting their edges is faster than copying slice by slice.
const SLICES_TO_JUDGE: usize = 16;
const SHORT_SLICE: usize = 8;

/// Some edges of a snapshot, whose columns are made only when asked for.
#[derive(Clone)]
pub struct EdgeColumns {
    snapshot: Snapshot,
    rows: Selection,
}

#[derive(Clone)]
enum Selection {
    Runs(Vec<Run>),
    Scattered(Vec<Edge>),
}

impl EdgeColumns {
    /// The number of edges.
    pub fn len(&self) -> usize {
        match &self.rows {
            Selection::Runs(runs) => runs.iter().map(|(_, run)| run.len()).sum(),
            Selection::Scattered(edges) => edges.len(),
        }
    }

    /// Whether there is no edge.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The senders' internal ids.
    pub fn src(&self) -> UInt32Array {
        UInt32Array::new(self.values(|index| &index.src, |edge| edge.src.0), None)
    }

    /// The receivers' internal ids.
    pub fn dst(&self) -> UInt32Array {
        UInt32Array::new(self.values(|index| &index.dst, |edge| edge.dst.0), None)
    }

    /// The times.
    pub fn ts(&self) -> TimestampMicrosecondArray {
        TimestampMicrosecondArray::new(self.values(|index| &index.ts, |edge| edge.ts.0), None)
    }

    /// The [row ids](Snapshot::row_id).
    pub fn row_ids(&self) -> UInt64Array {
        let relation = self.snapshot.relation();
        let mut row_ids = Vec::with_capacity(self.len());
        match &self.rows {
            Selection::Runs(runs) => {
                for (ordinal, run) in runs {
                    row_ids.extend(run.clone().map(|at| relation.row_id(*ordinal, at)));
                }
            }
            Selection::Scattered(edges) => {
                row_ids.extend(edges.iter().map(|edge| self.snapshot.row_id(edge.id)));
            }
        }
        row_ids.into()
    }

    /// The values of the property with this index in the schema.
    pub fn property(&self, property: usize) -> Result<ArrayRef> {
        match &self.rows {
            Selection::Runs(runs) => self.snapshot.relation().read_runs(property, runs),
            Selection::Scattered(edges) => {
                let ids = edges.iter().map(|edge| edge.id);
                self.snapshot.property(property, ids)
            }
        }
    }

    /// A column of the index. A single run of it is not copied.
    fn values<T: ArrowNativeType>(
        &self,
        column: impl Fn(&EdgeIndex) -> &Column<T>,
        field: impl Fn(&Edge) -> T,
    ) -> ScalarBuffer<T> {
        let runs = match &self.rows {
            Selection::Runs(runs) => runs,
            Selection::Scattered(edges) => return edges.iter().map(field).collect(),
        };
        let locate = |(ordinal, run): &Run| {
            let column = column(&self.snapshot.segments()[*ordinal as usize]);
            (column, run.start as usize..run.end as usize)
        };
        if let [only] = &runs[..] {
            let (column, indexes) = locate(only);
            return column.share(indexes);
        }
        let mut values = Vec::with_capacity(self.len());
        for (column, indexes) in runs.iter().map(locate) {
            values.extend_from_slice(column.slice(indexes));
        }
        values.into()
    }
}

impl Snapshot {
    /// The edges of `range` in the graph's order, some thousands at a time.
    pub fn scan(&self, range: TimeRange) -> Vec<EdgeColumns> {
        let mut cursor = Cursor::new(self, range);
        let batches = std::iter::from_fn(|| next_batch(&mut cursor)).map(|rows| {
            let snapshot = self.clone();
            EdgeColumns { snapshot, rows }
        });
        batches.collect()
    }

    /// These edges of this snapshot, as columns.
    pub fn columns(&self, edges: Vec<Edge>) -> EdgeColumns {
        EdgeColumns {
            snapshot: self.clone(),
            rows: Selection::Scattered(edges),
        }
    }

    /// The values at `edges` of the property with this index in the schema.
    pub fn property(
        &self,
        property: usize,
        edges: impl Iterator<Item = EdgeId>,
    ) -> Result<ArrayRef> {
        let rows = edges.map(|edge| Some((edge.segment, edge.position)));
        self.relation().gather(property, &Vec::from_iter(rows))
    }
}

/// The next edges of a scan. A batch ends with a property chunk where it can, so that it is one run.
fn next_batch(cursor: &mut Cursor) -> Option<Selection> {
    let rest_of_chunk = |position: u32| CHUNK_ROWS - position as usize % CHUNK_ROWS;
    let (mut slices, mut len) = (Vec::new(), 0);
    while len < CHUNK_ROWS
        && let Some(slice) = cursor.advance(rest_of_chunk)
    {
        len += slice.positions.len();
        let ends_chunk = rest_of_chunk(slice.positions.end) == CHUNK_ROWS;
        slices.push(slice);
        if ends_chunk && len >= MIN_SLICE_EDGES {
            break;
        }
        if slices.len() % SLICES_TO_JUDGE == 0 && len < slices.len() * SHORT_SLICE {
            let mut edges = Vec::with_capacity(CHUNK_ROWS + 2 * MIN_SLICE_EDGES);
            (slices.iter()).for_each(|slice| slice.append_live_edges(&mut edges));
            // Short merges keep the sort in cache.
            for _ in (len..CHUNK_ROWS).step_by(2 * MIN_SLICE_EDGES) {
                edges.append(&mut cursor.merge(2 * MIN_SLICE_EDGES));
            }
            return Some(Selection::Scattered(edges));
        }
    }
    let runs = slices.iter().flat_map(SegmentSlice::live_runs);
    let runs = Vec::from_iter(runs.map(|run| (run.ordinal, run.positions)));
    (!runs.is_empty()).then_some(Selection::Runs(runs))
}
