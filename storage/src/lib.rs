//! Durable temporal graphs, their indexes and their snapshots.
//!
//! A [`Store`] keeps graphs and models in one directory. RocksDB holds the edges, in blocks; the
//! memory-mapped index runs beside it are derived from those. Everything reads a [`Snapshot`], and
//! everything that adds edges goes through an [`Append`].

#[cfg(target_endian = "big")]
compile_error!("the stored format is little-endian");

mod append;
mod catalog;
mod disk;
mod edge;
mod error;
mod interner;
mod monitor;
mod rows;
mod run;
mod schema;
mod segment;
mod snapshot;
mod store;
mod time;

pub use append::{Append, EdgeBatch};
pub use catalog::StoredModel;
pub use disk::Access;
pub use edge::{Edge, EdgeId, NodeId, Side};
pub use error::{Error, Result, Unwound, catch};
pub use monitor::{Event, Monitor, Progress};
pub use schema::{GraphSchema, IdType, Property, PropertyType, TIMESTAMP, plain_integer};
pub use segment::Sizes;
pub use snapshot::{
    Batch, Direction, EdgeColumns, Selector, Snapshot, Stretch, Summary, Timeline, Version,
};
pub use store::Store;
pub use time::{Span, TimeRange, Timestamp};
