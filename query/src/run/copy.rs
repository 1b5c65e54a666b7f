//! COPY ... TO: a query's rows as a file.

use std::io::Write;
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use tidegraph_options::Options;
use tidegraph_storage::Error as StorageError;

use super::{Runner, amount};
use crate::parse::Query;
use crate::{Output, Result, Rows, chart};

impl Runner<'_> {
    pub(super) fn copy_to(&self, query: Query, path: &str, options: Options) -> Result<Output> {
        let rows = self.rows(query)?;
        if Path::new(path)
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("svg"))
        {
            write_file(path, chart::draw(&rows_to_draw(rows)?, options)?.as_bytes())?;
            return Ok(Output::Done(format!("drew {path}")));
        }
        let (schema, monitor) = (rows.schema(), &self.scope.monitor);
        let written =
            tidegraph_sources::export(path, schema, rows.into_sink_input(), options, monitor)?;
        Ok(Output::Done(format!(
            "wrote {} to {path}",
            amount(written, "row")
        )))
    }
}

/// The rows as one batch. Reading stops once there are more than a figure may have.
fn rows_to_draw(rows: Rows) -> Result<RecordBatch> {
    let (schema, mut batches, mut count) = (rows.schema(), Vec::new(), 0);
    for batch in rows {
        count += batches.push_mut(batch?).num_rows();
        if count > chart::MOST_ROWS {
            break;
        }
    }
    Ok(concat_batches(&schema, &batches)?)
}

/// Writes beside `path` and renames, so that a failure leaves an older file whole.
pub fn write_file(path: &str, bytes: &[u8]) -> Result<()> {
    let write = || {
        let path = std::path::absolute(path)?;
        let mut staged = tempfile::Builder::new().make_in(path.with_file_name(""), |path| {
            std::fs::File::create_new(path)
        })?;
        staged.write_all(bytes)?;
        staged.persist(&path)?.sync_all()
    };
    Ok(write().map_err(StorageError::at(Path::new(path)))?)
}
