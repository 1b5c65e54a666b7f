//! The library's API: statements, and what a program does without one.

mod appender;
mod arrow_input;
mod batches;
mod cross_validation;
mod database;
mod transaction;

pub use appender::Appender;
pub use batches::Batches;
pub use cross_validation::Study;
pub use database::Database;
pub use transaction::Transaction;
