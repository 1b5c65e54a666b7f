//! Stores new values for rows that keep their positions.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};

use super::RelationWriter;
use crate::Result;
use crate::catalog::PatchMeta;
use crate::segment::{Patch, SegmentReader};
use crate::version::Change;

impl RelationWriter<'_> {
    /// Sets the columns of `values`, other than key columns, in the rows `row_ids`, which ascend.
    pub(super) fn patch(&mut self, row_ids: &[u64], values: &RecordBatch) -> Result<()> {
        let schema = self.meta.schema.clone();
        let properties = schema.properties().iter().enumerate();
        let properties = properties.filter(|(_, it)| !schema.is_key_column(&it.name));
        let columns =
            properties.filter_map(|(index, it)| Some((index, values.column_by_name(&it.name)?)));
        let columns = Vec::from_iter(columns);
        let mut start = 0;
        while start < row_ids.len() && !columns.is_empty() {
            // Appends and rewrites change the segments, but never a row id.
            let (mut ordinal, mut first_row, segments) = (0, 0, self.segments()?);
            while first_row + segments[ordinal].len() <= row_ids[start] {
                (first_row, ordinal) = (first_row + segments[ordinal].len(), ordinal + 1);
            }
            let end = row_ids.partition_point(|row| *row < first_row + segments[ordinal].len());
            let rows = (row_ids[start..end].iter()).map(|row| (row - first_row) as u32);
            let positions = segments[ordinal].positions_of(rows);
            let own = |(index, values): &(usize, &ArrayRef)| {
                Ok((
                    *index,
                    Patch::new(positions.clone(), &values.slice(start, end - start))?,
                ))
            };
            let patches = columns.iter().map(own).collect::<Result<_>>()?;
            let earliest = segments[ordinal].time(positions.iter().copied().min().unwrap_or(0));
            self.record(Change::update(earliest));
            self.patch_segment(ordinal, patches)?;
            start = end;
        }
        Ok(())
    }

    fn patch_segment(&mut self, ordinal: usize, patches: Vec<(usize, Patch)>) -> Result<()> {
        let mut later = self.segments()?.split_off(ordinal);
        let mut segment = later.remove(0);
        let mut merged = Vec::new();
        for (column, patch) in patches {
            merged.push((column, self.merge_patches(&mut segment, column, patch)?));
        }
        let existing = segment.patches.iter().map(|patch| patch.bytes);
        let bytes = existing.chain(merged.iter().map(|(_, it)| it.bytes)).sum();
        let is_rewritten = !self.config().allow_patches(&segment.meta.stored, bytes);
        for (column, patch) in merged {
            let blob = match is_rewritten {
                // The segment is only read, and this record of it is never stored.
                true => segment.meta.stored.blocks,
                false => self.statement.write_bytes(&patch.encode()?, true)?,
            };
            segment.meta.patches.push(PatchMeta { column, blob });
            segment.patches.push(Arc::new(patch));
        }
        match is_rewritten {
            true => self.add(self.read_rows(&segment)?)?,
            false => self.segments()?.push(segment),
        }
        // An index that is still being built is only waited for if segments follow it.
        if !later.is_empty() {
            self.segments()?.append(&mut later);
        }
        Ok(())
    }

    /// Takes the latest small patches of `column` out of `segment`, and merges `patch` with them.
    /// So a column has few patches, and each value is rewritten only a few times.
    fn merge_patches(
        &self,
        segment: &mut SegmentReader,
        column: usize,
        mut patch: Patch,
    ) -> Result<Patch> {
        while let Some(last) = (segment.meta.patches.iter()).rposition(|it| it.column == column)
            && (self.config()).should_merge(segment.patches[last].bytes, patch.bytes)
        {
            segment.meta.patches.remove(last);
            patch = segment.patches.remove(last).merged(&patch)?;
        }
        Ok(patch)
    }
}
