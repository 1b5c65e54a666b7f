//! Arrow columns as lists of Python values, several times faster than pyarrow makes them.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, DurationMicrosecondType, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType,
    UInt64Type,
};
use arrow::temporal_conversions::timestamp_us_to_datetime;
use chrono::{Datelike, Timelike};
use pyo3::prelude::*;
use pyo3::types::{PyDateTime, PyDelta, PyDict, PyList, PyTzInfo};
use tidegraph::Span;

use crate::errors::InvalidError;

type List<'py> = Bound<'py, PyList>;

/// The values of a column, as pyarrow would give them. A rare type, such as a map, is left to it.
pub fn list<'py>(py: Python<'py>, column: &dyn Array) -> PyResult<Option<List<'py>>> {
    use DataType::*;
    let convert = |to: &DataType| match cast(column, to) {
        Ok(converted) => list(py, &converted),
        Err(_) => Ok(None),
    };
    let values = match column.data_type() {
        Null => PyList::new(py, vec![None::<bool>; column.len()]),
        Boolean => PyList::new(py, column.as_boolean()),
        Int64 => PyList::new(py, column.as_primitive::<Int64Type>()),
        UInt64 => PyList::new(py, column.as_primitive::<UInt64Type>()),
        Float64 => PyList::new(py, column.as_primitive::<Float64Type>()),
        Utf8 => PyList::new(py, column.as_string::<i32>()),
        Utf8View => PyList::new(py, column.as_string_view()),
        LargeUtf8 => return convert(&Utf8View),
        narrow if narrow.is_integer() => return convert(&Int64),
        narrow if narrow.is_floating() => return convert(&Float64),
        Dictionary(_, values) => return convert(values),
        FixedSizeList(item, _) | LargeList(item) => return convert(&List(item.clone())),
        Timestamp(TimeUnit::Microsecond, zone) => {
            let zone = match zone.as_deref() {
                None => None,
                Some("UTC" | "+00:00") => Some(PyTzInfo::utc(py)?),
                Some(_) => return Ok(None),
            };
            let times = column.as_primitive::<TimestampMicrosecondType>();
            map_valid(py, times, |micros| datetime(py, micros, zone.as_deref()))
        }
        Duration(TimeUnit::Microsecond) => {
            let durations = column.as_primitive::<DurationMicrosecondType>();
            map_valid(py, durations, |micros| {
                let (days, rest) = (micros / Span::DAY.0, micros % Span::DAY.0);
                let (seconds, micros) = (rest / 1_000_000, rest % 1_000_000);
                PyDelta::new(py, days as i32, seconds as i32, micros as i32, true)
            })
        }
        Date32 => {
            let times = convert(&Timestamp(TimeUnit::Microsecond, None))?;
            return map_objects(times, |time| time.call_method0("date"));
        }
        decimal if decimal.is_decimal() => {
            let decimal = py.import("decimal")?.getattr("Decimal")?;
            return map_objects(convert(&Utf8)?, |text| decimal.call1((text,)));
        }
        List(_) => {
            let lists = column.as_list::<i32>();
            let offsets = lists.value_offsets();
            let (first, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
            let Some(items) = list(py, &lists.values().slice(first, end - first))? else {
                return Ok(None);
            };
            map_valid(py, valid_rows(column), |row| {
                let [start, end] = [row, row + 1].map(|at| offsets[at] as usize - first);
                Ok(items.get_slice(start, end))
            })
        }
        Struct(fields) => {
            let children = column.as_struct().columns().iter().map(|it| list(py, it));
            let Some(children) = children.collect::<PyResult<Option<Vec<_>>>>()? else {
                return Ok(None);
            };
            map_valid(py, valid_rows(column), |row| {
                let dict = PyDict::new(py);
                for (field, values) in fields.iter().zip(&children) {
                    dict.set_item(field.name(), values.get_item(row)?)?;
                }
                Ok(dict)
            })
        }
        _ => return Ok(None),
    };
    values.map(Some)
}

/// Each row's index, or `None` where it is NULL.
fn valid_rows(column: &dyn Array) -> impl Iterator<Item = Option<usize>> {
    (0..column.len()).map(|row| column.is_valid(row).then_some(row))
}

fn map_valid<'py, T, U: IntoPyObject<'py>>(
    py: Python<'py>,
    values: impl IntoIterator<Item = Option<T>>,
    convert: impl Fn(T) -> PyResult<U>,
) -> PyResult<List<'py>> {
    let values = values.into_iter().map(|it| it.map(&convert).transpose());
    PyList::new(py, values.collect::<PyResult<Vec<_>>>()?)
}

fn map_objects<'py>(
    values: Option<List<'py>>,
    convert: impl Fn(Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Option<List<'py>>> {
    let map = |values: List<'py>| {
        let valid = values.iter().map(|it| (!it.is_none()).then_some(it));
        map_valid(values.py(), valid, &convert)
    };
    values.map(map).transpose()
}

fn datetime<'py>(
    py: Python<'py>,
    micros: i64,
    zone: Option<&Bound<'py, PyTzInfo>>,
) -> PyResult<Bound<'py, PyDateTime>> {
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
        zone,
    )
}
