//! DELETE: a query finds the numbers of the rows, and then those rows go.

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use tidegraph_io::counted;

use super::Runner;
use crate::parse::{Query, ROW_NUMBER};
use crate::{Error, Output, Result};

impl Runner<'_> {
    pub(super) fn delete(&self, graph: &str, numbers: Query) -> Result<Output> {
        if self.scope.temporary(graph).is_some() {
            let message = format!(
                "{graph} is not a graph; to keep some rows of a temporary table, write \
                 CREATE OR REPLACE TEMP TABLE {graph} AS SELECT * FROM {graph} WHERE ..."
            );
            return Err(Error::invalid(message).about(graph));
        }
        // From here on other writers wait, so the query reads the very rows that the deletion has.
        let mut deletion = self.scope.store().delete(graph, &self.scope.monitor)?;
        for batch in self.rows(numbers).map_err(without_row_number)? {
            deletion.remove(batch?.column(0).as_primitive::<UInt64Type>().values())?;
        }
        let edges = deletion.commit(&self.scope.monitor)?;
        Ok(Output::Done(format!(
            "deleted {} from {graph}",
            counted(edges, "edge")
        )))
    }
}

/// DataFusion lists the hidden column among those that a misspelt name could have meant.
fn without_row_number(error: Error) -> Error {
    let split = error.message().split_once(&format!("\"{ROW_NUMBER}\""));
    let Some((Some((before, _)), after)) = split.map(|(start, end)| (start.rsplit_once(", "), end))
    else {
        return error;
    };
    let mut plain = Error::new(error.kind(), format!("{before}{after}"));
    plain.culprit = error.culprit;
    plain
}
