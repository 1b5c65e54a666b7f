//! Tables and views that last as long as the session.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::execution::memory_pool::MemoryReservation;
use tidegraph_core::suggestion;
use tidegraph_io::counted;
use tidegraph_storage::{Property, TIMESTAMP};

use super::Runner;
use crate::parse::{Creation, Object, Query};
use crate::plan::Binder;
use crate::scope::{MemoryTable, Temporary};
use crate::{Error, ErrorKind, Output, Result, Rows};

impl Runner<'_> {
    pub(super) fn create_table(
        &self,
        target: Creation,
        columns: Vec<Property>,
        query: Option<Query>,
    ) -> Result<Output> {
        if let Some(unchanged) = self.claim(&target, Object::Table)? {
            return Ok(unchanged);
        }
        let field = |column: &Property| Field::new(&column.name, column.kind.data_type(), true);
        let mut schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().map(field))));
        let reservation = Arc::new(
            self.scope
                .shared
                .engine
                .memory
                .reservation("temporary table"),
        );
        let fitted = |schema: &SchemaRef, rows| fitted(schema, rows, &reservation);
        let batches = match query {
            None => Vec::new(),
            Some(query) if columns.is_empty() => {
                let rows = self.rows(query)?;
                let fields = Vec::from_iter(
                    rows.schema()
                        .fields()
                        .iter()
                        .map(|field| field.as_ref().clone().with_nullable(true)),
                );
                schema = Arc::new(Schema::new(fields));
                fitted(&schema, rows)?
            }
            Some(query) => fitted(&schema, self.rows_for(&schema, Vec::new(), query)?)?,
        };
        check_names(&schema)?;
        let done = format!(
            "created temporary table {} with {}",
            target.name,
            row_count(&batches)
        );
        let table = MemoryTable {
            schema,
            batches,
            reservation,
        };
        self.define(target.name, Temporary::Table(Arc::new(table)));
        Ok(Output::Done(done))
    }

    /// Makes a table of a program's rows, in place of any temporary of that name.
    pub fn register(&self, name: String, rows: Rows) -> Result<()> {
        let target = Creation {
            name,
            or_replace: true,
            if_not_exists: false,
        };
        self.claim(&target, Object::Table)?;
        let schema = rows.schema();
        check_names(&schema)?;
        let batches = rows.map(|batch| self.scope.monitor.check().map_err(Error::from).and(batch));
        let table = MemoryTable {
            schema,
            batches: batches.collect::<Result<_>>()?,
            // The rows are the program's, and do not count towards the limit.
            reservation: Arc::new(
                self.scope
                    .shared
                    .engine
                    .memory
                    .reservation("temporary table"),
            ),
        };
        self.define(target.name, Temporary::Table(Arc::new(table)));
        Ok(())
    }

    pub(super) fn create_view(&self, target: Creation, query: Query) -> Result<Output> {
        if let Some(unchanged) = self.claim(&target, Object::Table)? {
            return Ok(unchanged);
        }
        check_names(Binder::plan(self.scope, query.clone())?.schema().as_arrow())?;
        let done = format!("created temporary view {}", target.name);
        self.define(target.name, Temporary::View(Arc::new(query)));
        Ok(Output::Done(done))
    }

    pub(super) fn extend_table(&self, name: &str, schema: SchemaRef, rows: Rows) -> Result<Output> {
        let reservation = self
            .scope
            .shared
            .engine
            .memory
            .reservation("temporary table");
        let added = fitted(&schema, rows, &reservation)?;
        let done = format!("added {} to {name}", row_count(&added));
        match self.scope.shared.temporaries.write().get_mut(name) {
            Some(Temporary::Table(table)) if table.schema == schema => {
                table.reservation.grow(reservation.free());
                Arc::make_mut(table).batches.extend(added)
            }
            _ => return Err(Error::invalid(format!("{name} was dropped meanwhile"))),
        }
        Ok(Output::Done(done))
    }

    pub fn drop_temporary(&self, name: &str) -> Result<()> {
        let mut temporaries = self.scope.shared.temporaries.write();
        if temporaries.remove(name).is_some() {
            return Ok(());
        }
        let hint = match self.scope.graph(name) {
            Ok(_) => format!("; {name} is a graph, so use DROP GRAPH"),
            Err(_) => suggestion(name, temporaries.keys()),
        };
        let message = format!("there is no temporary table or view named {name}{hint}");
        Err(Error::new(ErrorKind::NotFound, message).about(name))
    }

    fn define(&self, name: String, temporary: Temporary) {
        self.scope
            .shared
            .temporaries
            .write()
            .insert(name, temporary);
    }
}

fn row_count(batches: &[RecordBatch]) -> String {
    counted(
        batches.iter().map(|batch| batch.num_rows() as u64).sum(),
        "row",
    )
}

fn check_names(schema: &Schema) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match schema
        .fields()
        .iter()
        .find(|field| !seen.insert(field.name()))
    {
        Some(field) => Err(Error::invalid(format!(
            "two columns are named {}; rename one with AS",
            field.name()
        ))),
        None => Ok(()),
    }
}

/// `rows` in the columns of `schema`, matched by name. A column that they lack is NULL.
fn fitted(
    schema: &SchemaRef,
    rows: Rows,
    reservation: &MemoryReservation,
) -> Result<Vec<RecordBatch>> {
    let mut counter = RecordBatchMemoryCounter::new();
    let mut fit = |batch: RecordBatch| {
        let column = |field: &Arc<Field>| match batch.column_by_name(field.name()) {
            Some(values) => convert(values, field)
                .map_err(|error| Error::invalid(format!("column {}: {error}", field.name()))),
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
        };
        let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
        let batch = RecordBatch::try_new(schema.clone(), columns)?;
        reservation.try_grow(counter.count_batch(&batch))?;
        Ok(batch)
    };
    rows.map(|batch| fit(batch?)).collect()
}

fn convert(values: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    if *field.data_type() == TIMESTAMP && *values.data_type() != TIMESTAMP {
        return Ok(Arc::new(tidegraph_io::timestamps(values)?));
    }
    let strict = CastOptions {
        safe: false,
        ..Default::default()
    };
    Ok(cast_with_options(values, field.data_type(), &strict)?)
}
