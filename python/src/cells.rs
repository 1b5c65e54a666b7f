//! Arrow columns as lists of Python values, several times faster than pyarrow makes them.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType};
use arrow::temporal_conversions::timestamp_us_to_datetime;
use chrono::{Datelike, Timelike};
use pyo3::prelude::*;
use pyo3::types::{PyDateTime, PyList};

use crate::errors::InvalidError;

/// The values of a column of one of a graph's own scalar types. Others are left to pyarrow.
pub fn list<'py>(py: Python<'py>, column: &dyn Array) -> PyResult<Option<Bound<'py, PyList>>> {
    let list = match column.data_type() {
        DataType::Boolean => PyList::new(py, column.as_boolean()),
        DataType::Int64 => PyList::new(py, column.as_primitive::<Int64Type>()),
        DataType::Float64 => PyList::new(py, column.as_primitive::<Float64Type>()),
        DataType::Utf8 => PyList::new(py, column.as_string::<i32>()),
        DataType::Utf8View => PyList::new(py, column.as_string_view()),
        DataType::Timestamp(TimeUnit::Microsecond, None) => {
            let times = column.as_primitive::<TimestampMicrosecondType>().iter();
            let times = times.map(|micros| micros.map(|it| datetime(py, it)).transpose());
            PyList::new(py, times.collect::<PyResult<Vec<_>>>()?)
        }
        _ => return Ok(None),
    };
    list.map(Some)
}

fn datetime(py: Python<'_>, micros: i64) -> PyResult<Bound<'_, PyDateTime>> {
    let time = timestamp_us_to_datetime(micros).filter(|time| (1..=9999).contains(&time.year()));
    let time = time.ok_or_else(|| InvalidError::new_err("a time lies outside Python's years"))?;
    let parts = [
        time.month(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
    ];
    let [month, day, hour, minute, second] = parts.map(|part| part as u8);
    let micros = time.nanosecond() / 1000;
    PyDateTime::new(
        py,
        time.year(),
        month,
        day,
        hour,
        minute,
        second,
        micros,
        None,
    )
}
