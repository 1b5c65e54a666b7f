//! A table at one commit, and every way to read it.

mod lookup;

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};

use crate::index::CHUNK_ROWS;
use crate::segment::{Relation, Run};
use crate::{Result, TableSchema, Version};

/// A table at one commit. It is immutable, cheap to clone, and never blocks a writer.
#[derive(Clone)]
pub struct TableSnapshot(Arc<Inner>);

struct Inner {
    relation: Relation,
    schema: TableSchema,
}

/// Some rows of a table, whose columns are made only when asked for.
#[derive(Clone)]
pub struct TableRows {
    table: TableSnapshot,
    rows: Selection,
}

#[derive(Clone)]
enum Selection {
    Runs(Vec<Run>),
    /// Each row's segment ordinal and position. `None` is a row of NULLs.
    Scattered(Vec<Option<(u32, u32)>>),
}

impl TableSnapshot {
    pub(crate) fn new(relation: Relation, schema: TableSchema) -> Self {
        Self(Arc::new(Inner { relation, schema }))
    }

    pub(crate) fn relation(&self) -> &Relation {
        &self.0.relation
    }

    /// The table's columns.
    pub fn schema(&self) -> &TableSchema {
        &self.0.schema
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.relation().meta.rows
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// This state of the table. What was computed from an equal version still holds.
    pub fn version(&self) -> Version {
        self.relation().version()
    }

    /// The number of [chunks](Self::chunk).
    pub fn num_chunks(&self) -> usize {
        self.chunks_by_segment().sum()
    }

    /// Up to some thousands of consecutive rows, perhaps none. In the order of their numbers, the
    /// chunks hold all rows in order of insertion.
    pub fn chunk(&self, mut number: usize) -> TableRows {
        for (ordinal, chunks) in (0..).zip(self.chunks_by_segment()) {
            if number < chunks {
                let segment = &self.relation().segments[ordinal as usize];
                let start = (number * CHUNK_ROWS) as u32;
                let end = (start + CHUNK_ROWS as u32).min(segment.meta.stored.rows as u32);
                let runs = segment.live_runs(start..end).map(|run| (ordinal, run));
                return self.rows(Selection::Runs(runs.collect()));
            }
            number -= chunks;
        }
        self.rows(Selection::Runs(Vec::new()))
    }

    fn chunks_by_segment(&self) -> impl Iterator<Item = usize> {
        let segments = self.relation().segments.iter();
        segments.map(|segment| (segment.meta.stored.rows as usize).div_ceil(CHUNK_ROWS))
    }

    fn rows(&self, rows: Selection) -> TableRows {
        let table = self.clone();
        TableRows { table, rows }
    }
}

impl TableRows {
    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.rows {
            Selection::Runs(runs) => runs.iter().map(|(_, run)| run.len()).sum(),
            Selection::Scattered(rows) => rows.len(),
        }
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values of the column with this index in the schema.
    pub fn column(&self, column: usize) -> Result<ArrayRef> {
        let relation = self.table.relation();
        match &self.rows {
            Selection::Runs(runs) => relation.read_runs(column, runs),
            Selection::Scattered(rows) => relation.gather(column, rows),
        }
    }

    /// For each row, how many of the table's rows were inserted before it. It is NULL where a
    /// look-up found no row.
    pub fn row_ids(&self) -> UInt64Array {
        let relation = self.table.relation();
        match &self.rows {
            Selection::Runs(runs) => {
                UInt64Array::from_iter_values(runs.iter().flat_map(|(ordinal, run)| {
                    let first = relation.row_id(*ordinal, run.start);
                    first..first + run.len() as u64
                }))
            }
            Selection::Scattered(rows) => {
                let row_id = |(ordinal, position)| relation.row_id(ordinal, position);
                rows.iter().map(|row| row.map(row_id)).collect()
            }
        }
    }
}

impl std::fmt::Debug for TableSnapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "TableSnapshot({} rows)", self.len())
    }
}
