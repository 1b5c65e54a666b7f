//! Where edges come from, and where rows go: files, queries, Reddit dumps and chat logs.
//!
//! Every input becomes pieces of Arrow columns. [`create_graph`] and [`append`] give the columns
//! their roles and turn their values into edges, by the same rules whatever the input was.
//! [`Table`] offers the same pieces to a query, and [`export`] writes files that they read back.

mod bad_rows;
mod chat;
mod error;
mod export;
mod file;
mod format;
mod ingest;
mod limits;
mod ordered;
mod piece;
mod reddit;
mod roles;
mod simulate;
mod survey;
mod table;
mod value;

pub use bad_rows::counted;
pub use chat::{Chat, ChatGraph, ChatGraphOptions, Continued, Embedder};
pub use error::{Error, Result};
pub use export::{export, is_stream, write_csv, write_file, write_json_lines};
pub use ingest::{Amendment, GraphOptions, Input, append, append_amending, create_graph};
pub use limits::{MAX_COLUMNS, MAX_ID_BYTES, MAX_ROW_BYTES, MAX_VECTOR_WIDTH};
pub use reddit::Reddit;
pub use simulate::{SimulatedChat, simulate_forum};
pub use table::Table;
pub use value::id::id_texts;
pub use value::property::property_type;
pub use value::time::timestamps;

use bad_rows::OnError;
use format::Format;
use ingest::RowOptions;
use value::time::TimeOptions;

/// Rows, a batch at a time. The first error is the last item.
pub type Batches = Box<dyn Iterator<Item = Result<arrow::array::RecordBatch>> + Send>;
