//! Every way to change a database.

mod append;
mod delete;
mod graph_writer;
mod indexer;
mod interner;
mod transaction;

pub use append::{Append, EdgeBatch};
pub use delete::Deletion;
pub(crate) use graph_writer::GraphWriter;
pub(crate) use transaction::{Transaction, random_stamp};
