//! The native half of the Python package. Its types are described in `tidegraph/_native.pyi`.

mod arrays;
mod cells;
mod connection;
mod errors;
mod fork_guard;
mod graph;
mod interruptible;
mod result_buffer;
mod rows;
mod streams;
mod values;

use std::ffi::OsString;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: tidegraph::allocator::Allocator = tidegraph::allocator::Allocator;

/// Runs the `tidegraph` command, and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| tidegraph::cli::main(arguments))
}

/// The number of threads that this process works on. `wanted` sets it, unless work has started.
#[pyfunction]
fn threads(wanted: Option<usize>) -> PyResult<usize> {
    fork_guard::claim()?;
    if let Some(wanted) = wanted {
        // An error only says that the pool has its size already, which the caller sees.
        let _ = rayon::ThreadPoolBuilder::new()
            .num_threads(wanted)
            .build_global();
    }
    Ok(rayon::current_num_threads())
}

/// Sets the advice in the error for a network or an encoder that this build lacks.
#[pyfunction]
fn set_install_hint(hint: String) {
    tidegraph::learning::set_install_hint(hint);
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    #[cfg(feature = "networks")]
    tidegraph_networks::register();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(threads, module)?)?;
    module.add_function(wrap_pyfunction!(set_install_hint, module)?)?;
    module.add_class::<arrays::Array>()?;
    module.add_class::<connection::Connection>()?;
    module.add_class::<connection::Study>()?;
    module.add_class::<graph::Batches>()?;
    module.add_class::<graph::Graph>()?;
    module.add_class::<rows::PyRecordBatch>()?;
    module.add_class::<rows::Rows>()
}
