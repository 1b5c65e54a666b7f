//! COPY ... TO: a query's rows as a file.

use std::path::Path;
use std::sync::{Arc, mpsc};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use parking_lot::Mutex;
use tidegraph_core::Options;
use tidegraph_io::{counted, is_stream, write_file};

use super::Executor;
use crate::parse::{NestedStatement, Query};
use crate::{Output, Result, Rows};

impl Executor<'_> {
    pub(super) fn copy_to(&self, query: Query, path: &str, options: Options) -> Result<Output> {
        let is_cross_validation = query
            .nested
            .iter()
            .any(|part| matches!(part, NestedStatement::CrossValidate { .. }));
        let rows = self.context.edge_rows(query)?;
        if Path::new(path)
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("svg"))
        {
            let is_bipartite =
                (rows.schema().metadata()).contains_key(tidegraph_io::BIPARTITE_MARK);
            let figure = tidegraph_charts::draw(&rows_to_draw(rows)?, is_bipartite, options)?;
            write_file(path, figure.as_bytes())?;
            return Ok(Output::Done(format!("drew {path}")));
        }
        let export = |rows: Rows| {
            let (schema, monitor) = (rows.schema(), &self.context.monitor);
            Ok(tidegraph_io::export(
                path,
                schema,
                rows.into_sink_input(),
                options.clone(),
                monitor,
            )?)
        };
        let written = match is_cross_validation && !is_stream(Path::new(path)) {
            true => export_after_each_batch(rows, export)?,
            false => export(rows)?,
        };
        Ok(Output::Done(format!(
            "wrote {} to {path}",
            counted(written, "row")
        )))
    }
}

/// Writes the file anew as each batch finishes, so that hours of training survive a stop.
fn export_after_each_batch(rows: Rows, export: impl Fn(Rows) -> Result<u64>) -> Result<u64> {
    let (schema, rows) = (rows.schema(), Arc::new(Mutex::new(rows)));
    let (keep, kept) = mpsc::channel();
    let mut finished = Vec::new();
    loop {
        let (rows, keep) = (rows.clone(), keep.clone());
        // The export waits for the batch itself, so that a bad path is found before any training.
        let next = std::iter::from_fn(move || rows.lock().next()).take(1);
        let next = next.inspect(move |batch| drop(keep.send(batch.clone())));
        let batches = Box::new(finished.clone().into_iter().chain(next));
        let written = export(Rows::new(schema.clone(), batches))?;
        match kept.try_recv() {
            Ok(batch) => finished.push(batch),
            Err(_) => return Ok(written),
        }
    }
}

/// The rows as one batch. Reading stops once there are more than a figure may have.
fn rows_to_draw(rows: Rows) -> Result<RecordBatch> {
    let (schema, mut batches, mut count) = (rows.schema(), Vec::new(), 0);
    for batch in rows {
        count += batches.push_mut(batch?).num_rows();
        if count > tidegraph_charts::MAX_ROWS {
            break;
        }
    }
    Ok(concat_batches(&schema, &batches)?)
}
