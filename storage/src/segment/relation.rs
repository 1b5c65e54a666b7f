//! A graph or a table with its segments loaded, and the reading of its properties.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::interleave;

use super::{Patch, SegmentReader, Splice};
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
            return self.gather(column, &[]);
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
    pub fn gather(&self, column: usize, rows: &[Option<(u32, u32)>]) -> Result<ArrayRef> {
        let (nulls, mut arrays, mut null_source) = (OnceCell::new(), Vec::new(), None);
        let mut sources = Vec::from_iter(self.segments.iter().map(|_| None));
        let rows = Vec::from_iter(rows.iter().map(|row| {
            let Some((ordinal, position)) = *row else {
                let add = || add(&mut arrays, self.nulls(column, &nulls));
                return (*null_source.get_or_insert_with(add) as usize, 0);
            };
            let (segment, chunk) = (&self.segments[ordinal as usize], chunk_of(position));
            let Sources { patches, chunks } = sources[ordinal as usize]
                .get_or_insert_with(|| Sources::new(segment, column, &mut arrays));
            for (patch, source) in patches.iter() {
                if let Some(index) = patch.index_of(position) {
                    return (*source as usize, index);
                }
            }
            let add = || add(&mut arrays, self.stored(segment, column, chunk, &nulls));
            let source = *chunks[chunk].get_or_insert_with(add);
            (source as usize, position as usize % CHUNK_ROWS)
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

/// For one column of a segment, the indexes of its arrays among those that rows are gathered from.
struct Sources<'a> {
    /// Newest first.
    patches: Vec<(&'a Patch, u32)>,
    /// A chunk is added when its first row is needed.
    chunks: Vec<Option<u32>>,
}

impl<'a> Sources<'a> {
    fn new(segment: &'a SegmentReader, column: usize, arrays: &mut Vec<&'a dyn Array>) -> Self {
        let patches = segment.patches_of(column).rev();
        Self {
            patches: patches.map(|it| (it, add(arrays, &it.values))).collect(),
            chunks: vec![None; (segment.meta.stored.rows as usize).div_ceil(CHUNK_ROWS)],
        }
    }
}

/// Appends `array`, and gives its index.
fn add<'a>(arrays: &mut Vec<&'a dyn Array>, array: &'a ArrayRef) -> u32 {
    arrays.push(array.as_ref());
    arrays.len() as u32 - 1
}
