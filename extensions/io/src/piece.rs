//! Consecutive rows of any input, which remember where they came from.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::{FilterBuilder, not, nullif};
use arrow::datatypes::Schema;
use arrow::util::display::array_value_to_string;
use hashbrown::HashMap;

use crate::Result;
use crate::bad_rows::{BadRow, Place, Rejects};
use crate::value::{Flaws, Why};

/// Rows as a reader found them. Pieces of one input may differ in their columns.
pub(crate) struct Piece {
    pub columns: Vec<Column>,
    pub rows: usize,
    /// The file, if there is one.
    path: Option<Arc<Path>>,
    numbering: Numbering,
    /// Whether it follows the last record that has ended, in a file that may grow.
    pub is_unended: bool,
    /// The rows that were left out.
    pub rejects: Rejects,
}

pub(crate) struct Column {
    /// As [`column_name`] gives it.
    pub name: String,
    pub values: ArrayRef,
    pub typing: Typing,
}

/// How much the Arrow type of a column says about its values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    /// It is their type.
    Declared,
    /// They are text that may spell anything.
    Open,
    /// The same, but commas separate cells or items, so they are not taken to be part of a number.
    OpenBetweenCommas,
    /// They are JSON strings: text, unless they are times, for which JSON has no type.
    TextOrTime,
}

/// Makes a place of a path and a number.
type Locate = fn(Option<Arc<Path>>, u64) -> Place;

enum Numbering {
    /// The line on which each row starts.
    Lines(Vec<u64>, Locate),
    /// This many rows came before.
    After(u64),
}

/// A name as it is stored and matched, so that unquoted SQL finds it.
pub(crate) fn column_name(written: &str) -> String {
    written.trim().to_lowercase()
}

/// The names of typed columns, each as [`column_name`] gives it.
pub(crate) fn column_names(schema: &Schema) -> Vec<String> {
    let fields = schema.fields().iter();
    fields.map(|field| column_name(field.name())).collect()
}

impl Piece {
    /// Typed rows that follow `before` others.
    pub fn of_batch(batch: &RecordBatch, path: Option<Arc<Path>>, before: u64) -> Self {
        let fields = batch.schema_ref().fields().iter();
        let columns = fields.zip(batch.columns()).map(|(field, values)| Column {
            name: column_name(field.name()),
            values: values.clone(),
            typing: Typing::Declared,
        });
        Self {
            columns: columns.collect(),
            rows: batch.num_rows(),
            path,
            numbering: Numbering::After(before),
            is_unended: false,
            rejects: Rejects::default(),
        }
    }

    /// Rows of a text file, which start on `lines`.
    pub fn of_lines(
        columns: impl Iterator<Item = Column>,
        path: &Arc<Path>,
        lines: Vec<u64>,
        rejects: Rejects,
    ) -> Self {
        Self {
            columns: columns.collect(),
            rows: lines.len(),
            path: Some(path.clone()),
            numbering: Numbering::Lines(lines, Place::line),
            is_unended: false,
            rejects,
        }
    }

    /// For text whose lines are not those of the file.
    pub fn located_by(mut self, locate: Locate) -> Self {
        if let Numbering::Lines(_, by) = &mut self.numbering {
            *by = locate;
        }
        self
    }

    pub fn place(&self, row: usize) -> Place {
        let path = self.path.clone();
        match &self.numbering {
            Numbering::Lines(lines, locate) => locate(path, lines[row]),
            Numbering::After(before) => Place::row(path, before + row as u64 + 1),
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
pub(crate) struct Sieve {
    piece: Piece,
    /// The place of each column, as a file may have thousands.
    places: HashMap<String, usize>,
    /// Empty while every row is good.
    good: Vec<bool>,
}

impl Sieve {
    pub fn new(piece: Piece) -> Self {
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
        convert: impl FnOnce(&ArrayRef, &mut Flaws) -> Result<T>,
    ) -> Result<T> {
        let values = self.piece.values_at(self.places.get(name).copied());
        let mut flaws = Flaws::new();
        let converted = convert(&values, &mut flaws)
            .map_err(|error| crate::Error::Invalid(format!("column {name}: {error}")))?;
        for (row, why) in flaws {
            self.good.resize(self.piece.rows, true);
            if std::mem::replace(&mut self.good[row], false) {
                let place = self.piece.place(row);
                let value = match why {
                    Why::Missing => String::new(),
                    _ => array_value_to_string(&values, row).unwrap_or_default(),
                };
                let bad = BadRow::of_value(place, name, &value, why);
                self.piece.rejects.push(bad);
            }
        }
        Ok(converted)
    }

    /// The piece with NULL all through its bad rows, so that they say nothing about its types.
    pub fn without_bad_values(mut self) -> Result<Piece> {
        if !self.good.is_empty() {
            let bad = not(&BooleanArray::from(self.good))?;
            let texts = self
                .piece
                .columns
                .iter_mut()
                .filter(|column| column.typing != Typing::Declared);
            for column in texts {
                column.values = nullif(&column.values, &bad)?;
            }
        }
        Ok(self.piece)
    }

    /// The good rows of converted `columns`, and the account of the others.
    pub fn finish(self, mut columns: Vec<ArrayRef>) -> Result<(Vec<ArrayRef>, Rejects)> {
        if !self.good.is_empty() {
            let filter = FilterBuilder::new(&BooleanArray::from(self.good)).build();
            for column in &mut columns {
                *column = filter.filter(column)?;
            }
        }
        Ok((columns, self.piece.rejects))
    }
}
