//! What an algorithm provides.

use arrow::array::RecordBatch;
use serde::de::DeserializeOwned;
use tidegraph_core::Options;

use crate::error::Result;
use crate::graph::Window;

/// Rows, computed as they are read.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// An algorithm with its arguments, which are its serde fields.
pub trait Algorithm: Send {
    /// The rows for one window, in at least one batch. Windows come in order of time, and the
    /// batch of an empty window gives the schema.
    fn run(&mut self, window: &Window) -> Result<Batches>;

    /// About how many bytes it holds for each edge of a window, and for each node.
    fn memory(&self) -> (usize, usize);

    /// The property that weighs the edges, if any.
    fn weight_column(&self) -> Option<&str> {
        None
    }

    /// Whether its rows are edges, with their properties.
    fn gives_edges(&self) -> bool {
        false
    }
}

/// An algorithm as a table function.
pub struct Function {
    /// In lower case.
    pub name: &'static str,
    /// The parameters that may be given without their name, in order.
    pub positional: &'static [&'static str],
    pub(crate) create: fn(&mut Options) -> Result<Box<dyn Algorithm>>,
}

impl Function {
    pub(crate) const fn new<A: Algorithm + DeserializeOwned + 'static>(
        name: &'static str,
        positional: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            positional,
            create: |options| Ok(Box::new(options.take::<A>()?)),
        }
    }
}

pub(crate) fn one_batch(batch: RecordBatch) -> Result<Batches> {
    Ok(Box::new(std::iter::once(Ok(batch))))
}
