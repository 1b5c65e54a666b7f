//! A run's properties in order of position, as Arrow chunks that are read in place.

use std::sync::OnceLock;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::buffer::Buffer;
use arrow::compute::take_record_batch;

use super::column::{Column, Sections};
use crate::Result;
use crate::rows::{decode_properties, encode_properties};

pub(crate) const CHUNK_ROWS: usize = 8192;

pub(crate) struct PropertyChunks(Vec<(Column<u8>, OnceLock<RecordBatch>)>);

/// One section a chunk; none if the graph has no properties.
pub(super) fn build(properties: Option<&RecordBatch>, arrival: &[u32]) -> Result<Vec<Buffer>> {
    let Some(properties) = properties else {
        return Ok(Vec::new());
    };
    let encode = |rows: &[u32]| {
        let chunk = take_record_batch(properties, &UInt32Array::from(rows.to_vec()))?;
        Ok(encode_properties(&chunk)?.into())
    };
    arrival.chunks(CHUNK_ROWS).map(encode).collect()
}

impl PropertyChunks {
    /// Takes all the sections that are left.
    pub(super) fn new(mut sections: Sections) -> Self {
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
