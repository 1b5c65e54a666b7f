//! The properties of consecutive edges, as a list of Arrow batches.

use std::ops::Range;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::Buffer;
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::vectors::{map_columns, packed, padded_bytes};
use crate::{Error, Result};

/// Empty if the graph has no properties.
#[derive(Debug, Clone, Default)]
pub(crate) struct Properties {
    /// Each batch with the index of its first row. Vectors are [`packed`].
    batches: Vec<(usize, RecordBatch)>,
    rows: usize,
    bytes: usize,
}

impl Properties {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    /// Their size in blocks.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        for column in batch.columns() {
            self.bytes += padded_bytes(column)?;
        }
        self.batches.push((self.rows, map_columns(&batch, packed)?));
        self.rows += batch.num_rows();
        Ok(())
    }

    pub fn extend(&mut self, later: Self) {
        let moved = |(start, batch)| (self.rows + start, batch);
        self.batches.extend(later.batches.into_iter().map(moved));
        self.rows += later.rows;
        self.bytes += later.bytes;
    }

    /// Keeps the rows for which `kept` is true.
    pub fn retain(&mut self, kept: &BooleanArray) -> Result<()> {
        for (start, batch) in std::mem::take(self).batches {
            let own = kept.slice(start, batch.num_rows());
            if own.true_count() > 0 {
                self.push(filter_record_batch(&batch, &own)?)?;
            }
        }
        Ok(())
    }

    /// A non-empty range of rows as one batch. They are copied only if they span several batches.
    pub fn slice(&self, rows: Range<usize>) -> Result<RecordBatch> {
        let parts = Vec::from_iter(self.slices(rows).map(|(_, batch)| batch));
        Ok(concat_batches(parts[0].schema_ref(), &parts)?)
    }

    /// The parts of the batches that hold `rows`, each with the index of its first row.
    pub fn slices(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, RecordBatch)> {
        let first =
            (self.batches).partition_point(|(start, it)| start + it.num_rows() <= rows.start);
        let batches = self.batches[first..].iter();
        batches
            .take_while(move |(start, _)| *start < rows.end)
            .map(move |(start, batch)| {
                let offset = rows.start.saturating_sub(*start);
                let len = batch.num_rows().min(rows.end - start) - offset;
                (start + offset, batch.slice(offset, len))
            })
    }

    /// The same rows in one batch, so that slicing them never copies.
    pub fn concatenated(&self) -> Result<Self> {
        let batches = vec![(0, self.slice(0..self.rows)?)];
        Ok(Self { batches, ..*self })
    }
}

/// One batch as an Arrow IPC stream.
pub(crate) fn encode_properties(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

/// The batch of [`encode_properties`]. Its arrays point into `stream` where that is aligned.
pub(crate) fn decode_properties(mut stream: Buffer) -> Result<RecordBatch> {
    let batch = StreamDecoder::new().decode(&mut stream);
    batch
        .map_err(Error::damaged)?
        .ok_or_else(|| Error::damaged("a block has no properties"))
}
