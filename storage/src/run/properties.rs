//! A run's properties in order of position, as Arrow chunks that are read in place.

use std::sync::OnceLock;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::compute::take_record_batch;

use super::column::{Column, Sections};
use crate::Result;
use crate::properties::{Properties, decode_properties, encode_properties};

pub(crate) const CHUNK_ROWS: usize = 8192;

pub(crate) struct PropertyChunks(Vec<(Column<u8>, OnceLock<RecordBatch>)>);

/// The chunks of a new run. Each is made when it is asked for, so that a file takes them one by one.
pub(super) struct Unwritten {
    properties: Properties,
    /// The row at each position. Empty if the graph has no properties.
    arrival: ScalarBuffer<u32>,
}

impl Unwritten {
    pub fn new(properties: &Properties, arrival: &ScalarBuffer<u32>) -> Result<Self> {
        let (properties, rows) = match properties {
            none if none.is_empty() => (none.clone(), 0),
            in_order if arrival.is_sorted() => (in_order.clone(), arrival.len()),
            scattered => (scattered.joined()?, arrival.len()),
        };
        let arrival = arrival.slice(0, rows);
        Ok(Self {
            properties,
            arrival,
        })
    }

    /// One section a chunk.
    pub fn sections(&self) -> impl Iterator<Item = Result<Buffer>> {
        self.arrival.chunks(CHUNK_ROWS).map(|rows| {
            let bounds = |(least, most): (u32, u32), row: &u32| (least.min(*row), most.max(*row));
            let (least, most) = rows.iter().fold((u32::MAX, 0), bounds);
            let around = self.properties.slice(least as usize..most as usize + 1)?;
            let rows = UInt32Array::from_iter_values(rows.iter().map(|row| row - least));
            Ok(encode_properties(&take_record_batch(&around, &rows)?)?.into())
        })
    }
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
