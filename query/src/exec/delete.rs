//! DELETE: a query finds the row ids, and then those rows are deleted.

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use tidegraph_io::counted;

use super::Executor;
use crate::parse::{Query, ROW_ID};
use crate::{Error, Output, Result};

impl Executor<'_> {
    pub(super) fn delete(&self, graph: &str, row_ids: Query) -> Result<Output> {
        if self.context.temporary(graph).is_some() {
            let message = format!(
                "{graph} is not a graph; to keep some rows of a temporary table, write \
                 CREATE OR REPLACE TEMP TABLE {graph} AS SELECT * FROM {graph} WHERE ..."
            );
            return Err(Error::invalid(message).about(graph));
        }
        // This takes the write lock, so the query reads the same snapshot that the deletion
        // changes.
        let mut deletion = self.context.store().delete(graph, &self.context.monitor)?;
        for batch in self.rows(row_ids).map_err(without_row_id)? {
            deletion.remove(batch?.column(0).as_primitive::<UInt64Type>().values())?;
        }
        let edges = deletion.commit(&self.context.monitor)?;
        Ok(Output::Done(format!(
            "deleted {} from {graph}",
            counted(edges, "edge")
        )))
    }
}

/// DataFusion lists the hidden column among those that a misspelt name could have meant.
fn without_row_id(error: Error) -> Error {
    let split = error.message().split_once(&format!("\"{ROW_ID}\""));
    let Some((Some((before, _)), after)) = split.map(|(start, end)| (start.rsplit_once(", "), end))
    else {
        return error;
    };
    let mut plain = Error::new(error.kind(), format!("{before}{after}"));
    plain.location = error.location;
    plain
}
