//! From text to statements. Ours are a thin layer over sqlparser, which reads every SELECT.

mod clauses;
mod delete;
mod depth;
mod embedded;
mod grammar;
mod statement;
mod text;

pub use clauses::{folded, literal_text};
pub use delete::{NUMBERED, ROW_NUMBER};
pub use embedded::PLACEHOLDER;
pub use statement::*;
pub use text::{StatementText, is_complete, split};
