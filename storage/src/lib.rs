//! Durable temporal graphs, their indexes and their snapshots.
//!
//! A [`Store`] keeps graphs and models in one directory. RocksDB holds the edges, in blocks; the
//! memory-mapped index runs beside it are derived from those. Everything reads a [`Snapshot`]. Edges
//! enter through an [`Append`] and leave through a [`Deletion`].

#[cfg(target_endian = "big")]
compile_error!("the stored format is little-endian");

mod append;
mod backup;
mod catalog;
pub mod chat;
mod check;
mod compact;
mod delete;
mod disk;
mod draft;
mod edge;
mod error;
mod indexer;
mod interner;
mod model_cache;
mod properties;
mod rows;
mod run;
mod schema;
mod segment;
mod snapshot;
mod store;
mod transaction;
mod vectors;
mod version;

pub use append::{Append, EdgeBatch};
pub use catalog::StoredModel;
pub use check::DatabaseStats;
pub use delete::Deletion;
pub use disk::Access;
pub use edge::{Edge, EdgeId, NodeId, Side};
pub use error::{CaughtPanic, Error, Result, catch_panic};
pub use schema::{GraphSchema, IdType, Property, PropertyType, TIMESTAMP, canonical_integer};
pub use segment::SegmentConfig;
pub use snapshot::{
    AdjacencyKey, BatchRange, Cutoff, Degrees, Direction, EdgeChunk, EdgeColumns, GraphSummary,
    PairSuccessors, ResolvedTime, Snapshot, Timeline,
};
pub use store::{Commit, Store};
pub use version::Version;
