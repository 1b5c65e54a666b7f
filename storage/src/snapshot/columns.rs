//! Edges and their properties as Arrow arrays.

use std::ops::Range;

use arrow::array::{
    ArrayRef, TimestampMicrosecondArray, UInt32Array, UInt64Array, new_empty_array,
};
use arrow::buffer::ScalarBuffer;
use arrow::compute::interleave;
use arrow::datatypes::ArrowNativeType;
use hashbrown::HashMap;
use tidegraph_core::TimeRange;

use super::Snapshot;
use super::cursor::MIN_SLICE_EDGES;
use crate::block::padded;
use crate::index::{CHUNK_ROWS, Column, SegmentIndex};
use crate::{Edge, EdgeId, Result};

/// Some edges of a snapshot, whose columns are made only when asked for.
#[derive(Clone)]
pub struct EdgeColumns {
    snapshot: Snapshot,
    rows: Selection,
}

#[derive(Clone)]
enum Selection {
    /// Positions inside one property chunk of one segment, whose columns need no copy.
    Contiguous(usize, Range<usize>),
    Scattered(Vec<Edge>),
}

impl EdgeColumns {
    /// The number of edges.
    pub fn len(&self) -> usize {
        match &self.rows {
            Selection::Contiguous(_, positions) => positions.len(),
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
        let row_id = |id| self.snapshot.row_id(id);
        UInt64Array::from_iter_values(match &self.rows {
            Selection::Contiguous(ordinal, positions) => {
                let id = |position| EdgeId::new(*ordinal as u32, position as u32);
                Vec::from_iter(positions.clone().map(id).map(row_id))
            }
            Selection::Scattered(edges) => edges.iter().map(|edge| row_id(edge.id)).collect(),
        })
    }

    /// The values of the property with this index in the schema.
    pub fn property(&self, property: usize) -> Result<ArrayRef> {
        match &self.rows {
            Selection::Contiguous(ordinal, positions) => {
                let chunks = &self.snapshot.segments()[*ordinal].properties;
                let values = chunks.chunk(positions.start / CHUNK_ROWS).column(property);
                padded(&values.slice(positions.start % CHUNK_ROWS, positions.len()))
            }
            Selection::Scattered(edges) => {
                let ids = edges.iter().map(|edge| edge.id);
                self.snapshot.property(property, ids)
            }
        }
    }

    fn values<T: ArrowNativeType>(
        &self,
        column: impl Fn(&SegmentIndex) -> &Column<T>,
        field: impl Fn(&Edge) -> T,
    ) -> ScalarBuffer<T> {
        match &self.rows {
            Selection::Contiguous(ordinal, positions) => {
                column(&self.snapshot.segments()[*ordinal]).share(positions.clone())
            }
            Selection::Scattered(edges) => edges.iter().map(field).collect(),
        }
    }
}

impl Snapshot {
    /// The edges of `range` in the graph's order, some thousands at a time.
    pub fn scan(&self, range: TimeRange) -> Vec<EdgeColumns> {
        let (mut batches, mut gathered) = (Vec::new(), Vec::new());
        for chunk in self.chunks(range) {
            let is_short = chunk.contiguous.positions.len() < MIN_SLICE_EDGES;
            if gathered.len() >= CHUNK_ROWS || !(is_short || gathered.is_empty()) {
                batches.push(self.columns(std::mem::take(&mut gathered)));
            }
            if is_short {
                gathered.extend(chunk.edges());
                continue;
            }
            let Range { mut start, end } = chunk.contiguous.positions;
            while start < end {
                let cut = end.min((start + 1).next_multiple_of(CHUNK_ROWS));
                batches.push(EdgeColumns {
                    snapshot: self.clone(),
                    rows: Selection::Contiguous(chunk.contiguous.ordinal as usize, start..cut),
                });
                start = cut;
            }
        }
        batches.extend((!gathered.is_empty()).then(|| self.columns(gathered)));
        batches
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
        let (mut chunks, mut chunk_indexes) = (Vec::new(), HashMap::new());
        let rows = Vec::from_iter(edges.map(|edge| {
            let (ordinal, chunk) = (edge.segment as usize, edge.position as usize / CHUNK_ROWS);
            let chunk_index = chunk_indexes.entry((ordinal, chunk)).or_insert_with(|| {
                let batch = self.segments()[ordinal].properties.chunk(chunk);
                chunks.push(batch.column(property).as_ref());
                chunks.len() - 1
            });
            (*chunk_index, edge.position as usize % CHUNK_ROWS)
        }));
        let kind = self.schema().properties[property].kind;
        match rows.is_empty() {
            true => Ok(new_empty_array(&kind.data_type())),
            false => padded(&interleave(&chunks, &rows)?),
        }
    }
}
