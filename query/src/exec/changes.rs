//! DELETE and UPDATE: a query finds the row ids and the new values, and then the rows are changed.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Schema, UInt64Type};
use tidegraph_io::{convert_assignments, counted};

use super::insert::check_columns;
use super::{Executor, Target};
use crate::parse::{Query, ROW_ID};
use crate::{Error, Output, Result, Rows};

impl Executor<'_> {
    pub(super) fn delete(&self, table: &str, row_ids: Query) -> Result<Output> {
        let target = self.target(table)?;
        let deleted = if let Target::Temporary(_) = target {
            self.delete_temporary(table, self.numbered_rows(row_ids)?)?
        } else {
            // This takes the write lock, so the query reads the same snapshot that it changes.
            let mut deletion = self.context.store().delete(table, &self.context.monitor)?;
            for batch in self.numbered_rows(row_ids)? {
                deletion.remove(row_ids_of(&batch?))?;
            }
            deletion.commit()?
        };
        let deleted = counted(deleted, target.noun());
        Ok(Output::Done(format!("deleted {deleted} from {table}")))
    }

    pub(super) fn update(&self, table: &str, columns: &[String], values: Query) -> Result<Output> {
        let target = self.target(table)?;
        let plan = |schema: &Schema| {
            check_columns(schema, columns)?;
            self.numbered_rows(values).map(each_row_once)
        };
        let updated = if let Target::Temporary(schema) = &target {
            self.update_temporary(table, columns, plan(schema)?)?
        } else {
            // This takes the write lock, so the query reads the same snapshot that it changes.
            let mut update = self.context.store().update(table, &self.context.monitor)?;
            for batch in plan(&update.schema().arrow_schema())? {
                let batch = batch?;
                let values = convert_assignments(update.schema(), columns, &batch.columns()[1..])?;
                update.push(row_ids_of(&batch), &values)?;
            }
            update.commit()?
        };
        let updated = counted(updated, target.noun());
        Ok(Output::Done(format!("updated {updated} in {table}")))
    }

    fn numbered_rows(&self, query: Query) -> Result<Rows> {
        self.rows(query).map_err(without_row_id)
    }
}

pub(super) fn row_ids_of(batch: &RecordBatch) -> &[u64] {
    batch.column(0).as_primitive::<UInt64Type>().values()
}

/// `rows`, whose row ids ascend, with an error at the first that is repeated.
fn each_row_once(rows: Rows) -> Rows {
    let (schema, mut last) = (rows.schema(), None);
    let checked = rows.map(move |batch| {
        let batch = batch?;
        let is_new = |row_id: &u64| last.replace(*row_id) != Some(*row_id);
        match row_ids_of(&batch).iter().all(is_new) {
            true => Ok(batch),
            false => Err(Error::invalid(
                "a row has several matches that give it different values; \
                 narrow the WHERE, or aggregate what follows FROM",
            )),
        }
    });
    Rows::new(schema, Box::new(checked))
}

/// DataFusion's messages name the hidden column: among those that a misspelt name could have meant,
/// and as one that is missing from the GROUP BY of an aggregate.
fn without_row_id(error: Error) -> Error {
    if error.message().contains(ROW_ID) && error.message().contains("GROUP BY") {
        return Error::invalid("an aggregate in SET must stand in a subquery");
    }
    let split = error.message().split_once(&format!("\"{ROW_ID}\""));
    let Some((Some((before, _)), after)) = split.map(|(start, end)| (start.rsplit_once(", "), end))
    else {
        return error;
    };
    let mut plain = Error::new(error.kind(), format!("{before}{after}"));
    plain.location = error.location;
    plain
}
