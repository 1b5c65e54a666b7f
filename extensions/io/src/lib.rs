//! Files in and out, and the one path by which rows enter a graph or a table.
//!
//! Every input becomes [`RawBatch`](raw_batch::RawBatch)es of Arrow columns. [`create_graph`] and
//! [`append`] find the source, destination and time among them and convert the values, by the same
//! rules for every input. [`FileTable`] gives the same rows to a query, and [`export`] writes files.
//!
//! The public modules are the parts from which a connector builds a reader of its own.

pub mod bad_rows;
mod batches;
mod date_order;
pub mod edge_columns;
mod error;
mod export;
pub mod file;
mod format;
mod ingest;
mod limits;
mod parallel;
pub mod raw_batch;
pub mod schema_inference;
mod table;
pub mod value;

pub use batches::{Batches, flatten_result, until_error};
pub use date_order::{date_order, date_order_of_files};
pub use edge_columns::{BIPARTITE_MARK, FILE_TIMES_MARK, usual_edge_columns};
pub use error::{Error, Result, counted, quoted, quoted_list};
pub use export::{export, is_stream, write_csv, write_file, write_json_lines};
pub use ingest::{
    GraphOptions, Input, RowOptions, RowReplacement, append, append_into, append_replacing,
    append_rows, convert_assignments, create_graph, create_table,
};
pub use limits::{MAX_COLUMNS, MAX_ID_BYTES, MAX_ROW_BYTES, MAX_VECTOR_WIDTH};
pub use parallel::par_map_ordered;
pub use table::FileTable;
pub use value::id::id_texts;
pub use value::property::property_type;
pub use value::time::timestamps;
