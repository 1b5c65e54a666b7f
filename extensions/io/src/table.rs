//! Files as a table, for `SELECT * FROM 'file'`.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{Field, Schema, SchemaRef};
use tidegraph_core::{Monitor, Options};

use crate::bad_rows::{BadRowPolicy, RejectedRows};
use crate::edge_columns::ColumnOptions;
use crate::file::{InputFile, InputFiles, ReadOptions};
use crate::raw_batch::{RawBatch, RowFilter};
use crate::schema_inference::{InferenceMode, SchemaInference};
use crate::value::property::PropertyConverter;
use crate::value::time::TimeParser;
use crate::{Batches, Result, RowOptions, until_error};

/// The rows of a file, or of the files of a glob with their columns matched by name.
#[derive(Clone)]
pub struct FileTable {
    files: InputFiles,
    schema: SchemaRef,
    /// For each column; `None` where the files state its type.
    conversions: Arc<[Option<PropertyConverter>]>,
    options: RowOptions,
}

impl FileTable {
    /// Finds the columns and their types, for which text files are read through once.
    pub fn open(path_or_glob: &str, mut options: Options, monitor: &Monitor) -> Result<Self> {
        let (read_options, rows) = (
            ReadOptions::take(&mut options)?,
            options.take::<RowOptions>()?,
        );
        options.finish()?;
        let files = InputFiles::open(path_or_glob, &read_options)?;
        // `NA` is no missing number in a column of ids.
        let usual = |source: &InputFile| source.roles(&ColumnOptions::default(), &[]).ok();
        let roles = files.sources.iter().map(usual);
        let roles: Arc<[_]> = roles.collect();
        let infer = move |file: usize, raw: RawBatch| {
            let mode = |name: &str| match &roles[file] {
                Some(roles) if roles.src == name || roles.dst == name => InferenceMode::Ids,
                _ => InferenceMode::Values,
            };
            Ok(SchemaInference::of_batch(&raw, mode, rows.decimal))
        };
        let inference = SchemaInference::of_files(&files, false, infer, monitor)?;
        let decimal = rows.decimal.or(inference.decimal());
        let (mut fields, mut conversions) = (Vec::new(), Vec::new());
        for column in &inference.columns {
            let (data_type, conversion) = match &column.declared {
                Some(declared) => (declared.clone(), None),
                None => {
                    let conversion = column.conversion(decimal)?;
                    (conversion.kind.data_type(), Some(conversion))
                }
            };
            fields.push(Field::new(&column.name, data_type, true));
            conversions.push(conversion);
        }
        Ok(Self {
            files,
            schema: Arc::new(Schema::new(fields)),
            conversions: conversions.into(),
            options: rows,
        })
    }

    /// The columns. Their names are trimmed and in lower case.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The indices of the source and the destination, if the files hold a bipartite graph.
    pub fn bipartite_columns(&self) -> Option<[usize; 2]> {
        let file = self.files.sources.first()?;
        let roles = file.roles(&ColumnOptions::default(), &[]).ok()?;
        let index = |name| self.schema.index_of(name).ok();
        (file.is_bipartite() || roles.name_two_kinds())
            .then_some([index(&roles.src)?, index(&roles.dst)?])
    }

    /// Reads the rows, in order.
    pub fn batches(&self, monitor: &Monitor) -> Batches {
        let (table, monitor) = (self.clone(), monitor.clone());
        let mut raw_batches = self
            .files
            .map(None, &monitor, move |_, raw| table.batch(raw));
        let mut bad_rows = BadRowPolicy::new(self.options.on_error);
        let mut next = move || {
            let Some((batch, rejected)) = raw_batches.next().transpose()? else {
                return bad_rows.finish(&monitor).map(|()| None);
            };
            bad_rows.add(batch.num_rows(), rejected)?;
            Ok(Some(batch))
        };
        Box::new(until_error(std::iter::from_fn(move || next().transpose())).fuse())
    }

    fn batch(&self, raw: RawBatch) -> Result<(RecordBatch, RejectedRows)> {
        let (mut filter, parser) = (RowFilter::new(raw), TimeParser::default());
        let columns = self.schema.fields().iter().zip(self.conversions.iter());
        let columns = columns.map(|(field, conversion)| {
            filter.convert(field.name(), |values, errors| match conversion {
                Some(conversion) => conversion.column(values, &parser, errors),
                None if values.data_type().is_null() => {
                    Ok(new_null_array(field.data_type(), values.len()))
                }
                None => Ok(values.clone()),
            })
        });
        let columns = columns.collect::<Result<_>>()?;
        let (columns, rejected) = filter.finish(columns)?;
        let rows = columns.first().map_or(0, |column| column.len());
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema(), columns, &options)?;
        Ok((batch, rejected))
    }
}
