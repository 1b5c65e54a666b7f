//! A graph or a table with its segments loaded, and the reading of its properties.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::compute::interleave;
use hashbrown::HashMap;

use super::{SegmentReader, Splice};
use crate::block::{packed_nulls, padded};
use crate::catalog::RelationMeta;
use crate::index::CHUNK_ROWS;
use crate::version::Salts;
use crate::{Error, Result, Version};

/// A segment's ordinal, and some live positions that lie in one of its property chunks.
pub(crate) type Run = (u32, Range<u32>);

#[derive(Clone)]
pub(crate) struct Relation {
    pub meta: Arc<RelationMeta>,
    /// In order of insertion.
    pub segments: Vec<SegmentReader>,
    /// The row id of each segment's first live row.
    pub first_rows: Vec<u64>,
    /// That of the directory, because a copy of a database may diverge from it.
    identity: u64,
    pub salts: Salts,
}

impl Relation {
    pub fn new(
        meta: Arc<RelationMeta>,
        segments: Vec<SegmentReader>,
        identity: u64,
        salts: Salts,
    ) -> Self {
        let first_rows = segments.iter().scan(0, |rows, segment| {
            Some(std::mem::replace(rows, *rows + segment.len()))
        });
        Self {
            first_rows: first_rows.collect(),
            meta,
            segments,
            identity,
            salts,
        }
    }

    pub fn version(&self) -> Version {
        Version {
            lineage: self.meta.id ^ self.identity ^ self.salts.open,
            changes: self.meta.changes.count,
            rows: self.meta.rows,
        }
    }

    /// Whether `version` can be compared with this one by the change log.
    pub fn shares_lineage(&self, version: Version) -> bool {
        let salt = version.lineage ^ self.meta.id ^ self.identity;
        // After a rollback, later commits are no descendants of this state.
        let is_ancestor =
            self.salts.open == 0 || (version.changes, version.rows) <= self.salts.base;
        salt == self.salts.open || (is_ancestor && [0, self.salts.committed].contains(&salt))
    }

    /// How many live rows were inserted before this one.
    #[inline]
    pub fn row_id(&self, ordinal: u32, position: u32) -> u64 {
        let ordinal = ordinal as usize;
        self.first_rows[ordinal] + u64::from(self.segments[ordinal].live_row(position))
    }

    /// The ordinal of the segment that holds the row `row_id`.
    pub fn segment_of(&self, row_id: u64) -> Result<usize> {
        match row_id < self.meta.rows {
            true => Ok(self.first_rows.partition_point(|first| *first <= row_id) - 1),
            false => Err(Error::Invalid(format!("there is no row {row_id}"))),
        }
    }

    /// The values of a property in `runs`. A single run without updated values is not copied.
    pub fn read_runs(&self, column: usize, runs: &[Run]) -> Result<ArrayRef> {
        if runs.is_empty() {
            return self.gather(column, std::iter::empty());
        }
        let (nulls, mut splice) = (OnceCell::new(), Splice::default());
        for (ordinal, positions) in runs {
            let (segment, chunk) = (&self.segments[*ordinal as usize], chunk_of(positions.start));
            let stored = self.stored(segment, column, chunk, &nulls);
            let first = (chunk * CHUNK_ROWS) as u32;
            splice.push(stored, first, positions.clone(), segment.patches_of(column));
        }
        padded(&splice.finish()?)
    }

    /// The values of a property at some (ordinal, position). `None` gives NULL.
    pub fn gather(
        &self,
        column: usize,
        rows: impl Iterator<Item = Option<(u32, u32)>>,
    ) -> Result<ArrayRef> {
        #[derive(PartialEq, Eq, Hash)]
        enum Source {
            Null,
            Chunk(u32, u32),
            Patch(*const ArrayRef),
        }
        let (nulls, mut arrays, mut known) = (OnceCell::new(), Vec::new(), HashMap::new());
        let rows = Vec::from_iter(rows.map(|row| {
            let Some((ordinal, position)) = row else {
                let add = || add(&mut arrays, self.nulls(column, &nulls));
                return (*known.entry(Source::Null).or_insert_with(add), 0);
            };
            let (segment, chunk) = (&self.segments[ordinal as usize], chunk_of(position));
            for patch in segment.patches_of(column).rev() {
                if let Some(index) = patch.index_of(position) {
                    let add = || add(&mut arrays, &patch.values);
                    return (
                        *known
                            .entry(Source::Patch(&patch.values))
                            .or_insert_with(add),
                        index,
                    );
                }
            }
            let add = || add(&mut arrays, self.stored(segment, column, chunk, &nulls));
            let source = known
                .entry(Source::Chunk(ordinal, chunk as u32))
                .or_insert_with(add);
            (*source, position as usize % CHUNK_ROWS)
        }));
        let kind = self.meta.schema.properties()[column].kind;
        match rows.is_empty() {
            true => Ok(new_empty_array(&kind.data_type())),
            false => padded(&interleave(&arrays, &rows)?),
        }
    }

    /// One chunk of a column as it was written: NULL if the column was added later.
    fn stored<'a>(
        &self,
        segment: &'a SegmentReader,
        column: usize,
        chunk: usize,
        nulls: &'a OnceCell<ArrayRef>,
    ) -> &'a ArrayRef {
        match segment.meta.stored_column(column) {
            Some(stored) => segment.index.properties.chunk(chunk).column(stored),
            None => self.nulls(column, nulls),
        }
    }

    fn nulls<'a>(&self, column: usize, nulls: &'a OnceCell<ArrayRef>) -> &'a ArrayRef {
        let kind = self.meta.schema.properties()[column].kind;
        nulls
            .get_or_init(|| packed_nulls(&kind.data_type(), CHUNK_ROWS).expect("the type is valid"))
    }
}

fn chunk_of(position: u32) -> usize {
    position as usize / CHUNK_ROWS
}

/// Appends `array`, and gives its index.
fn add<'a>(arrays: &mut Vec<&'a dyn arrow::array::Array>, array: &'a ArrayRef) -> usize {
    arrays.push(array.as_ref());
    arrays.len() - 1
}
