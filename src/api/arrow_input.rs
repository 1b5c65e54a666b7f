//! A program's own Arrow rows, as a table or as edges.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use tidegraph_query::{Result, Rows};

/// A data frame is often one batch. In chunks of this many rows it stays in cache, and work on it
/// can be cancelled.
const CHUNK_ROWS: usize = 1 << 15;

/// The rows for a temporary table, whose times are in UTC without a zone.
pub fn for_temporary(reader: impl RecordBatchReader + Send + 'static) -> Rows {
    normalized(Rows::from_reader(reader), |given| match given {
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, None),
        other => other.clone(),
    })
}

/// The rows for a graph or a stored table, whose types the ingest path converts.
pub fn for_ingest(reader: impl RecordBatchReader + Send + 'static) -> Rows {
    normalized(Rows::from_reader(reader), DataType::clone)
}

/// `rows` in chunks, with columns named as a file's are, and without their producer's metadata.
fn normalized(rows: Rows, type_for: fn(&DataType) -> DataType) -> Rows {
    let given = rows.schema();
    let fields = given.fields().iter().map(|field| {
        let name = field.name().trim().to_lowercase();
        Field::new(name, type_for(field.data_type()), true)
    });
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let renamed = schema.clone();
    let chunks = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let rows = batch.num_rows();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let columns = batch.columns().iter().zip(renamed.fields());
        let columns = columns.map(|(column, field)| Ok(cast(column, field.data_type())?));
        let columns = columns.collect::<Result<_>>()?;
        let batch = RecordBatch::try_new_with_options(renamed.clone(), columns, &options)?;
        let chunk = |start| Ok(batch.slice(start, CHUNK_ROWS.min(rows - start)));
        Ok(Vec::from_iter((0..rows).step_by(CHUNK_ROWS).map(chunk)))
    };
    let batches =
        rows.flat_map(move |batch| chunks(batch).unwrap_or_else(|error| vec![Err(error)]));
    Rows::new(schema, Box::new(batches))
}
