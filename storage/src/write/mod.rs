//! Every way to change a database.

mod alter;
mod append;
mod compact;
mod delete;
mod indexer;
mod interner;
mod patch;
mod relation_writer;
mod statement;
mod transaction;
mod update;

pub use alter::Alteration;
pub(crate) use alter::alter;
pub use append::{Append, EdgeBatch, TableAppend};
pub(crate) use compact::compact;
pub use delete::Deletion;
pub(crate) use relation_writer::{RelationWriter, write_segment};
pub(crate) use statement::{OpenTransaction, Statement};
pub(crate) use transaction::WriteTransaction;
pub use update::Update;
