//! Edges and their properties as Arrow arrays.

use std::ops::Range;

use arrow::array::{
    Array, ArrayRef, TimestampMicrosecondArray, UInt32Array, UInt64Array, new_empty_array,
};
use arrow::compute::interleave;
use hashbrown::HashMap;
use tidegraph_core::TimeRange;

use super::Snapshot;
use super::cursor::MIN_SLICE_EDGES;
use crate::block::padded;
use crate::index::CHUNK_ROWS;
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
        match &self.rows {
            Selection::Contiguous(segment, positions) => UInt32Array::new(
                self.snapshot.segments()[*segment]
                    .src
                    .share(positions.clone()),
                None,
            ),
            Selection::Scattered(edges) => edges
                .iter()
                .map(|edge| edge.src.0)
                .collect::<Vec<_>>()
                .into(),
        }
    }

    /// The receivers' internal ids.
    pub fn dst(&self) -> UInt32Array {
        match &self.rows {
            Selection::Contiguous(segment, positions) => UInt32Array::new(
                self.snapshot.segments()[*segment]
                    .dst
                    .share(positions.clone()),
                None,
            ),
            Selection::Scattered(edges) => edges
                .iter()
                .map(|edge| edge.dst.0)
                .collect::<Vec<_>>()
                .into(),
        }
    }

    /// The times.
    pub fn ts(&self) -> TimestampMicrosecondArray {
        let values = match &self.rows {
            Selection::Contiguous(segment, positions) => self.snapshot.segments()[*segment]
                .ts
                .share(positions.clone()),
            Selection::Scattered(edges) => edges.iter().map(|edge| edge.ts.0).collect(),
        };
        TimestampMicrosecondArray::new(values, None)
    }

    /// The [row ids](Snapshot::row_id).
    pub fn row_ids(&self) -> UInt64Array {
        match &self.rows {
            Selection::Contiguous(segment, positions) => {
                let segment = &self.snapshot.segments()[*segment];
                let rows = segment.rows.slice(positions.clone()).iter();
                UInt64Array::from_iter_values(
                    rows.map(|row| segment.meta.first_row + u64::from(*row)),
                )
            }
            Selection::Scattered(edges) => UInt64Array::from_iter_values(
                edges.iter().map(|edge| self.snapshot.row_id(edge.id)),
            ),
        }
    }

    /// The values of the property with this index in the schema.
    pub fn property(&self, property: usize) -> Result<ArrayRef> {
        match &self.rows {
            Selection::Contiguous(segment, positions) => {
                let chunk = self.snapshot.segments()[*segment]
                    .properties
                    .chunk(positions.start / CHUNK_ROWS);
                padded(
                    &chunk
                        .column(property)
                        .slice(positions.start % CHUNK_ROWS, positions.len()),
                )
            }
            Selection::Scattered(edges) => self
                .snapshot
                .property(property, edges.iter().map(|edge| edge.id)),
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
        let mut chunks: Vec<&dyn Array> = Vec::new();
        let mut chunk_indexes = HashMap::new();
        let rows = Vec::from_iter(edges.map(|edge| {
            let (segment, position) = (edge.segment as usize, edge.position as usize);
            let chunk = position / CHUNK_ROWS;
            let chunk_index = chunk_indexes.entry((segment, chunk)).or_insert_with(|| {
                chunks.push(
                    self.segments()[segment]
                        .properties
                        .chunk(chunk)
                        .column(property),
                );
                chunks.len() - 1
            });
            (*chunk_index, position % CHUNK_ROWS)
        }));
        match rows.is_empty() {
            true => Ok(new_empty_array(
                &self.schema().properties[property].kind.data_type(),
            )),
            false => padded(&interleave(&chunks, &rows)?),
        }
    }
}
