//! Reads Parquet files.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::byte_source::ByteSource;
use super::input_file::{Unparsed, UnparsedChunks};
use crate::{Error, Result};

const BATCH_ROWS: usize = 8192;

pub(super) fn schema(stream: &ByteSource) -> Result<SchemaRef> {
    Ok(open(stream)?.schema().clone())
}

/// The column in which pandas keeps an unnamed index, if that holds row numbers.
pub(super) fn index_column(schema: &Schema) -> Option<&'static str> {
    const NAME: &str = "__index_level_0__";
    let field = schema.field_with_name(NAME).ok()?;
    field.data_type().is_integer().then_some(NAME)
}

pub(super) fn batches(stream: &ByteSource) -> Result<UnparsedChunks> {
    let builder = open(stream)?.with_batch_size(BATCH_ROWS);
    let rows = builder.metadata().file_metadata().num_rows().max(1);
    let (path, bytes_per_row) = (stream.path.clone(), stream.bytes as f64 / rows as f64);
    let reader = builder
        .build()
        .map_err(|reason| unreadable(&path, reason))?;
    let mut done = 0;
    Ok(Box::new(reader.map(move |batch| {
        let batch = batch.map_err(|reason| unreadable(&path, reason))?;
        let before = done;
        done += batch.num_rows() as u64;
        let bytes = (done as f64 * bytes_per_row) as u64;
        Ok((Unparsed::Batch(batch, before), bytes))
    })))
}

fn open(stream: &ByteSource) -> Result<ParquetRecordBatchReaderBuilder<File>> {
    let file = stream.file().map_err(Error::at(&stream.path))?;
    ParquetRecordBatchReaderBuilder::try_new(file)
        .map_err(|reason| unreadable(&stream.path, reason))
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    let reason = format!("the file is not Parquet, or is damaged ({cause})");
    Error::in_file(path, reason)
}
