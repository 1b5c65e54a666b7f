//! Statements: parsed, planned and run.
//!
//! The folders follow a statement's path. `parse` turns text into statements, with the values of
//! `parameters`. `plan` binds a query's names and hands it to DataFusion, and `rewrite` improves
//! large plans. `tables`, `readers` and `models` hold what a query can read, and `run` carries each
//! statement out, with `chart` and `help`. `host` is what a program does without a statement.

mod chart;
mod engine;
mod error;
pub mod help;
mod host;
mod kernel;
mod memory;
#[cfg_attr(not(feature = "models"), path = "models/absent.rs")]
mod models;
mod output;
mod parameters;
mod parse;
mod plan;
mod readers;
mod rewrite;
mod run;
mod scope;
mod session;
mod tables;
mod time;

pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "models")]
pub use host::Study;
pub use host::{Appender, Batches};
pub use output::{Output, Rows};
pub use parameters::{Params, Value, named_options};
pub use parse::is_complete;
pub use session::{Script, Session};
pub use tidegraph_batches as batches;
pub use tidegraph_core::Options;
pub use tidegraph_io::{write_csv, write_json_lines};
pub use tidegraph_sampling as sampling;
