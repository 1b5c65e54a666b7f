//! Tidegraph is an embedded temporal graph database with machine learning built in.
//!
#![doc = include_str!("../docs/rust.md")]

#[doc(hidden)]
pub mod allocator;
mod api;
/// The command, which the binary and the Python package both run.
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod help;

/// Makes tests of the README's examples.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

pub use api::{Appender, Batches, Database, Study, Transaction};
pub use arrow;
pub use tidegraph_algorithms as algorithms;
pub use tidegraph_core::{Event, Monitor, Options, Progress, Span, TimeRange, Timestamp};
pub use tidegraph_learning as learning;
pub use tidegraph_learning::batches;
pub use tidegraph_query::{
    Error, ErrorKind, Output, Params, Result, Rows, Script, Value, named_options, options, params,
};
pub use tidegraph_sampling as sampling;
pub use tidegraph_storage::{
    AdjacencyKey, Direction, Edge, EdgeId, GraphSchema, NodeId, Side, Snapshot, TableRows,
    TableSnapshot,
};
