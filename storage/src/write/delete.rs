//! Removes rows: by marking them deleted, or by rewriting a segment that loses many.
//!
//! Nodes keep their internal ids, so the other segments stay as they are. A node that loses its
//! last edge keeps its name, hidden, until the graph is compacted.

use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use tidegraph_core::Timestamp;

use super::RelationWriter;
use crate::block::RowBuffer;
use crate::segment::{DeletedRows, SegmentReader};
use crate::version::Change;
use crate::{Error, Result};

/// An index addresses its long names by 32-bit offsets.
const MAX_NAME_BYTES: usize = 1 << 31;

/// A deletion from a graph or a table. Its rows go together at [`commit`](Self::commit), or never.
///
/// Other writers wait while it exists, so the row ids of the latest snapshot stay valid.
pub struct Deletion<'a> {
    writer: RelationWriter<'a>,
    mask: DeleteMask,
}

impl<'a> Deletion<'a> {
    pub(crate) fn new(writer: RelationWriter<'a>) -> Self {
        let mask = DeleteMask::new(writer.meta.rows);
        Self { writer, mask }
    }

    /// Marks the rows with these [row ids](crate::Snapshot::row_id), in any order and with any
    /// repeats.
    pub fn remove(&mut self, row_ids: &[u64]) -> Result<()> {
        self.mask.add(row_ids)
    }

    /// Removes the rows, and returns their number.
    pub fn commit(mut self) -> Result<u64> {
        let deleted = self.writer.delete(self.mask)?;
        if deleted > 0 {
            self.writer.seal()?;
            self.writer.monitor.check()?;
            self.writer.commit()?;
        }
        Ok(deleted)
    }
}

/// A set of row ids.
pub(super) struct DeleteMask {
    /// It ends with the last row id in the set.
    bits: BooleanBufferBuilder,
    rows: u64,
}

impl DeleteMask {
    /// An empty set, for a graph or table of so many `rows`.
    pub fn new(rows: u64) -> Self {
        let bits = BooleanBufferBuilder::new(0);
        Self { bits, rows }
    }

    pub fn add(&mut self, row_ids: &[u64]) -> Result<()> {
        let end = row_ids
            .iter()
            .max()
            .map_or(0, |last| last.saturating_add(1));
        if end > self.rows {
            return Err(Error::Invalid(format!("there is no row {}", end - 1)));
        }
        self.bits.resize(self.bits.len().max(end as usize));
        (row_ids.iter()).for_each(|row| self.bits.set_bit(*row as usize, true));
        Ok(())
    }
}

impl RelationWriter<'_> {
    /// Removes the rows of `mask`, and returns their number. Pending rows stay after all others.
    pub(super) fn delete(&mut self, mut mask: DeleteMask) -> Result<u64> {
        if mask.bits.is_empty() {
            return Ok(0);
        }
        let segments = std::mem::take(self.segments()?);
        (mask.bits).resize(segments.iter().map(SegmentReader::len).sum::<u64>() as usize);
        let (mask, mut start) = (mask.bits.finish(), 0);
        let mut segments = Vec::from_iter(segments.into_iter().map(|segment| {
            let len = segment.len() as usize;
            let own = mask.slice(start, len);
            start += len;
            (own.count_set_bits() as u64, own, segment)
        }));
        let deleted = segments.iter().map(|(count, ..)| count).sum();
        let first_deleted = mask.set_indices().next().unwrap_or(0) as u64;
        self.record(Change {
            first_deleted,
            deleted,
            earliest: Timestamp::MAX.0,
        });
        // Only later segments use the names of a segment.
        while self.pending.len() == 0
            && let Some((.., last)) = segments.pop_if(|(count, _, it)| *count == it.len())
        {
            let first = last.live_runs(0..last.meta.stored.rows as u32).next();
            self.record(Change::update(last.time(first.map_or(0, |run| run.start))));
        }
        let rewritten = self.delete_from(segments)?;
        let (appended, config) = (
            std::mem::replace(&mut self.pending, rewritten),
            self.config(),
        );
        // A large segment is kept apart from the new rows, so that later commits skip it.
        if self.pending.bytes() as u64 >= config.bulk_bytes || !config.fit(&self.pending, &appended)
        {
            self.flush_rewritten()?;
        }
        self.pending.extend(appended);
        Ok(deleted)
    }

    /// Adds each segment without the rows of its mask. Gives the last rewritten rows, which the
    /// caller must add.
    fn delete_from(
        &mut self,
        segments: Vec<(u64, BooleanBuffer, SegmentReader)>,
    ) -> Result<RowBuffer> {
        let (mut rewritten, total) = (RowBuffer::default(), segments.len() as u64);
        for (done, (count, mask, mut segment)) in (0..).zip(segments) {
            self.monitor.check()?;
            self.monitor.progress("deleting", done, Some(total));
            let stored = &segment.meta.stored;
            let all_deleted = stored.rows - segment.len() + count;
            // The names of a segment that lost every row must go into the next.
            let has_only_names = rewritten.len() == 0 && rewritten.names.len() > 0;
            if !has_only_names && (count == 0 || self.config().allow_deleted(stored, all_deleted)) {
                self.add(std::mem::take(&mut rewritten))?;
                if count > 0 {
                    self.mark_deleted(&mut segment, &mask)?;
                }
                self.segments()?.push(segment);
                continue;
            }
            let mut rows = self.read_rows(&segment)?;
            let earliest = mask.set_indices().map(|row| rows.ts.get(row).copied());
            let earliest = earliest.map(|ts| ts.unwrap_or(Timestamp::MIN)).min();
            self.record(Change::update(earliest.unwrap_or(Timestamp::MAX)));
            rows.retain(&BooleanArray::from(!&mask))?;
            if rewritten.len() > 0 && rows.len() > 0 && !self.config().fit(&rewritten, &rows) {
                self.add(std::mem::take(&mut rewritten))?;
            }
            rewritten.extend(rows);
            if rewritten.names.bytes() > MAX_NAME_BYTES {
                let message = "this DELETE leaves too many ids in one segment; \
                               delete fewer rows at a time, with a COMPACT after each";
                return Err(Error::Invalid(message.into()));
            }
        }
        Ok(rewritten)
    }

    /// Adds the pending rows as a segment of their own. Names without rows stay pending.
    fn flush_rewritten(&mut self) -> Result<()> {
        if self.pending.len() == 0 {
            return Ok(());
        }
        let rows = std::mem::take(&mut self.pending);
        self.add(rows)
    }

    fn mark_deleted(&mut self, segment: &mut SegmentReader, mask: &BooleanBuffer) -> Result<()> {
        let positions = segment.positions_of(mask.set_indices_u32());
        let first = positions.iter().copied().min().unwrap_or(0);
        self.record(Change::update(segment.time(first)));
        let edges = segment.index.edges().map(|edges| &**edges);
        let deleted = DeletedRows::extended(segment.deleted.as_deref(), &positions, edges);
        segment.meta.deleted = Some(self.statement.write_bytes(&deleted.encode(), false)?);
        segment.deleted = Some(Arc::new(deleted));
        Ok(())
    }
}
