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

use super::Executor;
use crate::context::{MemoryTable, Temporary};
use crate::parse::{CreateTarget, Object, Query};
use crate::plan::Binder;
use crate::{Error, ErrorKind, Output, Result, Rows};

impl Executor<'_> {
    pub(super) fn create_table(
        &self,
        target: CreateTarget,
        columns: Vec<Property>,
        query: Option<Query>,
    ) -> Result<Output> {
        if let Some(unchanged) = self.check_name_available(&target, Object::Table)? {
            return Ok(unchanged);
        }
        let field = |column: &Property| Field::new(&column.name, column.kind.data_type(), true);
        let mut schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().map(field))));
        let reservation = Arc::new(
            self.context
                .session
                .engine
                .memory
                .reservation("temporary table"),
        );
        let cast_to_schema = |schema: &SchemaRef, rows| cast_to_schema(schema, rows, &reservation);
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
                cast_to_schema(&schema, rows)?
            }
            Some(query) => cast_to_schema(&schema, self.rows_for(&schema, Vec::new(), query)?)?,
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
        let target = CreateTarget {
            name,
            or_replace: true,
            if_not_exists: false,
        };
        self.check_name_available(&target, Object::Table)?;
        let schema = rows.schema();
        check_names(&schema)?;
        let batches =
            rows.map(|batch| self.context.monitor.check().map_err(Error::from).and(batch));
        let table = MemoryTable {
            schema,
            batches: batches.collect::<Result<_>>()?,
            // The rows are the program's, and do not count towards the limit.
            reservation: Arc::new(
                self.context
                    .session
                    .engine
                    .memory
                    .reservation("temporary table"),
            ),
        };
        self.define(target.name, Temporary::Table(Arc::new(table)));
        Ok(())
    }

    pub(super) fn create_view(&self, target: CreateTarget, query: Query) -> Result<Output> {
        if let Some(unchanged) = self.check_name_available(&target, Object::Table)? {
            return Ok(unchanged);
        }
        check_names(
            Binder::plan(self.context, query.clone())?
                .schema()
                .as_arrow(),
        )?;
        let done = format!("created temporary view {}", target.name);
        self.define(target.name, Temporary::View(Arc::new(query)));
        Ok(Output::Done(done))
    }

    pub(super) fn extend_table(&self, name: &str, schema: SchemaRef, rows: Rows) -> Result<Output> {
        let reservation = self
            .context
            .session
            .engine
            .memory
            .reservation("temporary table");
        let added = cast_to_schema(&schema, rows, &reservation)?;
        let done = format!("added {} to {name}", row_count(&added));
        match self.context.session.temporaries.write().get_mut(name) {
            Some(Temporary::Table(table)) if table.schema == schema => {
                table.reservation.grow(reservation.free());
                Arc::make_mut(table).batches.extend(added)
            }
            _ => return Err(Error::invalid(format!("{name} was dropped meanwhile"))),
        }
        Ok(Output::Done(done))
    }

    pub fn drop_temporary(&self, name: &str) -> Result<()> {
        let mut temporaries = self.context.session.temporaries.write();
        if temporaries.remove(name).is_some() {
            return Ok(());
        }
        let hint = match self.context.graph(name) {
            Ok(_) => format!("; {name} is a graph, so use DROP GRAPH"),
            Err(_) => suggestion(name, temporaries.keys()),
        };
        let message = format!("there is no temporary table or view named {name}{hint}");
        Err(Error::new(ErrorKind::NotFound, message).about(name))
    }

    fn define(&self, name: String, temporary: Temporary) {
        self.context
            .session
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
fn cast_to_schema(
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
