//! Tables and views that last as long as the session.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::{
    CastOptions, cast_with_options, concat_batches, filter_record_batch, interleave,
};
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::execution::memory_pool::MemoryReservation;
use tidegraph_core::{Options, suggestion};
use tidegraph_storage::{ObjectKind, TIMESTAMP, TableSchema};

use super::Executor;
use super::changes::row_ids_of;
use super::insert::named_for;
use crate::context::{MemoryTable, Temporary};
use crate::parse::{Contents, CreateTarget};
use crate::tables::Partition;
use crate::{Error, ErrorKind, Result, Rows, functions};

impl Executor<'_> {
    /// Gives the number of its rows.
    pub(super) fn create_temporary(
        &self,
        name: &str,
        declared: Option<TableSchema>,
        contents: Option<Contents>,
        mut options: Options,
    ) -> Result<u64> {
        let declared = declared.map(|columns| columns.arrow_schema());
        if !matches!(contents, Some(Contents::Files(_))) {
            options.clone().finish()?;
        }
        let rows = match (contents, &declared) {
            (Some(Contents::Files(path)), _) => {
                options.set_default("path", path);
                let source = functions::read(self.context, options)?;
                let (schema, monitor) = (source.schema(), self.context.monitor.clone());
                let columns = Vec::from_iter(0..schema.fields().len());
                let rows = Rows::new(schema, Partition::WHOLE.read(source, columns, monitor));
                matched_to(declared.as_deref(), rows)?
            }
            (Some(Contents::Query(query)), Some(schema)) => {
                self.rows_for(schema, Vec::new(), query)?
            }
            (Some(Contents::Query(query)), None) => self.rows(query)?,
            (None, _) => Rows::new(Schema::empty().into(), Box::new(std::iter::empty())),
        };
        let schema = declared.unwrap_or_else(|| nullable(&rows.schema()));
        check_names(&schema)?;
        let table = self.memory_table(&schema, rows.map(|batch| cast_to(&schema, &batch?)))?;
        let count = table.len();
        self.define(name, Temporary::Table(Arc::new(table)));
        Ok(count)
    }

    /// Makes a table of a program's rows, in place of any temporary of that name.
    pub fn register(&self, name: String, rows: Rows) -> Result<()> {
        let target = CreateTarget {
            kind: ObjectKind::Table,
            name,
            is_temporary: true,
            or_replace: true,
            if_not_exists: false,
        };
        self.check_name_available(&target)?;
        check_names(&rows.schema())?;
        let mut table = MemoryTable::empty(rows.schema());
        let batches =
            rows.map(|batch| self.context.monitor.check().map_err(Error::from).and(batch));
        // The rows are the program's, and do not count towards the limit.
        table.batches = batches.collect::<Result<_>>()?;
        self.define(&target.name, Temporary::Table(Arc::new(table)));
        Ok(())
    }

    pub(super) fn extend_temporary(
        &self,
        name: &str,
        schema: &SchemaRef,
        rows: Rows,
    ) -> Result<u64> {
        let (added, reservation) = self.reserved(rows.map(|batch| cast_to(schema, &batch?)))?;
        let count = added.iter().map(|batch| batch.num_rows() as u64).sum();
        match self.context.temporaries().write().get_mut(name) {
            Some(Temporary::Table(table)) if table.schema == *schema => {
                Arc::make_mut(table).extend(added, reservation)
            }
            _ => return Err(Error::invalid(format!("{name} was dropped meanwhile"))),
        }
        Ok(count)
    }

    pub(super) fn delete_temporary(&self, name: &str, row_ids: Rows) -> Result<u64> {
        let old = self.table_as_read(name)?;
        let mut is_kept = vec![true; old.len() as usize];
        for batch in row_ids {
            (row_ids_of(&batch?).iter()).for_each(|row| is_kept[*row as usize] = false);
        }
        let is_kept = BooleanArray::from(is_kept);
        self.rewrite(name, &old, |start, batch| {
            Ok(filter_record_batch(
                batch,
                &is_kept.slice(start, batch.num_rows()),
            )?)
        })?;
        Ok(is_kept.false_count() as u64)
    }

    /// `changes` has the ascending row ids, and then the values of `columns`.
    pub(super) fn update_temporary(
        &self,
        name: &str,
        columns: &[String],
        changes: Rows,
    ) -> Result<u64> {
        let old = self.table_as_read(name)?;
        let changes = concat_batches(&changes.schema(), &changes.into_batches()?)?;
        let mut assigned = Vec::new();
        for (column, values) in columns.iter().zip(&changes.columns()[1..]) {
            let index = old.schema.index_of(column)?;
            assigned.push((index, convert(values, old.schema.field(index))?));
        }
        let mut changed = row_ids_of(&changes).iter().enumerate().peekable();
        self.rewrite(name, &old, |start, batch| {
            let source = |row| match changed.next_if(|(_, id)| **id == (start + row) as u64) {
                Some((change, _)) => (1, change),
                None => (0, row),
            };
            let sources = Vec::from_iter((0..batch.num_rows()).map(source));
            let mut columns = batch.columns().to_vec();
            for (index, values) in &assigned {
                columns[*index] = interleave(&[&columns[*index], values], &sources)?;
            }
            Ok(RecordBatch::try_new(old.schema.clone(), columns)?)
        })?;
        Ok(changes.num_rows() as u64)
    }

    /// The version of a temporary table that the statement's query reads.
    fn table_as_read(&self, name: &str) -> Result<Arc<MemoryTable>> {
        match self.context.pinned_temporary(name) {
            Some(Temporary::Table(table)) => Ok(table),
            _ => self.context.or_outdated(None, name),
        }
    }

    /// Replaces each batch of `old` by what `change` makes of it and of the id of its first row. If
    /// another thread has changed the table meanwhile, the statement starts again.
    fn rewrite(
        &self,
        name: &str,
        old: &Arc<MemoryTable>,
        mut change: impl FnMut(usize, &RecordBatch) -> Result<RecordBatch>,
    ) -> Result<()> {
        let mut next_row = 0;
        let batches = old.batches.iter().map(|batch| {
            self.context.monitor.check()?;
            next_row += batch.num_rows();
            change(next_row - batch.num_rows(), batch)
        });
        let new = self.memory_table(&old.schema, batches)?;
        match self.context.temporaries().write().get_mut(name) {
            Some(Temporary::Table(table)) if Arc::ptr_eq(table, old) => *table = Arc::new(new),
            _ => return self.context.or_outdated(None, name),
        }
        Ok(())
    }

    pub fn drop_temporary(&self, name: &str) -> Result<()> {
        let mut temporaries = self.context.temporaries().write();
        if temporaries.remove(name).is_some() {
            return Ok(());
        }
        let hint = suggestion(name, temporaries.keys());
        let message = format!("there is no temporary table or view named {name}{hint}");
        Err(Error::new(ErrorKind::NotFound, message).about(name))
    }

    pub(super) fn define(&self, name: &str, temporary: Temporary) {
        (self.context.temporaries().write()).insert(name.to_owned(), temporary);
    }

    fn memory_table(
        &self,
        schema: &SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<MemoryTable> {
        let (batches, reservation) = self.reserved(batches)?;
        let mut table = MemoryTable::empty(schema.clone());
        table.extend(batches, reservation);
        Ok(table)
    }

    /// `batches`, with their share of the memory limit.
    fn reserved(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<(Vec<RecordBatch>, MemoryReservation)> {
        let reservation = (self.context.session.engine.memory).reservation("temporary table");
        let (mut counter, mut kept) = (RecordBatchMemoryCounter::new(), Vec::new());
        for batch in batches {
            reservation.try_grow(counter.count_batch(kept.push_mut(batch?)))?;
        }
        Ok((kept, reservation))
    }
}

/// A file's `rows` for the `declared` columns: by name if it has those names, or else in order.
fn matched_to(declared: Option<&Schema>, rows: Rows) -> Result<Rows> {
    let given = rows.schema();
    match declared {
        Some(schema)
            if given
                .fields()
                .iter()
                .all(|it| schema.index_of(it.name()).is_err()) =>
        {
            named_for(schema, Vec::new(), rows)
        }
        Some(schema) => {
            let names = given.fields().iter().map(|it| it.name().clone()).collect();
            named_for(schema, names, rows)
        }
        None => Ok(rows),
    }
}

fn nullable(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter();
    let fields = fields.map(|field| field.as_ref().clone().with_nullable(true));
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

pub(super) fn check_names(schema: &Schema) -> Result<()> {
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

/// `batch` in the columns of `schema`, matched by name. A column that it lacks is NULL.
fn cast_to(schema: &SchemaRef, batch: &RecordBatch) -> Result<RecordBatch> {
    let column = |field: &Arc<Field>| match batch.column_by_name(field.name()) {
        Some(values) => convert(values, field),
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
    };
    let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(schema.clone(), columns)?)
}

fn convert(values: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let strict = CastOptions {
        safe: false,
        ..Default::default()
    };
    let converted = match *field.data_type() == TIMESTAMP && *values.data_type() != TIMESTAMP {
        true => tidegraph_io::timestamps(values).map(|times| Arc::new(times) as ArrayRef),
        false => cast_with_options(values, field.data_type(), &strict).map_err(Into::into),
    };
    converted.map_err(|error| Error::invalid(format!("column {}: {error}", field.name())))
}
