//! Writes Parquet.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use tidegraph_core::Monitor;

use super::atomic_file::{AtomicFile, compress};
use super::rechunk;
use crate::format::Compression;
use crate::{BIPARTITE_MARK, Batches, Error, Result, par_map_ordered, until_error};

/// About how many cells make a row group. Each group is encoded on one thread.
const CELLS_PER_ROW_GROUP: usize = 1 << 19;
/// A column with more distinct values than fit in this gains too little from a dictionary to pay
/// for hashing them all.
const DICTIONARY_BYTES: usize = 128 << 10;

pub(super) fn write(
    output: &mut AtomicFile,
    schema: &Schema,
    batches: Batches,
    compression: Option<Compression>,
    monitor: &Monitor,
) -> Result<u64> {
    let names = Vec::from_iter(schema.fields().iter().map(|field| field.name().clone()));
    crate::file::check_distinct(&names).map_err(Error::Invalid)?;
    let fields = Vec::from_iter(schema.fields().iter().map(portable));
    // Other metadata, such as that of pandas, describes the file that the rows came from.
    let mark = schema
        .metadata()
        .get(BIPARTITE_MARK)
        .map(|it| (BIPARTITE_MARK.to_owned(), it.clone()));
    let schema = Arc::new(Schema::new_with_metadata(fields, HashMap::from_iter(mark)));
    let properties = WriterProperties::builder()
        .set_compression(parquet::basic::Compression::SNAPPY)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES);
    let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()));
    let writer = writer.and_then(ArrowWriter::into_serialized_writer);
    let ((mut file, factory), mut done) = (writer.map_err(unwritable)?, 0);
    let groups = until_error(rechunk(batches, CELLS_PER_ROW_GROUP)).enumerate();
    let groups = par_map_ordered(groups, move |(number, batches)| -> Result<_> {
        let (batches, writers) = (batches?, factory.create_column_writers(number));
        let chunks = writers.and_then(|writers| encode(writers, &schema, &batches));
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        Ok((chunks.map_err(unwritable)?, rows as u64))
    });
    for group in groups {
        let (chunks, rows) = group?;
        monitor.check()?;
        let mut group = file.next_row_group().map_err(unwritable)?;
        for chunk in chunks {
            chunk.append_to_row_group(&mut group).map_err(unwritable)?;
        }
        group.close().map_err(unwritable)?;
        output.write(&compress(std::mem::take(file.inner_mut()), compression)?)?;
        done += rows;
        monitor.progress("exporting rows", done, None);
    }
    output.write(&compress(
        file.into_inner().map_err(unwritable)?,
        compression,
    )?)?;
    Ok(done)
}

/// One row group. There is a writer for each leaf of the schema, in order.
fn encode(
    mut writers: Vec<ArrowColumnWriter>,
    schema: &Schema,
    batches: &[RecordBatch],
) -> parquet::errors::Result<Vec<ArrowColumnChunk>> {
    for batch in batches {
        let mut writers = writers.iter_mut();
        for (field, column) in schema.fields().iter().zip(batch.columns()) {
            let leaves = compute_leaves(field, &cast(column, field.data_type())?)?;
            for (leaf, writer) in leaves.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
    }
    writers.into_iter().map(ArrowColumnWriter::close).collect()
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
