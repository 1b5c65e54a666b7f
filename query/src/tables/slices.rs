//! Makes a batch report the memory that its own rows take.
//!
//! DataFusion counts the whole allocation that a buffer is a slice of towards the memory limit. That
//! would be a whole index file, or a whole data frame, for each batch.

use arrow::array::{ArrayData, RecordBatch, UInt64Array, make_array};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::compute::take;
use arrow::datatypes::DataType;
use bytes::Bytes;

use crate::Result;

/// A buffer with fewer unused bytes than this is left as it is.
const MAX_UNUSED_BYTES: usize = 16 << 10;

pub fn with_exact_sizes(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.num_columns() == 0 {
        return Ok(batch);
    }
    let mut columns = Vec::with_capacity(batch.num_columns());
    for column in batch.columns() {
        let data = column.to_data();
        let used = data.get_slice_memory_size()?;
        columns.push(match data.data_type() {
            _ if data.get_buffer_memory_size() <= used + MAX_UNUSED_BYTES => column.clone(),
            kind if kind.is_primitive()
                || matches!(kind, DataType::Utf8View | DataType::Boolean) =>
            {
                make_array(rewrapped(data))
            }
            _ if data.get_buffer_memory_size() <= 2 * used => column.clone(),
            // An array with offsets shares its values with other slices, so it is copied.
            _ => take(
                column,
                &UInt64Array::from_iter_values(0..data.len() as u64),
                None,
            )?,
        });
    }
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}

/// The same bytes, with each buffer as an allocation of its own.
#[allow(unsafe_code)]
fn rewrapped(data: ArrayData) -> ArrayData {
    let rewrap = |buffer: &Buffer| Buffer::from(Bytes::from_owner(Owner(buffer.clone())));
    let buffers = data.buffers().iter().map(rewrap).collect();
    let nulls = data.nulls().map(|nulls| {
        let bits = rewrap(&nulls.inner().sliced());
        BooleanBuffer::new(bits, 0, nulls.len()).into()
    });
    let builder = data.into_builder().buffers(buffers).nulls(nulls);
    // SAFETY: the buffers hold the same bytes as those of `data`, which is valid.
    unsafe { builder.build_unchecked() }
}

struct Owner(Buffer);

impl AsRef<[u8]> for Owner {
    fn as_ref(&self) -> &[u8] {
        self.0.as_slice()
    }
}
