//! From text to statements. Ours are a thin layer over sqlparser, which reads every SELECT.

mod asof;
mod changes;
mod definitions;
mod depth;
mod grammar;
mod nested_statements;
mod parser;
mod statement;
mod text;

pub use changes::{ROW_ID, WITH_ROW_IDS};
pub use nested_statements::PLACEHOLDER;
pub use parser::{folded, literal_text};
pub use statement::*;
pub use text::{StatementText, is_complete, parse_query, split};
