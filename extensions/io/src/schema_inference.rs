//! A pass over all rows that finds the columns of an input and their types.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use tidegraph_core::Monitor;
use tidegraph_storage::PropertyType;

use crate::bad_rows::{RowLocation, quoted};
use crate::file::{InputFile, InputFiles};
use crate::limits::MAX_COLUMNS;
use crate::raw_batch::{RawBatch, RawColumn, TypeSource};
use crate::value::infer::TypeCandidates;
use crate::value::number::DecimalSeparator;
use crate::value::property::{PropertyConverter, first_list_type, is_open_list, property_type};
use crate::{Error, Result};

/// How a column is looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InferenceMode {
    /// Not at all.
    None,
    /// As node ids.
    Ids,
    /// As the values of a property.
    Values,
}

/// The columns found so far, in order of appearance.
#[derive(Default)]
pub struct SchemaInference {
    pub(crate) columns: Vec<ColumnStats>,
}

/// What is known of one column.
pub(crate) struct ColumnStats {
    pub(crate) name: String,
    /// The Arrow type that every piece declares, if they agree on one.
    pub declared: Option<DataType>,
    /// A declared type that no property can have.
    unstorable: Option<DataType>,
    guess: TypeCandidates,
    /// By how many its cells that are numbers outnumber those that are words.
    numbers_ahead: i64,
    /// The first cell that is no number, and whether the option `decimal` would make it one.
    first_word: Option<(RowLocation, String, bool)>,
}

impl SchemaInference {
    /// Reads `files` as far as needed. `look` surveys one piece, given its file's number.
    pub fn of_files(
        files: &InputFiles,
        look: impl Fn(usize, RawBatch) -> Result<Self> + Send + Sync + 'static,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut inference = Self::default();
        for (number, source) in files.sources.iter().enumerate() {
            inference.merge(look(number, source.no_rows())?)?;
        }
        let all_declare = files.sources.iter().all(InputFile::declares_types);
        let mut pieces = files.map(look);
        while !all_declare || inference.awaits_lists() {
            let Some((found, done)) = pieces.next().transpose()? else {
                break;
            };
            monitor.check()?;
            monitor.progress("finding types", done, Some(files.bytes()));
            inference.merge(found)?;
        }
        Ok(inference)
    }

    /// What one batch shows.
    pub fn of_piece(
        piece: &RawBatch,
        interest: impl Fn(&str) -> InferenceMode,
        decimal: Option<DecimalSeparator>,
    ) -> Self {
        let columns = piece.columns.iter().filter_map(|column| {
            let mut finding = ColumnStats::new(&column.name);
            match (interest(&column.name), column.type_source) {
                (InferenceMode::None, _) => return None,
                (_, TypeSource::Declared) => finding.read_type(column),
                (interest, _) => finding.read_cells(piece, column, interest, decimal),
            }
            Some(finding)
        });
        Self {
            columns: columns.collect(),
        }
    }

    /// Adds what later rows show.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        for (number, found) in later.columns.into_iter().enumerate() {
            let is_same = |known: &ColumnStats| known.name == found.name;
            let in_place = self.columns.get(number).filter(|known| is_same(known));
            match in_place
                .map(|_| number)
                .or_else(|| self.columns.iter().position(is_same))
            {
                Some(known) => self.columns[known].merge(found),
                None => self.columns.push(found),
            }
        }
        match self.columns.len() > MAX_COLUMNS {
            true => Err(Error::Invalid(format!(
                "there are more than {MAX_COLUMNS} columns"
            ))),
            false => Ok(()),
        }
    }

    /// The decimal mark of the columns that show one, unless they disagree.
    pub fn decimal(&self) -> Option<DecimalSeparator> {
        let mut marks = self
            .columns
            .iter()
            .filter_map(|column| column.guess.decimal());
        marks
            .next()
            .filter(|first| marks.all(|mark| mark == *first))
    }

    /// Whether a column of lists has yet to show their length.
    pub fn awaits_lists(&self) -> bool {
        let awaits = |column: &ColumnStats| {
            column.guess == TypeCandidates::Anything
                && column.declared.as_ref().is_some_and(is_open_list)
        };
        self.columns.iter().any(awaits)
    }
}

impl ColumnStats {
    fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            declared: None,
            unstorable: None,
            guess: TypeCandidates::Anything,
            numbers_ahead: 0,
            first_word: None,
        }
    }

    fn read_type(&mut self, column: &RawColumn) {
        let (values, data_type) = (&column.values, column.values.data_type());
        self.declared = Some(data_type.clone());
        let kind = match is_open_list(data_type) {
            _ if data_type.is_null() => return,
            true if values.null_count() == values.len() => return,
            true => first_list_type(values),
            false => property_type(data_type),
        };
        self.guess = kind.map_or(TypeCandidates::TEXT, TypeCandidates::of_type);
        self.unstorable = kind.is_none().then(|| data_type.clone());
    }

    fn read_cells(
        &mut self,
        piece: &RawBatch,
        column: &RawColumn,
        interest: InferenceMode,
        decimal: Option<DecimalSeparator>,
    ) {
        /// Past this lead of words over numbers, the rest of a piece has nothing to tell.
        const PLAINLY_TEXT: i64 = -100;
        let cells = column.values.as_string_view().iter().enumerate();
        for (row, text) in cells.filter_map(|(row, text)| Some((row, text?))) {
            let guess = match interest {
                InferenceMode::Ids if column.type_source == TypeSource::JsonString => {
                    TypeCandidates::TEXT
                }
                InferenceMode::Ids => TypeCandidates::of_id(text),
                _ => TypeCandidates::of_cell(text, column.type_source, decimal),
            };
            self.guess = self.guess.and(guess);
            let is_number = |guess| {
                matches!(guess, TypeCandidates::Number(_)) && interest == InferenceMode::Values
            };
            if guess == TypeCandidates::TEXT {
                let needs_mark = column.type_source == TypeSource::TextBetweenCommas
                    && is_number(TypeCandidates::of_cell(text, TypeSource::Text, decimal));
                self.numbers_ahead += if needs_mark { 1 } else { -1 };
                self.first_word
                    .get_or_insert_with(|| (piece.place(row), quoted(text), needs_mark));
            }
            self.numbers_ahead += i64::from(is_number(guess));
            if self.numbers_ahead < PLAINLY_TEXT {
                self.numbers_ahead -= (piece.rows - row) as i64;
                return;
            }
        }
    }

    fn merge(&mut self, later: Self) {
        if self.declared != later.declared {
            self.declared = None;
        }
        // The first list sets the length. One of another length is a bad row, not a new type.
        let is_settled = matches!(
            self.guess,
            TypeCandidates::Other(PropertyType::Vector(_) | PropertyType::HalfVector(_))
        );
        if !(is_settled && later.declared.as_ref().is_some_and(DataType::is_nested)) {
            self.guess = self.guess.and(later.guess);
            self.unstorable = self.unstorable.take().or(later.unstorable);
        }
        self.numbers_ahead += later.numbers_ahead;
        self.first_word = self.first_word.take().or(later.first_word);
    }

    /// How to read the column as a property, with the mark `decimal` if its numbers allow that.
    pub fn conversion(&self, decimal: Option<DecimalSeparator>) -> Result<PropertyConverter> {
        let name = self.name.clone();
        if let Some(data_type) = &self.unstorable {
            return Err(Error::Invalid(format!(
                "column {name} is {data_type}, but a property is a number, a boolean, a time, text \
                 or a list of 1 to {} numbers; convert it or leave it out with AS SELECT",
                crate::limits::MAX_VECTOR_WIDTH
            )));
        }
        let (kind, decimal) = self.guess.settle(decimal);
        Ok(PropertyConverter {
            name,
            kind,
            decimal,
        })
    }

    /// Why a column that mostly holds numbers is text.
    pub fn type_warning(&self) -> Option<String> {
        let (place, word, needs_mark) = self
            .first_word
            .as_ref()
            .filter(|_| self.numbers_ahead >= 0)?;
        let name = &self.name;
        let advice = if *needs_mark {
            "; to read it as one, set decimal to ',' or '.'"
        } else {
            ""
        };
        Some(format!(
            "column {name} is TEXT and not a number, because of {word} at {place}{advice}"
        ))
    }
}
