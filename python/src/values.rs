//! Parameters and options, from the plain values that `tidegraph/_values.py` makes.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyList, PyString, PyTuple};
use tidegraph::{Options, Params, Span, Timestamp, Value, named_options};

/// A list gives positional parameters, and a dict named ones.
pub fn params(given: &Bound<'_, PyAny>) -> PyResult<Params> {
    Ok(match given.cast::<PyDict>() {
        Ok(dict) => Params::Named(named(dict)?),
        Err(_) => Params::Positional(list(given.cast()?)?),
    })
}

pub fn options(given: &Bound<'_, PyDict>) -> PyResult<Options> {
    let named = named(given)?;
    let pairs = named.iter().map(|(name, value)| (&**name, value.clone()));
    Ok(named_options(pairs))
}

fn named(dict: &Bound<'_, PyDict>) -> PyResult<Vec<(String, Value)>> {
    let entries = dict.iter();
    (entries.map(|(name, given)| Ok((name.extract()?, value(&given)?)))).collect()
}

fn list(items: &Bound<'_, PyList>) -> PyResult<Vec<Value>> {
    items.iter().map(|item| value(&item)).collect()
}

fn value(given: &Bound<'_, PyAny>) -> PyResult<Value> {
    Ok(if given.is_none() {
        Value::Null
    } else if given.is_instance_of::<PyString>() {
        Value::Text(given.extract()?)
    } else if given.is_instance_of::<PyBool>() {
        Value::Boolean(given.extract()?)
    } else if given.is_instance_of::<PyFloat>() {
        Value::Double(given.extract()?)
    } else if let Ok(items) = given.cast::<PyList>() {
        Value::List(list(items)?)
    } else if given.is_instance_of::<PyTuple>() {
        match given.extract::<(String, i64)>()? {
            (tag, micros) if tag == "time" => Value::Timestamp(Timestamp(micros)),
            (_, micros) => Value::Span(Span(micros)),
        }
    } else {
        Value::Integer(given.extract()?)
    })
}
