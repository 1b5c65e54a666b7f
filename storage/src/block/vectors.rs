//! Vector columns in which NULL takes no space.
//!
//! Arrow gives a NULL vector the full width, and most rows of a chat graph have one. So in memory
//! and in indexes, vectors are variable-length lists with the width as metadata. Blocks and readers
//! get fixed-size lists.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, LargeListArray, RecordBatch, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, Field};

use crate::Result;

/// The key of the width, in the metadata of a packed column's items.
const WIDTH: &str = "width";

/// Removes the space of NULLs from a vector column. A column without NULLs is not copied.
pub(crate) fn packed(values: &ArrayRef) -> Result<ArrayRef> {
    let Some(vectors) = values.as_fixed_size_list_opt() else {
        return Ok(values.clone());
    };
    let (width, item) = (vectors.value_length() as usize, vectors.value_type());
    let items = match vectors.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            let present = filter(vectors, &BooleanArray::new(nulls.inner().clone(), None))?;
            present.as_fixed_size_list().values().clone()
        }
        None => vectors.values().clone(),
    };
    let lengths = (0..vectors.len()).map(|row| width * usize::from(vectors.is_valid(row)));
    let metadata = std::collections::HashMap::from([(WIDTH.to_owned(), width.to_string())]);
    Ok(Arc::new(LargeListArray::try_new(
        Arc::new(Field::new_list_field(item, true).with_metadata(metadata)),
        OffsetBuffer::from_lengths(lengths),
        items,
        vectors.nulls().cloned(),
    )?))
}

/// A [`packed`] column of NULLs.
pub(crate) fn packed_nulls(data_type: &DataType, len: usize) -> Result<ArrayRef> {
    let empty = packed(&new_null_array(data_type, 0))?;
    Ok(new_null_array(empty.data_type(), len))
}

/// Undoes [`packed`].
pub(crate) fn padded(values: &ArrayRef) -> Result<ArrayRef> {
    let Some((item, width)) = packing(values) else {
        return Ok(values.clone());
    };
    Ok(cast(
        values,
        &DataType::new_fixed_size_list(item.clone(), width, true),
    )?)
}

/// The bytes that `values` take when they are [`padded`].
pub(crate) fn padded_bytes(values: &ArrayRef) -> Result<usize> {
    Ok(match packing(values) {
        Some((item, width)) => values.len() * width as usize * item.primitive_width().unwrap_or(0),
        None => values.to_data().get_slice_memory_size()?,
    })
}

/// Applies `change`, which is [`packed`] or [`padded`], to each column of `batch`.
pub(crate) fn map_columns(
    batch: &RecordBatch,
    change: fn(&ArrayRef) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    let fields = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns = fields.map(|(field, values)| Ok((field.name(), change(values)?, true)));
    let columns: Vec<_> = columns.collect::<Result<_>>()?;
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

/// The type of the items and the width, if `values` are packed.
fn packing(values: &ArrayRef) -> Option<(&DataType, i32)> {
    let DataType::LargeList(item) = values.data_type() else {
        return None;
    };
    Some((item.data_type(), item.metadata().get(WIDTH)?.parse().ok()?))
}
