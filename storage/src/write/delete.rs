//! Removes edges from a graph, by rebuilding the segments that hold them.
//!
//! Nodes keep their internal ids, so the other segments stay as they are. A node that loses its
//! last edge keeps its name, hidden, until the graph is compacted.

use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use tidegraph_core::Monitor;

use crate::block::RowBuffer;
use crate::index::SegmentIndex;
use crate::version::Removal;
use crate::write::GraphWriter;
use crate::{Error, Result, Snapshot};

/// An index addresses its long names by 32-bit offsets.
const MAX_NAME_BYTES: usize = 1 << 31;

/// A deletion in progress. Its edges go together at [`commit`](Self::commit), or never.
///
/// Other writers wait while it exists, so its [`snapshot`](Self::snapshot) stays the latest.
pub struct Deletion<'a> {
    writer: GraphWriter<'a>,
    marks: DeleteMask,
}

impl<'a> Deletion<'a> {
    pub(crate) fn new(writer: GraphWriter<'a>) -> Self {
        let marks = DeleteMask::new(writer.before.segments());
        Self { writer, marks }
    }

    /// The graph that edges are being removed from.
    pub fn snapshot(&self) -> &Snapshot {
        &self.writer.before
    }

    /// Marks the edges with these [row ids](Snapshot::row_id), in any order and with any repeats.
    pub fn remove(&mut self, row_ids: &[u64]) -> Result<()> {
        self.marks.add(self.writer.before.segments(), row_ids)
    }

    /// Removes the edges durably, and returns their number.
    pub fn commit(mut self, monitor: &Monitor) -> Result<u64> {
        let Some((removed, last)) = self.marks.apply(&mut self.writer, false, monitor)? else {
            return Ok(0);
        };
        self.writer.add(last)?;
        monitor.check()?;
        self.writer.commit()?;
        Ok(removed)
    }
}

/// For each segment that loses rows, a mask of those that it keeps.
pub(crate) struct DeleteMask(Vec<Option<BooleanBufferBuilder>>);

impl DeleteMask {
    pub fn new(segments: &[Arc<SegmentIndex>]) -> Self {
        Self(segments.iter().map(|_| None).collect())
    }

    pub fn add(&mut self, segments: &[Arc<SegmentIndex>], row_ids: &[u64]) -> Result<()> {
        for &row in row_ids {
            let index = segments.partition_point(|segment| segment.meta.rows().end <= row);
            let Some(segment) = segments.get(index).map(|segment| &segment.meta) else {
                return Err(Error::Invalid(format!("the graph has no row {row}")));
            };
            let kept = self.0[index].get_or_insert_with(|| {
                let mut all = BooleanBufferBuilder::new(segment.edges as usize);
                all.append_n(segment.edges as usize, true);
                all
            });
            kept.set_bit((row - segment.first_row) as usize, false);
        }
        Ok(())
    }

    /// Removes the marked rows from `writer`, if there are any. Returns their number, and the
    /// rebuilt rows that the caller must add last. With `will_append`, every name is kept.
    pub fn apply(
        self,
        writer: &mut GraphWriter,
        will_append: bool,
        monitor: &Monitor,
    ) -> Result<Option<(u64, RowBuffer)>> {
        let finish = |mut kept: BooleanBufferBuilder| BooleanArray::from(kept.finish());
        let kept = Vec::from_iter(self.0.into_iter().map(|kept| kept.map(finish)));
        let Some(removal) = removal(writer.segments()?, &kept) else {
            return Ok(None);
        };
        let mut segments = Vec::from_iter(std::mem::take(writer.segments()?).into_iter().zip(kept));
        // Only later segments use the names of a segment.
        let is_emptied = |kept: &BooleanArray| kept.true_count() == 0;
        while let Some((_, Some(kept))) = segments.last()
            && is_emptied(kept)
            && !will_append
        {
            segments.pop();
        }
        let (mut pending, total) = (RowBuffer::default(), segments.len() as u64);
        for (done, (segment, kept)) in (0..).zip(segments) {
            monitor.check()?;
            let has_only_names = pending.len() == 0 && pending.names.len() > 0;
            if kept.is_none() && !has_only_names {
                writer.add(std::mem::take(&mut pending))?;
                writer.keep(segment)?;
                continue;
            }
            monitor.progress("deleting", done, Some(total));
            let mut rows = writer.rows_of(&segment.meta)?;
            if let Some(kept) = kept {
                rows.retain(&kept)?;
            }
            if pending.len() > 0 && rows.len() > 0 && !writer.config().fit(&pending, &rows) {
                writer.add(std::mem::take(&mut pending))?;
            }
            pending.extend(rows);
            if pending.names.bytes() > MAX_NAME_BYTES {
                let message = "this DELETE leaves too many ids in one segment; \
                               delete fewer rows at a time, with a COMPACT after each";
                return Err(Error::Invalid(message.into()));
            }
        }
        writer.graph.deletions.add(removal);
        Ok(Some((removal.rows, pending)))
    }
}

/// What is removed if each segment keeps only `kept`; `None` if that is nothing.
fn removal(segments: &[Arc<SegmentIndex>], kept: &[Option<BooleanArray>]) -> Option<Removal> {
    let parts = segments.iter().zip(kept).filter_map(|(segment, kept)| {
        let kept = kept.as_ref()?;
        let is_removed = |row: usize| !kept.value(row);
        let first_row = (0..kept.len()).find(|row| is_removed(*row))?;
        let mut row_ids = segment.rows.all().iter();
        let position = row_ids.position(|row| is_removed(*row as usize))?;
        let earliest = segment.time(position as u32);
        Some(Removal {
            first_row: segment.meta.first_row + first_row as u64,
            rows: kept.false_count() as u64,
            earliest,
        })
    });
    parts.reduce(|first, later| Removal {
        first_row: first.first_row,
        rows: first.rows + later.rows,
        earliest: first.earliest.min(later.earliest),
    })
}
