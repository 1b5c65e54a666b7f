//! A segment's properties in order of position, as Arrow chunks that are read without a copy.

use std::sync::OnceLock;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::compute::take_record_batch;

use super::column::{Column, SectionReader};
use crate::Result;
use crate::block::{Properties, decode_properties, encode_properties};

pub(crate) const CHUNK_ROWS: usize = 8192;

pub(crate) struct PropertyChunks(Vec<(Column<u8>, OnceLock<RecordBatch>)>);

/// The chunks of a new index. They are encoded one at a time, as the file is written.
pub(super) struct PendingChunks {
    properties: Properties,
    /// The row at each position. Empty if the graph has no properties.
    rows: ScalarBuffer<u32>,
}

impl PendingChunks {
    pub fn new(properties: &Properties, rows: &ScalarBuffer<u32>) -> Result<Self> {
        let (properties, len) = match properties {
            none if none.is_empty() => (none.clone(), 0),
            in_order if rows.is_sorted() => (in_order.clone(), rows.len()),
            scattered => (scattered.concatenated()?, rows.len()),
        };
        let rows = rows.slice(0, len);
        Ok(Self { properties, rows })
    }

    /// One section for each chunk.
    pub fn sections(&self) -> impl Iterator<Item = Result<Buffer>> {
        self.rows.chunks(CHUNK_ROWS).map(|rows| {
            let bounds = |(min, max): (u32, u32), row: &u32| (min.min(*row), max.max(*row));
            let (min, max) = rows.iter().fold((u32::MAX, 0), bounds);
            let covering = self.properties.slice(min as usize..max as usize + 1)?;
            let rows = UInt32Array::from_iter_values(rows.iter().map(|row| row - min));
            Ok(encode_properties(&take_record_batch(&covering, &rows)?)?.into())
        })
    }
}

impl PropertyChunks {
    /// Takes all the sections that are left.
    pub(super) fn new(mut sections: SectionReader) -> Self {
        let chunks = (0..sections.remaining()).map(|_| (sections.take(), OnceLock::new()));
        Self(chunks.collect())
    }

    pub fn chunk(&self, number: usize) -> &RecordBatch {
        let (bytes, decoded) = &self.0[number];
        decoded.get_or_init(|| {
            let stream = bytes.share(0..bytes.len()).into_inner();
            decode_properties(stream).expect("the bytes passed their checksum")
        })
    }
}
