//! Edges and their properties as Arrow arrays.

use std::ops::Range;

use arrow::array::{
    Array, ArrayRef, TimestampMicrosecondArray, UInt32Array, UInt64Array, new_empty_array,
};
use arrow::compute::interleave;
use hashbrown::HashMap;
use tidegraph_core::TimeRange;

use super::Snapshot;
use super::cursor::WORTH_SHARING;
use crate::run::CHUNK_ROWS;
use crate::vectors::padded;
use crate::{Edge, EdgeId, Result};

/// Some edges of a snapshot, whose columns are made only when asked for.
#[derive(Clone)]
pub struct EdgeColumns {
    snapshot: Snapshot,
    rows: Rows,
}

#[derive(Clone)]
enum Rows {
    /// Positions inside one chunk of one run, whose columns need no copy.
    Adjacent(usize, Range<usize>),
    Scattered(Vec<Edge>),
}

impl EdgeColumns {
    /// The number of edges.
    pub fn len(&self) -> usize {
        match &self.rows {
            Rows::Adjacent(_, positions) => positions.len(),
            Rows::Scattered(edges) => edges.len(),
        }
    }

    /// Whether there is no edge.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The senders' node numbers.
    pub fn src(&self) -> UInt32Array {
        match &self.rows {
            Rows::Adjacent(run, at) => {
                UInt32Array::new(self.snapshot.runs()[*run].src.share(at.clone()), None)
            }
            Rows::Scattered(edges) => edges
                .iter()
                .map(|edge| edge.src.0)
                .collect::<Vec<_>>()
                .into(),
        }
    }

    /// The receivers' node numbers.
    pub fn dst(&self) -> UInt32Array {
        match &self.rows {
            Rows::Adjacent(run, at) => {
                UInt32Array::new(self.snapshot.runs()[*run].dst.share(at.clone()), None)
            }
            Rows::Scattered(edges) => edges
                .iter()
                .map(|edge| edge.dst.0)
                .collect::<Vec<_>>()
                .into(),
        }
    }

    /// The times.
    pub fn ts(&self) -> TimestampMicrosecondArray {
        let values = match &self.rows {
            Rows::Adjacent(run, at) => self.snapshot.runs()[*run].ts.share(at.clone()),
            Rows::Scattered(edges) => edges.iter().map(|edge| edge.ts.0).collect(),
        };
        TimestampMicrosecondArray::new(values, None)
    }

    /// The [arrival numbers](Snapshot::row_id).
    pub fn row_ids(&self) -> UInt64Array {
        match &self.rows {
            Rows::Adjacent(run, at) => {
                let run = &self.snapshot.runs()[*run];
                let rows = run.arrival.slice(at.clone()).iter();
                UInt64Array::from_iter_values(
                    rows.map(|row| run.segment.first_row + u64::from(*row)),
                )
            }
            Rows::Scattered(edges) => UInt64Array::from_iter_values(
                edges.iter().map(|edge| self.snapshot.row_id(edge.id)),
            ),
        }
    }

    /// The values of the property with this place in the schema.
    pub fn property(&self, property: usize) -> Result<ArrayRef> {
        match &self.rows {
            Rows::Adjacent(run, at) => {
                let chunk = self.snapshot.runs()[*run]
                    .properties
                    .chunk(at.start / CHUNK_ROWS);
                padded(
                    &chunk
                        .column(property)
                        .slice(at.start % CHUNK_ROWS, at.len()),
                )
            }
            Rows::Scattered(edges) => self
                .snapshot
                .property(property, edges.iter().map(|edge| edge.id)),
        }
    }
}

impl Snapshot {
    /// The edges of `range` in the graph's order, some thousands at a time.
    pub fn scan(&self, range: TimeRange) -> Vec<EdgeColumns> {
        let (mut pieces, mut gathered) = (Vec::new(), Vec::new());
        for stretch in self.chunks(range) {
            let is_short = stretch.adjacent.positions.len() < WORTH_SHARING;
            if gathered.len() >= CHUNK_ROWS || !(is_short || gathered.is_empty()) {
                pieces.push(self.columns(std::mem::take(&mut gathered)));
            }
            if is_short {
                gathered.extend(stretch.edges());
                continue;
            }
            let Range { mut start, end } = stretch.adjacent.positions;
            while start < end {
                let cut = end.min((start + 1).next_multiple_of(CHUNK_ROWS));
                pieces.push(EdgeColumns {
                    snapshot: self.clone(),
                    rows: Rows::Adjacent(stretch.adjacent.number as usize, start..cut),
                });
                start = cut;
            }
        }
        pieces.extend((!gathered.is_empty()).then(|| self.columns(gathered)));
        pieces
    }

    /// These edges of this snapshot, as columns.
    pub fn columns(&self, edges: Vec<Edge>) -> EdgeColumns {
        EdgeColumns {
            snapshot: self.clone(),
            rows: Rows::Scattered(edges),
        }
    }

    /// The values at `edges` of the property with this place in the schema.
    pub fn property(
        &self,
        property: usize,
        edges: impl Iterator<Item = EdgeId>,
    ) -> Result<ArrayRef> {
        let mut chunks: Vec<&dyn Array> = Vec::new();
        let mut places = HashMap::new();
        let rows = Vec::from_iter(edges.map(|edge| {
            let (run, position) = (edge.run as usize, edge.position as usize);
            let chunk = position / CHUNK_ROWS;
            let place = places.entry((run, chunk)).or_insert_with(|| {
                chunks.push(self.runs()[run].properties.chunk(chunk).column(property));
                chunks.len() - 1
            });
            (*place, position % CHUNK_ROWS)
        }));
        match rows.is_empty() {
            true => Ok(new_empty_array(
                &self.schema().properties[property].kind.data_type(),
            )),
            false => padded(&interleave(&chunks, &rows)?),
        }
    }
}
