//! Vectors that NumPy and PyTorch take over without a copy, through NumPy's array interface.

use std::any::Any;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tidegraph::batches::{Batch, Edges, HistoryArrays};

/// A type that NumPy lays out as Rust does.
trait Element: Send + Sync + 'static {
    const TYPE: &str;
}

impl Element for bool {
    const TYPE: &str = "|b1";
}

impl Element for i64 {
    const TYPE: &str = "<i8";
}

impl Element for f32 {
    const TYPE: &str = "<f4";
}

#[pyclass(frozen, module = "tidegraph._native")]
pub struct Array {
    /// Owns the memory. Rust never reads it again, so Python may write to it.
    _values: Box<dyn Any + Send + Sync>,
    address: usize,
    element: &'static str,
    shape: Vec<usize>,
}

impl Array {
    fn new<T: Element>(mut values: Vec<T>, shape: &[usize]) -> Self {
        assert_eq!(values.len(), shape.iter().product::<usize>());
        Self {
            address: values.as_mut_ptr().expose_provenance(),
            _values: Box::new(values),
            element: T::TYPE,
            shape: shape.to_vec(),
        }
    }
}

#[pymethods]
impl Array {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", self.element)?;
        interface.set_item("shape", PyTuple::new(py, &self.shape)?)?;
        interface.set_item("data", (self.address, false))?;
        Ok(interface)
    }
}

/// The fields of one of the dataclasses of `tidegraph/_batches.py`.
pub type Fields = Vec<(&'static str, Array)>;

/// Moves the named fields of a struct out, as arrays of one shape.
macro_rules! fields {
    ($owner:ident, $shape:expr, $($field:ident),+) => {
        vec![$((stringify!($field), Array::new($owner.$field, &$shape))),+]
    };
}

pub fn edges(edges: Edges, width: usize) -> Fields {
    let rows = edges.ts.len();
    let mut fields = fields!(edges, [rows], src, dst, ts, row);
    fields.extend(fields!(edges, [rows, width], features));
    fields
}

/// The links, the edges, and the two histories.
pub fn batch(batch: Batch, (neighbors, width): (usize, usize)) -> [Fields; 4] {
    let links = batch.ts.len();
    let history = |history: HistoryArrays| {
        let mut fields = fields!(history, [links, neighbors], mask, node, ts, sent, row);
        fields.extend(fields!(history, [links, neighbors, width], features));
        fields
    };
    let mut own = fields!(batch, [links], src, dst, ts, label, kind, anchor, row);
    if let Some(samples) = batch.samples {
        let inputs = samples.activity.len() / links;
        own.extend(fields!(samples, [links, inputs], activity));
        own.extend(fields!(samples, [links, neighbors], in_nodes, in_weights));
    }
    [
        own,
        edges(batch.edges, width),
        history(batch.src_history),
        history(batch.dst_history),
    ]
}
