//! SQL statements: parsed, planned, optimized and executed.
//!
//! The folders follow a statement's path:
//!
//! - `parse` turns text into statements, with the values of `parameters`.
//! - `plan` binds a query's names and hands it to DataFusion's planner. `functions` and `tables`
//!   hold what it can call and read, and `context` says what names mean to one statement.
//! - `analyzer` and `time` correct expressions, and `optimizer` improves plans, in part with our
//!   own `operators`.
//! - `exec` carries each statement out, and `engine` runs a plan within the `memory` limit.

mod analyzer;
mod context;
mod engine;
mod error;
mod exec;
mod functions;
mod kernel;
mod memory;
mod metrics;
mod operators;
mod optimizer;
mod output;
mod parameters;
mod parse;
mod plan;
mod session;
mod tables;
mod time;

pub use error::{Error, ErrorKind, Result, catch_panics};
pub use functions::{FunctionInfo, builtin_functions, own_functions};
pub use output::{Output, Rows};
pub use parameters::{Params, Value, named_options};
pub use parse::is_complete;
pub use session::{Definition, Script, Session};
