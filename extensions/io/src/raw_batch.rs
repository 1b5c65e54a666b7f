//! Consecutive rows of any input, which remember where they came from.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::{FilterBuilder, not, nullif};
use arrow::datatypes::Schema;
use arrow::util::display::array_value_to_string;
use hashbrown::HashMap;

use crate::Result;
use crate::bad_rows::{BadRow, RejectedRows, RowLocation};
use crate::value::{ParseError, ParseErrors};

/// Rows as a reader found them. Pieces of one input may differ in their columns.
pub struct RawBatch {
    /// The columns, in the order of the input.
    pub columns: Vec<RawColumn>,
    /// The number of rows.
    pub rows: usize,
    /// The file, if there is one.
    path: Option<Arc<Path>>,
    numbering: RowNumbers,
    /// Whether it follows the last record that has ended, in a file that may grow.
    pub is_unended: bool,
    /// The rows that were left out.
    pub rejected: RejectedRows,
}

/// One column of a [`RawBatch`].
pub struct RawColumn {
    /// As [`column_name`] gives it.
    pub name: String,
    /// Text, unless the input declares a type.
    pub values: ArrayRef,
    pub(crate) type_source: TypeSource,
}

/// How much the Arrow type of a column says about its values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeSource {
    /// It is their type.
    Declared,
    /// They are text that may spell anything.
    Text,
    /// The same, but commas separate cells or items, so they are not taken to be part of a number.
    TextBetweenCommas,
    /// They are JSON strings: text, unless they are times, for which JSON has no type.
    JsonString,
}

/// Makes a place of a path and a number.
type Locate = fn(Option<Arc<Path>>, u64) -> RowLocation;

enum RowNumbers {
    /// The line on which each row starts.
    Lines(Vec<u64>, Locate),
    /// This many rows came before.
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
            path,
            numbering: RowNumbers::After(before),
            is_unended: false,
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
            path: Some(path.clone()),
            numbering: RowNumbers::Lines(lines, RowLocation::line),
            is_unended: false,
            rejected,
        }
    }

    /// For text whose lines are not those of the file.
    pub fn located_by(mut self, locate: Locate) -> Self {
        if let RowNumbers::Lines(_, by) = &mut self.numbering {
            *by = locate;
        }
        self
    }

    /// Where a row is in the input.
    pub fn place(&self, row: usize) -> RowLocation {
        let path = self.path.clone();
        match &self.numbering {
            RowNumbers::Lines(lines, locate) => locate(path, lines[row]),
            RowNumbers::After(before) => RowLocation::row(path, before + row as u64 + 1),
        }
    }

    /// The values of a column, which are NULL if the piece lacks it.
    pub fn values(&self, name: &str) -> ArrayRef {
        self.values_at(self.columns.iter().position(|column| column.name == name))
    }

    fn values_at(&self, place: Option<usize>) -> ArrayRef {
        match place.map(|place| &self.columns[place]) {
            Some(column) => column.values.clone(),
            None => Arc::new(arrow::array::NullArray::new(self.rows)),
        }
    }
}

/// Converts the columns of a piece, and then leaves out the rows in which a value would not go.
pub struct RowFilter {
    piece: RawBatch,
    /// The place of each column, as a file may have thousands.
    places: HashMap<String, usize>,
    /// Empty while every row is good.
    good: Vec<bool>,
}

impl RowFilter {
    /// A filter that keeps every row so far.
    pub fn new(piece: RawBatch) -> Self {
        let names = piece.columns.iter().map(|column| column.name.clone());
        let (places, good) = (names.zip(0..).collect(), Vec::new());
        Self {
            piece,
            places,
            good,
        }
    }

    /// The column `name` after `convert`, whose flaws become bad rows.
    pub fn convert<T>(
        &mut self,
        name: &str,
        convert: impl FnOnce(&ArrayRef, &mut ParseErrors) -> Result<T>,
    ) -> Result<T> {
        let values = self.piece.values_at(self.places.get(name).copied());
        let mut errors = ParseErrors::new();
        let converted = convert(&values, &mut errors)
            .map_err(|error| crate::Error::Invalid(format!("column {name}: {error}")))?;
        for (row, why) in errors {
            self.good.resize(self.piece.rows, true);
            if std::mem::replace(&mut self.good[row], false) {
                let place = self.piece.place(row);
                let value = match why {
                    ParseError::Missing => String::new(),
                    _ => array_value_to_string(&values, row).unwrap_or_default(),
                };
                let bad = BadRow::of_value(place, name, &value, why);
                self.piece.rejected.push(bad);
            }
        }
        Ok(converted)
    }

    /// The piece with NULL all through its bad rows, so that they say nothing about its types.
    pub fn without_bad_values(mut self) -> Result<RawBatch> {
        if !self.good.is_empty() {
            let bad = not(&BooleanArray::from(self.good))?;
            let texts = self
                .piece
                .columns
                .iter_mut()
                .filter(|column| column.type_source != TypeSource::Declared);
            for column in texts {
                column.values = nullif(&column.values, &bad)?;
            }
        }
        Ok(self.piece)
    }

    /// The good rows of converted `columns`, and the account of the others.
    pub fn finish(self, mut columns: Vec<ArrayRef>) -> Result<(Vec<ArrayRef>, RejectedRows)> {
        if !self.good.is_empty() {
            let filter = FilterBuilder::new(&BooleanArray::from(self.good)).build();
            for column in &mut columns {
                *column = filter.filter(column)?;
            }
        }
        Ok((columns, self.piece.rejected))
    }
}
