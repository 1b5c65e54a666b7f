//! Durable temporal graphs, their indexes and their snapshots.
//!
//! A [`Store`] keeps graphs and models in one directory. RocksDB holds the edges in blocks, and the
//! memory-mapped indexes are derived from those. Readers use a [`Snapshot`]. An [`Append`] adds
//! edges, and a [`Deletion`] removes them.

#[cfg(target_endian = "big")]
compile_error!("the stored format is little-endian");

mod backup;
mod block;
mod catalog;
pub mod chat;
mod check;
mod compact;
mod disk;
mod edge;
mod error;
mod index;
mod model_cache;
mod schema;
mod segment;
mod snapshot;
mod state;
mod store;
mod version;
mod write;

pub use catalog::{DatabaseStats, StoredModel};
pub use disk::Access;
pub use edge::{AdjacencyKey, Edge, EdgeId, NodeId, Side};
pub use error::{CaughtPanic, Error, Result, catch_panic};
pub use schema::{GraphSchema, IdType, Property, PropertyType, TIMESTAMP, canonical_integer};
pub use segment::SegmentConfig;
pub use snapshot::{
    BatchRange, Cutoff, Degrees, Direction, EdgeChunk, EdgeColumns, GraphSummary, PairSuccessors,
    ResolvedTime, Snapshot, Timeline,
};
pub use store::{Commit, Store};
pub use version::Version;
pub use write::{Append, Deletion, EdgeBatch};
