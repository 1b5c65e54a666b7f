//! Arrow streams in and out, through Arrow's PyCapsule interface. No values are copied.

use std::ffi::CStr;

use arrow::array::RecordBatchReader;
use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::InvalidError;

const NAME: &CStr = c"arrow_array_stream";

/// The rows of an object with `__arrow_c_stream__`.
#[allow(unsafe_code)]
pub fn import(source: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = source.call_method0("__arrow_c_stream__")?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(NAME))?;
    // SAFETY: a capsule of this name holds an ArrowArrayStream, and lives until the end of this
    // function. The stream is moved out and left marked as released, as the interface asks.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.cast().as_ptr()) };
    reader.map_err(|error| InvalidError::new_err(format!("these rows are not a table: {error}")))
}

/// What `__arrow_c_stream__` returns.
pub fn export(
    py: Python<'_>,
    rows: impl RecordBatchReader + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(rows)), NAME)
}
