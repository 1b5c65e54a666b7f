//! DELETE: a query finds the numbers of the rows, and then those rows go.

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;

use super::{Runner, amount};
use crate::parse::Query;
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
        let mut deletion = self.scope.store().delete(graph)?;
        for batch in self.rows(numbers)? {
            deletion.remove(batch?.column(0).as_primitive::<UInt64Type>().values())?;
        }
        let edges = deletion.commit(&self.scope.monitor)?;
        Ok(Output::Done(format!(
            "deleted {} from {graph}",
            amount(edges, "edge")
        )))
    }
}
