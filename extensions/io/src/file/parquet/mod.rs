//! Reads Parquet files.

mod footer;
mod pandas;
mod private_field;
mod types;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};

use self::pandas::RangeIndex;
pub use self::pandas::index_column;
use self::types::Decoder;
use super::byte_source::ByteSource;
use crate::raw_batch::column_name;
use crate::{Error, Result};

const BATCH_ROWS: usize = 8192;

/// A file whose footer has been read.
#[derive(Clone)]
pub struct ParquetFile {
    metadata: ArrowReaderMetadata,
    /// The stored columns that are read, each with its index and what decodes it further.
    columns: Vec<(usize, Option<Decoder>)>,
    range_index: Option<RangeIndex>,
    /// The columns of the batches.
    pub schema: SchemaRef,
}

impl ParquetFile {
    /// Only the `wanted` columns are read, if those are given.
    pub fn open(source: &ByteSource, wanted: Option<&[&str]>) -> Result<Self> {
        let path = &source.path;
        let file = source.file().map_err(Error::at(path))?;
        let footer = footer::read(&file).map_err(|cause| unreadable(path, cause))?;
        let load = |options| {
            ArrowReaderMetadata::try_new(footer.metadata.clone(), options)
                .map_err(|cause| unreadable(path, cause))
        };
        let mut metadata = load(ArrowReaderOptions::new())?;
        let exact = types::exact_schema(metadata.schema(), &footer.stored_schema);
        if exact != *metadata.schema() {
            metadata = load(ArrowReaderOptions::new().with_schema(exact))?;
        }
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        let stored = footer.stored_schema.root_schema().get_fields();
        for (index, (field, stored)) in metadata.schema().fields().iter().zip(stored).enumerate() {
            if wanted.is_none_or(|wanted| wanted.contains(&column_name(field.name()).as_str())) {
                let decoder =
                    Decoder::find(field, stored).map_err(|reason| Error::in_file(path, reason))?;
                fields.push(
                    decoder.map_or_else(|| field.as_ref().clone(), |it| it.field(field.name())),
                );
                columns.push((index, decoder));
            }
        }
        let range_index = RangeIndex::find(
            metadata.schema(),
            footer.metadata.file_metadata().num_rows(),
        );
        fields.extend(range_index.iter().map(RangeIndex::field));
        let schema = Arc::new(Schema::new_with_metadata(
            fields,
            metadata.schema().metadata().clone(),
        ));
        Ok(Self {
            metadata,
            columns,
            range_index,
            schema,
        })
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.metadata
            .schema()
            .fields()
            .iter()
            .any(|it| column_name(it.name()) == name)
    }

    pub fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows() as u64
    }

    /// The rows, each batch with the number of rows before it.
    pub fn batches(
        &self,
        source: &ByteSource,
    ) -> Result<impl Iterator<Item = Result<(RecordBatch, u64)>> + use<>> {
        let (this, path) = (self.clone(), source.path.clone());
        let file = source.file().map_err(Error::at(&path))?;
        let roots = self.columns.iter().map(|(index, _)| *index);
        let mut reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), roots))
                .with_batch_size(BATCH_ROWS)
                .build()
                .map_err(|cause| unreadable(&path, cause))?;
        let mut done = 0;
        Ok(std::iter::from_fn(move || {
            let (before, rows) = (done, this.rows());
            let batch = match reader.next() {
                None if done == rows => return None,
                None => {
                    return Some(Err(unreadable(
                        &path,
                        format!("it has {done} rows of {rows}"),
                    )));
                }
                Some(batch) => batch.and_then(|batch| this.decode(&batch, before)),
            };
            done += batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
            Some(
                batch
                    .map(|batch| (batch, before))
                    .map_err(|cause| unreadable(&path, cause)),
            )
        }))
    }

    fn decode(&self, batch: &RecordBatch, before: u64) -> arrow::error::Result<RecordBatch> {
        let columns = batch.columns().iter().zip(&self.columns);
        let columns = columns.map(|(values, (_, decoder))| {
            decoder.map_or_else(|| values.clone(), |it| it.decode(values))
        });
        let index = self
            .range_index
            .iter()
            .map(|it| it.values(before, batch.num_rows()));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.chain(index).collect(),
            &options,
        )
    }
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    let reason = format!("the file is not Parquet, or is damaged ({cause})");
    Error::in_file(path, reason)
}
