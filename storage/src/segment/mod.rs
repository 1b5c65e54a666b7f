//! A segment as readers see it: its immutable index, and the changes that are applied over that.
//!
//! A small DELETE or UPDATE leaves the blocks and the index of a large segment as they are. It
//! stores a bitmap of the deleted rows, or a patch of new values, and every row keeps its position.
//! A row that is not deleted is *live*. Once the changes are a large share of a segment, a writer
//! rewrites it.

mod config;
mod deleted;
mod edges;
mod patch;
mod ranked_set;
mod relation;
mod stored;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::datatypes::Schema;
use tidegraph_core::{Monitor, Timestamp};

use crate::Result;
use crate::block::{RowBuffer, packed_nulls};
use crate::catalog::SegmentMeta;
use crate::disk::Disk;
use crate::index::{CHUNK_ROWS, SegmentIndex};
pub use config::SegmentConfig;
pub(crate) use deleted::DeletedRows;
pub(crate) use edges::EdgeSegment;
pub(crate) use patch::Patch;
use patch::Splice;
use ranked_set::RankedSet;
pub(crate) use relation::{Relation, Run};

#[derive(Clone)]
pub(crate) struct SegmentReader {
    pub meta: SegmentMeta,
    pub index: Arc<SegmentIndex>,
    pub deleted: Option<Arc<DeletedRows>>,
    /// One for each of the patches in `meta`.
    pub patches: Vec<Arc<Patch>>,
}

impl SegmentReader {
    /// A segment that has just been written.
    pub fn new(meta: SegmentMeta, index: SegmentIndex) -> Self {
        Self {
            meta,
            index: Arc::new(index),
            deleted: None,
            patches: Vec::new(),
        }
    }

    /// Loads a segment. What it has in common with `earlier`, a state of the same blocks, is shared.
    pub fn open(meta: &SegmentMeta, disk: &Arc<Disk>, earlier: Option<&Self>) -> Result<Self> {
        let index = match earlier {
            Some(earlier) => earlier.index.clone(),
            None => Arc::new(meta.stored.open_index(disk)?),
        };
        let deleted = match (meta.deleted, earlier) {
            (None, _) => None,
            (_, Some(earlier)) if earlier.meta.deleted == meta.deleted => earlier.deleted.clone(),
            (Some(blob), _) => Some(Arc::new(DeletedRows::decode(&disk.read_whole(blob)?)?)),
        };
        let loaded = (earlier.iter()).flat_map(|it| it.meta.patches.iter().zip(&it.patches));
        let patches = meta.patches.iter().map(|patch| {
            match loaded.clone().find(|(old, _)| old.blob == patch.blob) {
                Some((_, loaded)) => Ok(loaded.clone()),
                None => Patch::decode(disk.read_whole(patch.blob)?).map(Arc::new),
            }
        });
        Ok(Self {
            meta: meta.clone(),
            index,
            deleted,
            patches: patches.collect::<Result<_>>()?,
        })
    }

    /// The number of live rows.
    pub fn len(&self) -> u64 {
        self.meta.stored.rows - self.deleted.as_ref().map_or(0, |it| it.rows.len() as u64)
    }

    /// The approximate size of the live rows as blocks.
    pub fn bytes(&self) -> u64 {
        (self.meta.stored.bytes * self.len()).div_ceil(self.meta.stored.rows)
    }

    #[inline]
    pub fn is_live(&self, position: u32) -> bool {
        (self.deleted.as_ref()).is_none_or(|deleted| !deleted.positions.contains(position))
    }

    /// The maximal ranges of live positions inside `positions`.
    pub fn live_runs(&self, positions: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        DeletedRows::live_runs(self.deleted.as_deref(), positions)
    }

    /// The time of the edge at `position`. A change to a table counts as one at any time.
    pub fn time(&self, position: u32) -> Timestamp {
        (self.index.edges()).map_or(Timestamp::MIN, |edges| edges.time(position))
    }

    /// How many live rows of the segment were inserted before the one at `position`.
    #[inline]
    pub fn live_row(&self, position: u32) -> u32 {
        let row = self.stored_row(position);
        row - self.deleted.as_ref().map_or(0, |it| it.rows.rank(row))
    }

    /// The index in the blocks of the row at `position`.
    #[inline]
    pub fn stored_row(&self, position: u32) -> u32 {
        (self.index.edges()).map_or(position, |edges| edges.stored_row(position))
    }

    /// The inverse of [`live_row`](Self::live_row), for strictly ascending `live_rows`.
    pub fn positions_of(&self, live_rows: impl Iterator<Item = u32>) -> Vec<u32> {
        let deleted = (self.deleted.as_ref()).map_or(&[][..], |it| it.rows.members());
        let mut skipped = 0;
        let mut rows = Vec::from_iter(live_rows.map(|row| {
            while (deleted.get(skipped)).is_some_and(|next| *next <= row + skipped as u32) {
                skipped += 1;
            }
            row + skipped as u32
        }));
        if let Some(edges) = self.index.edges().filter(|edges| !edges.is_in_row_order()) {
            let wanted = RankedSet::new(rows.clone());
            for (position, row) in (0..).zip(edges.rows.all()) {
                if let Some(index) = wanted.index_of(*row) {
                    rows[index] = position;
                }
            }
        }
        rows
    }

    /// The patches of `column`, oldest first.
    pub fn patches_of(&self, column: usize) -> impl DoubleEndedIterator<Item = &Patch> + Clone {
        let patches = self.meta.patches.iter().zip(&self.patches);
        patches.filter_map(move |(meta, patch)| (meta.column == column).then_some(&**patch))
    }

    /// The live rows with their current values, read from the blocks. `schema` has the properties.
    pub fn read_rows(&self, disk: &Disk, schema: &Schema, monitor: &Monitor) -> Result<RowBuffer> {
        let mut rows = self.meta.stored.read(|blob, visit| {
            disk.read(blob, |block| {
                monitor.check()?;
                visit(block)
            })
        })?;
        if self.meta.columns.is_some() || !self.patches.is_empty() {
            self.apply_patches(&mut rows, schema, monitor)?;
        }
        if let Some(deleted) = &self.deleted {
            let mut kept = BooleanBufferBuilder::new(rows.len());
            kept.append_n(rows.len(), true);
            (deleted.rows.members().iter()).for_each(|row| kept.set_bit(*row as usize, false));
            rows.retain(&BooleanArray::from(kept.finish()))?;
        }
        Ok(rows)
    }

    /// Gives the stored `rows` the columns of `schema`, and their patched values.
    fn apply_patches(
        &self,
        rows: &mut RowBuffer,
        schema: &Schema,
        monitor: &Monitor,
    ) -> Result<()> {
        let (len, stored) = (rows.len(), std::mem::take(&mut rows.properties));
        let by_row = |patch: &Patch| patch.rekeyed(|position| self.stored_row(position));
        let patches = (0..schema.fields().len())
            .map(|column| self.patches_of(column).map(by_row).collect())
            .collect::<Result<Vec<Vec<Patch>>>>()?;
        for start in (0..len).step_by(CHUNK_ROWS).filter(|_| !patches.is_empty()) {
            monitor.check()?;
            let end = len.min(start + CHUNK_ROWS);
            let batch = (!stored.is_empty()).then(|| stored.slice(start..end));
            let batch = batch.transpose()?;
            let columns = schema.fields().iter().enumerate().map(|(column, field)| {
                let values = match self.meta.stored_column(column).zip(batch.as_ref()) {
                    Some((stored, batch)) => batch.column(stored).clone(),
                    None => packed_nulls(field.data_type(), end - start)?,
                };
                let (mut splice, keys) = (Splice::default(), start as u32..end as u32);
                splice.push(&values, keys.start, keys, patches[column].iter());
                Ok((field.name(), splice.finish()?, true))
            });
            let columns = columns.collect::<Result<Vec<_>>>()?;
            (rows.properties).push(RecordBatch::try_from_iter_with_nullable(columns)?)?;
        }
        Ok(())
    }
}
