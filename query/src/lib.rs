//! Statements: parsed, planned and run.
//!
//! The folders follow a statement's path. `parse` turns text into statements, `plan` binds a query's
//! names and hands it to DataFusion, `tables` holds what a query can read, and `run` carries each
//! statement out. `host` is what a program does without a statement. `models` is all that needs the
//! `models` feature.

mod chart;
mod engine;
mod error;
pub mod help;
mod host;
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

pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "models")]
pub use host::Study;
pub use host::{Appender, Batches};
pub use models::set_model_threads;
pub use output::{Output, Rows};
pub use parameters::{Params, Value, named_options};
pub use parse::is_complete;
pub use session::{Script, Session};
pub use tidegraph_batches as batches;
pub use tidegraph_options::Options;
pub use tidegraph_sampling as sampling;
pub use tidegraph_sources::{write_csv, write_json_lines};
