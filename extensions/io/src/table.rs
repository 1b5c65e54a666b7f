//! Files as a table, for `SELECT * FROM 'file'`.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{Field, Schema, SchemaRef};
use tidegraph_core::{Monitor, Options};

use crate::bad_rows::{Rejects, Tally};
use crate::file::{Files, Reading, Source, until_error};
use crate::piece::{Piece, Sieve};
use crate::roles::ColumnOptions;
use crate::survey::{Interest, Survey};
use crate::value::property::Conversion;
use crate::value::time::Clock;
use crate::{Batches, Result, RowOptions};

/// The rows of a file, or of the files of a glob with their columns matched by name.
#[derive(Clone)]
pub struct Table {
    files: Files,
    schema: SchemaRef,
    /// For each column; `None` where the files state its type.
    conversions: Arc<[Option<Conversion>]>,
    options: RowOptions,
}

impl Table {
    /// Finds the columns and their types, for which text files are read through once.
    pub fn open(path_or_glob: &str, mut options: Options, monitor: &Monitor) -> Result<Self> {
        let (reading, rows) = (Reading::take(&mut options)?, options.take::<RowOptions>()?);
        options.finish()?;
        let files = Files::open(path_or_glob, &reading)?;
        // `NA` is no missing number in a column of ids.
        let usual = |source: &Source| source.roles(&ColumnOptions::default(), &[]).ok();
        let roles = files.sources.iter().map(usual);
        let roles: Arc<[_]> = roles.collect();
        let look = move |file: usize, piece: Piece| {
            let interest = |name: &str| match &roles[file] {
                Some(roles) if roles.src == name || roles.dst == name => Interest::Ids,
                _ => Interest::Values,
            };
            Ok(Survey::of_piece(&piece, interest, rows.decimal))
        };
        let survey = Survey::of_files(&files, look, monitor)?;
        let decimal = rows.decimal.or(survey.decimal());
        let (mut fields, mut conversions) = (Vec::new(), Vec::new());
        for column in &survey.columns {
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

    /// Reads the rows, in order.
    pub fn batches(&self, monitor: &Monitor) -> Batches {
        let (table, monitor) = (self.clone(), monitor.clone());
        let mut pieces = self.files.map(move |_, piece| table.batch(piece));
        let (mut tally, mut kept) = (Tally::new(self.options.on_error), 0);
        let mut next = move || {
            monitor.check()?;
            let Some(((batch, rejects), _)) = pieces.next().transpose()? else {
                return tally.finish(kept, &monitor).map(|()| None);
            };
            tally.add(rejects)?;
            kept += batch.num_rows() as u64;
            Ok(Some(batch))
        };
        Box::new(until_error(std::iter::from_fn(move || next().transpose())).fuse())
    }

    fn batch(&self, piece: Piece) -> Result<(RecordBatch, Rejects)> {
        let (mut sieve, clock) = (Sieve::new(piece), Clock::default());
        let columns = self.schema.fields().iter().zip(self.conversions.iter());
        let columns = columns.map(|(field, conversion)| {
            sieve.convert(field.name(), |values, flaws| match conversion {
                Some(conversion) => conversion.column(values, &clock, flaws),
                None if values.data_type().is_null() => {
                    Ok(new_null_array(field.data_type(), values.len()))
                }
                None => Ok(values.clone()),
            })
        });
        let columns = columns.collect::<Result<_>>()?;
        let (columns, rejects) = sieve.finish(columns)?;
        let rows = columns.first().map_or(0, |column| column.len());
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema(), columns, &options)?;
        Ok((batch, rejects))
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Table")
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}
