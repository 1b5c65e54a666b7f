//! Batches of unconverted rows that know their location in the input.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray, TimestampMicrosecondArray,
};
use arrow::compute::{FilterBuilder, not, nullif};
use arrow::datatypes::Schema;
use arrow::util::display::array_value_to_string;
use hashbrown::HashMap;

use crate::Result;
use crate::bad_rows::{BadRow, RejectedRows, RowLocation};
use crate::value::numeric_dates::NumericTimes;
use crate::value::time::TimeParser;
use crate::value::truncation::is_last_cut_off;
use crate::value::{ParseError, ParseErrors, TypeSource, decoded};

/// Consecutive rows as a reader found them. The batches of one input may differ in their columns.
pub struct RawBatch {
    /// The columns, in the order of the input.
    pub columns: Vec<RawColumn>,
    /// The number of rows.
    pub rows: usize,
    /// The file, if there is one.
    path: Option<Arc<Path>>,
    /// What the numbers count: "line" or "row".
    pub(crate) unit: &'static str,
    numbering: RowNumbers,
    /// Whether no line break ends the last row. In a file that may grow, that is the only row.
    pub is_unterminated: bool,
    /// The column of the last cell of the input, if no line break shows that the cell is whole.
    pub(crate) cut_column: Option<String>,
    /// With `wanted` keys of JSON, a bit for each key in each row, which is set if its value is a number.
    pub(crate) number_masks: Vec<u16>,
    /// Whether its times are those of a file, and not a program's or a query's own.
    pub(crate) has_file_times: bool,
    /// The rows that were left out.
    pub rejected: RejectedRows,
}

/// One column of a [`RawBatch`].
#[derive(Clone)]
pub struct RawColumn {
    /// As [`column_name`] gives it.
    pub name: String,
    /// Text, unless the input declares a type.
    pub values: ArrayRef,
    pub(crate) type_source: TypeSource,
}

impl RawColumn {
    /// A column whose type is to be inferred from its `texts`.
    pub fn of_texts(name: &str, texts: StringViewArray) -> Self {
        Self {
            name: name.to_owned(),
            values: Arc::new(texts),
            type_source: TypeSource::TextBetweenCommas,
        }
    }
}

enum RowNumbers {
    /// The line on which each row starts.
    Lines(Vec<u64>),
    /// The number of rows before the batch.
    After(u64),
}

/// A name as it is stored and matched, so that unquoted SQL finds it.
pub fn column_name(written: &str) -> String {
    written.trim().to_lowercase()
}

/// The names of typed columns, each as [`column_name`] gives it.
pub fn column_names(schema: &Schema) -> Vec<String> {
    let fields = schema.fields().iter();
    fields.map(|field| column_name(field.name())).collect()
}

impl RawBatch {
    /// Typed rows that follow `before` others.
    pub fn of_batch(batch: &RecordBatch, path: Option<Arc<Path>>, before: u64) -> Self {
        let fields = batch.schema_ref().fields().iter();
        let columns = fields
            .zip(batch.columns())
            .map(|(field, values)| RawColumn {
                name: column_name(field.name()),
                values: values.clone(),
                type_source: TypeSource::Declared,
            });
        Self {
            columns: columns.collect(),
            rows: batch.num_rows(),
            has_file_times: path.is_some(),
            path,
            unit: "row",
            numbering: RowNumbers::After(before),
            is_unterminated: false,
            cut_column: None,
            number_masks: Vec::new(),
            rejected: RejectedRows::default(),
        }
    }

    /// Rows of a text file, which start on `lines`.
    pub fn of_lines(
        columns: impl Iterator<Item = RawColumn>,
        path: &Arc<Path>,
        lines: Vec<u64>,
        rejected: RejectedRows,
    ) -> Self {
        Self {
            columns: columns.collect(),
            rows: lines.len(),
            has_file_times: true,
            path: Some(path.clone()),
            unit: "line",
            numbering: RowNumbers::Lines(lines),
            is_unterminated: false,
            cut_column: None,
            number_masks: Vec::new(),
            rejected,
        }
    }

    pub(crate) fn is_from_file(&self) -> bool {
        self.path.is_some()
    }

    /// Where a row is in the input.
    pub fn location(&self, row: usize) -> RowLocation {
        let number = match &self.numbering {
            RowNumbers::Lines(lines) => lines[row],
            RowNumbers::After(before) => before + row as u64 + 1,
        };
        RowLocation::new(self.path.clone(), self.unit, number)
    }

    /// The values of a column, which are NULL if the batch lacks it.
    pub fn values(&self, name: &str) -> ArrayRef {
        self.values_at(self.columns.iter().position(|column| column.name == name))
    }

    /// For each row, whether the input types its value of a wanted column as a number.
    pub fn are_numbers(&self, name: &str) -> Vec<bool> {
        let index = self.columns.iter().position(|column| column.name == name);
        match index.filter(|index| !self.number_masks.is_empty() && *index < u16::BITS as usize) {
            Some(index) => {
                Vec::from_iter(self.number_masks.iter().map(|mask| mask >> index & 1 == 1))
            }
            None => vec![self.values_at(index).data_type().is_numeric(); self.rows],
        }
    }

    fn values_at(&self, index: Option<usize>) -> ArrayRef {
        match index.map(|index| &self.columns[index]) {
            Some(column) => column.values.clone(),
            None => Arc::new(arrow::array::NullArray::new(self.rows)),
        }
    }
}

/// Converts the columns of a batch, and then drops the rows in which a value could not be
/// converted.
pub struct RowFilter {
    raw: RawBatch,
    /// The index of each column, as a file may have thousands.
    indices: HashMap<String, usize>,
    /// Empty while every row is good.
    good: Vec<bool>,
}

impl RowFilter {
    /// A filter that keeps every row so far.
    pub fn new(raw: RawBatch) -> Self {
        let names = raw.columns.iter().map(|column| column.name.clone());
        let (indices, good) = (names.zip(0..).collect(), Vec::new());
        Self { raw, indices, good }
    }

    /// Applies `convert` to the column `name`. The errors that it finds become bad rows.
    pub fn convert<T>(
        &mut self,
        name: &str,
        convert: impl FnOnce(&ArrayRef, &mut ParseErrors) -> Result<T>,
    ) -> Result<T> {
        let values = self.raw.values_at(self.indices.get(name).copied());
        let mut errors = ParseErrors::new();
        let converted = convert(&values, &mut errors)
            .map_err(|error| crate::Error::Invalid(format!("column {name}: {error}")))?;
        for (row, reason) in errors {
            self.good.resize(self.raw.rows, true);
            if std::mem::replace(&mut self.good[row], false) {
                let location = self.raw.location(row);
                let value = match reason {
                    ParseError::Missing => String::new(),
                    _ => array_value_to_string(&values, row).unwrap_or_default(),
                };
                let bad = BadRow::of_value(location, name, &value, reason);
                self.raw.rejected.push(bad);
            }
        }
        Ok(converted)
    }

    /// Converts the column `name` to the times of edges. In a file, it also looks for a last time
    /// that is cut off, and for numbers that are dates.
    pub fn times(&mut self, name: &str, parser: &TimeParser) -> Result<TimestampMicrosecondArray> {
        let times = decoded(&self.raw.values(name))?;
        let is_cut =
            self.raw.cut_column.as_deref() == Some(name) && is_last_cut_off(times.as_string_view());
        if self.raw.has_file_times && parser.assumes_seconds && !times.data_type().is_nested() {
            let locate = |row| format!("{}, column {name}", self.raw.location(row));
            let whole = times.slice(0, times.len() - usize::from(is_cut));
            self.raw.rejected.numeric_times = NumericTimes::of(&whole, locate)?;
        }
        self.convert(name, |times, errors| {
            errors.extend(is_cut.then(|| (times.len() - 1, ParseError::CutOff)));
            parser.edge_times(times, errors)
        })
    }

    /// The batch with NULL in every cell of its bad rows, so that they do not affect type
    /// inference.
    pub fn without_bad_values(mut self) -> Result<RawBatch> {
        if !self.good.is_empty() {
            let bad = not(&BooleanArray::from(self.good))?;
            let texts = self
                .raw
                .columns
                .iter_mut()
                .filter(|column| column.type_source != TypeSource::Declared);
            for column in texts {
                column.values = nullif(&column.values, &bad)?;
            }
        }
        Ok(self.raw)
    }

    /// The good rows of the converted `columns`, and the rejected ones.
    pub fn finish(self, mut columns: Vec<ArrayRef>) -> Result<(Vec<ArrayRef>, RejectedRows)> {
        if !self.good.is_empty() {
            let filter = FilterBuilder::new(&BooleanArray::from(self.good)).build();
            for column in &mut columns {
                *column = filter.filter(column)?;
            }
        }
        Ok((columns, self.raw.rejected))
    }
}
