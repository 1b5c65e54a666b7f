//! Durable temporal graphs and tables, their indexes and their snapshots.
//!
//! A [`Store`] keeps graphs, tables, views and models in one directory. RocksDB holds the rows in
//! blocks, and the memory-mapped indexes are derived from those. Readers use a [`Snapshot`] or a
//! [`TableSnapshot`]. Writers use an [`Append`], a [`TableAppend`], an [`Update`] or a [`Deletion`].

#[cfg(target_endian = "big")]
compile_error!("the stored format is little-endian");

mod backup;
mod block;
mod catalog;
pub mod chat;
mod check;
mod commit;
mod disk;
mod edge;
mod error;
mod index;
mod model_cache;
mod schema;
mod search;
mod segment;
mod snapshot;
mod state;
mod store;
mod table;
mod version;
mod write;
mod write_lock;

pub use catalog::{DatabaseStats, ObjectKind, StoredModel, StoredView};
pub use commit::Commit;
pub use disk::Access;
pub use edge::{AdjacencyKey, Edge, EdgeId, NodeId, Side};
pub use error::{CaughtPanic, Error, Result, catch_panic};
pub use schema::{
    GraphSchema, IdType, Property, PropertyType, RelationSchema, TIMESTAMP, TableSchema,
    canonical_integer,
};
pub use segment::SegmentConfig;
pub use snapshot::{
    BatchRange, Cutoff, Degrees, Direction, EdgeChunk, EdgeColumns, GraphSummary, PairSuccessors,
    ResolvedTime, Snapshot, Timeline,
};
pub use store::{NewModel, Store};
pub use table::{TableRows, TableSnapshot};
pub use version::Version;
pub use write::{Alteration, Append, Deletion, EdgeBatch, TableAppend, Update};
