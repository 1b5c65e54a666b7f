//! Writes Parquet.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use parquet::arrow::ArrowWriter;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use tidegraph_storage::Monitor;

use super::target::{Target, pack};
use crate::format::Compression;
use crate::{Batches, Error, Result};

/// A row group is held in memory until it is whole.
const ROW_GROUP_BYTES: usize = 128 << 20;

pub(super) fn write(
    target: &mut Target,
    schema: &Schema,
    batches: Batches,
    compression: Option<Compression>,
    monitor: &Monitor,
) -> Result<u64> {
    let names = Vec::from_iter(schema.fields().iter().map(|field| field.name().clone()));
    crate::file::check_distinct(&names).map_err(Error::Invalid)?;
    let schema = Arc::new(Schema::new(Vec::from_iter(
        schema.fields().iter().map(portable),
    )));
    let properties =
        WriterProperties::builder().set_compression(parquet::basic::Compression::SNAPPY);
    let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()));
    let (mut writer, mut done) = (writer.map_err(unwritable)?, 0);
    for batch in batches {
        let batch = batch?;
        monitor.check()?;
        let columns = batch.columns().iter().zip(schema.fields());
        let columns = columns.map(|(column, field)| Ok(cast(column, field.data_type())?));
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch = RecordBatch::try_new_with_options(
            schema.clone(),
            columns.collect::<Result<_>>()?,
            &rows,
        )?;
        writer.write(&batch).map_err(unwritable)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush().map_err(unwritable)?;
        }
        if !writer.inner().is_empty() {
            target.write(&pack(std::mem::take(writer.inner_mut()), compression)?)?;
        }
        done += batch.num_rows() as u64;
        monitor.progress("exporting rows", done, None);
    }
    target.write(&pack(
        writer.into_inner().map_err(unwritable)?,
        compression,
    )?)?;
    Ok(done)
}

/// The file records its Arrow types, and many readers do not know string views.
fn portable(field: &FieldRef) -> Field {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        other => other.clone(),
    };
    Field::new(field.name(), data_type, true)
}

fn unwritable(cause: ParquetError) -> Error {
    Error::Invalid(format!("these rows cannot be written as Parquet: {cause}"))
}
