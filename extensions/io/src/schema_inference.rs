//! Schema inference: a pass over all rows that finds the columns of an input and their types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use tidegraph_core::Monitor;
use tidegraph_storage::PropertyType;

use crate::bad_rows::RowLocation;
use crate::file::{InputFile, InputFiles};
use crate::limits::MAX_COLUMNS;
use crate::raw_batch::{RawBatch, RawColumn};
use crate::value::infer::TypeCandidates;
use crate::value::number::DecimalSeparator;
use crate::value::property::{
    PropertyConverter, first_list_type, fits, is_open_list, may_not_fit, property_type,
};
use crate::value::{TypeSource, strictly, texts};
use crate::{Error, Result, quoted};

/// How the type of a column is inferred.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InferenceMode {
    /// Not at all.
    Skip,
    /// As node ids.
    Ids,
    /// As the values of a property.
    Values,
}

/// The columns found so far, in order of appearance.
#[derive(Default, Clone)]
pub struct SchemaInference {
    pub(crate) columns: Vec<ColumnStats>,
}

/// What is known of one column.
#[derive(Clone)]
pub(crate) struct ColumnStats {
    pub(crate) name: String,
    /// The Arrow type that every batch declares, if they agree on one.
    pub declared: Option<DataType>,
    /// A declared type that no property can have.
    unstorable: Option<DataType>,
    candidates: TypeCandidates,
    /// The number of numeric cells minus the number of other cells.
    numbers_minus_words: i64,
    /// The first cell that is no number, and whether the option `decimal` would make it one.
    first_word: Option<(RowLocation, String, bool)>,
}

impl SchemaInference {
    /// Reads `files` as far as needed. `infer` gets each batch and the index of its file. With
    /// `checks_fit`, declared numbers are read too if they may not fit a property.
    pub fn of_files(
        files: &InputFiles,
        checks_fit: bool,
        infer: impl Fn(usize, RawBatch) -> Result<Self> + Send + Sync + 'static,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut inference = Self::default();
        for (number, source) in files.sources.iter().enumerate() {
            inference.merge(infer(number, source.empty_batch()?)?)?;
        }
        let declares =
            |file: &InputFile| file.declares_types() && !(checks_fit && file.has_wide_numbers());
        let all_declare = files.sources.iter().all(declares);
        let mut raw_batches = files.map(Some("finding types"), monitor, infer);
        while (!all_declare || inference.needs_list_width())
            && let Some(found) = raw_batches.next().transpose()?
        {
            inference.merge(found)?;
        }
        Ok(inference)
    }

    /// What one batch shows.
    pub fn of_batch(
        raw: &RawBatch,
        mode: impl Fn(&str) -> InferenceMode,
        decimal: Option<DecimalSeparator>,
    ) -> Self {
        let columns = raw.columns.iter().filter_map(|column| {
            let mut stats = ColumnStats::new(&column.name);
            match (mode(&column.name), column.type_source) {
                (InferenceMode::Skip, _) => return None,
                (_, TypeSource::Declared) => stats.read_type(raw, column),
                (_, TypeSource::Boolean) => {
                    stats.candidates = TypeCandidates::Other(PropertyType::Boolean)
                }
                (mode, _) => stats.read_cells(raw, column, mode, decimal),
            }
            Some(stats)
        });
        Self {
            columns: columns.collect(),
        }
    }

    /// Adds what later rows show.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        for (number, found) in later.columns.into_iter().enumerate() {
            let is_same = |known: &ColumnStats| known.name == found.name;
            let same_index = self
                .columns
                .get(number)
                .is_some_and(is_same)
                .then_some(number);
            match same_index.or_else(|| self.columns.iter().position(is_same)) {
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
        let mut marks = self.columns.iter().filter_map(|it| it.candidates.decimal());
        let first = marks.next()?;
        marks.all(|mark| mark == first).then_some(first)
    }

    /// How to read each column as a property. `decimal` is the option.
    pub(crate) fn converters(
        &self,
        decimal: Option<DecimalSeparator>,
    ) -> Result<Vec<PropertyConverter>> {
        let decimal = decimal.or(self.decimal());
        self.columns
            .iter()
            .map(|it| it.conversion(decimal))
            .collect()
    }

    /// Reports the columns that are text although most of their cells are numbers.
    pub(crate) fn report_warnings(&self, monitor: &Monitor) {
        let warnings = self.columns.iter().filter_map(ColumnStats::type_warning);
        warnings.for_each(|warning| monitor.notice(warning));
    }

    /// Whether the length of some list column is still unknown.
    pub fn needs_list_width(&self) -> bool {
        let awaits = |column: &ColumnStats| {
            column.candidates == TypeCandidates::Anything
                && column.declared.as_ref().is_some_and(is_open_list)
        };
        self.columns.iter().any(awaits)
    }
}

/// The property type that fits all `parts` of the column `name`, and the parts in that type.
pub fn with_common_type(
    name: &str,
    parts: Vec<RawColumn>,
    decimal: Option<DecimalSeparator>,
) -> Result<(DataType, Vec<ArrayRef>)> {
    let mut stats = ColumnStats::new(name);
    let mut raw = RawBatch::of_batch(&RecordBatch::new_empty(Arc::new(Schema::empty())), None, 0);
    for part in &parts {
        (raw.rows, raw.columns) = (part.values.len(), vec![part.clone()]);
        let found = SchemaInference::of_batch(&raw, |_| InferenceMode::Values, decimal);
        found.columns.into_iter().for_each(|it| stats.merge(it));
    }
    let converter = stats.conversion(decimal)?;
    let convert = |part: &RawColumn| {
        let converted = strictly(&part.values, |values, errors| {
            converter.column(values, &Default::default(), errors)
        });
        converted.map_err(|error| Error::Invalid(format!("column {name}: {error}")))
    };
    let converted = parts.iter().map(convert).collect::<Result<_>>()?;
    Ok((converter.kind.data_type(), converted))
}

impl ColumnStats {
    fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            declared: None,
            unstorable: None,
            candidates: TypeCandidates::Anything,
            numbers_minus_words: 0,
            first_word: None,
        }
    }

    fn read_type(&mut self, raw: &RawBatch, column: &RawColumn) {
        let (values, data_type) = (&column.values, column.values.data_type());
        self.declared = Some(data_type.clone());
        let kind = match is_open_list(data_type) {
            _ if data_type.is_null() => return,
            true if values.null_count() == values.len() => return,
            true => first_list_type(values),
            false => property_type(data_type),
        };
        self.candidates = kind.map_or(TypeCandidates::TEXT, TypeCandidates::of_type);
        self.unstorable = kind.is_none().then(|| data_type.clone());
        // As in a text file, a number that would lose digits makes its column text.
        if let Some(kind) = kind.filter(|_| may_not_fit(data_type) && raw.is_from_file())
            && let Ok(numbers) = texts(values, &mut Vec::new())
            && let Some(row) = numbers
                .iter()
                .position(|it| it.is_some_and(|it| !fits(it, kind)))
        {
            self.candidates = TypeCandidates::TEXT;
            self.first_word = Some((raw.location(row), quoted(numbers.value(row)), false));
        }
    }

    fn read_cells(
        &mut self,
        raw: &RawBatch,
        column: &RawColumn,
        mode: InferenceMode,
        decimal: Option<DecimalSeparator>,
    ) {
        /// Once words outnumber numbers by this much, the rest of the batch is skipped.
        const TEXT_THRESHOLD: i64 = -100;
        let cells = column.values.as_string_view().iter().enumerate();
        for (row, text) in cells.filter_map(|(row, text)| Some((row, text?))) {
            if self.candidates.is_settled_for(text) {
                self.numbers_minus_words += 1;
                continue;
            }
            let candidates = match mode {
                InferenceMode::Ids if column.type_source == TypeSource::JsonString => {
                    TypeCandidates::TEXT
                }
                InferenceMode::Ids => TypeCandidates::of_id(text),
                _ => TypeCandidates::of_cell(text, column.type_source, decimal),
            };
            self.candidates = self.candidates.and(candidates);
            let is_number = |candidates| {
                matches!(candidates, TypeCandidates::Number(_)) && mode == InferenceMode::Values
            };
            if candidates == TypeCandidates::TEXT {
                let needs_mark = column.type_source == TypeSource::TextBetweenCommas
                    && is_number(TypeCandidates::of_cell(text, TypeSource::Text, decimal));
                self.numbers_minus_words += if needs_mark { 1 } else { -1 };
                self.first_word
                    .get_or_insert_with(|| (raw.location(row), quoted(text), needs_mark));
            }
            self.numbers_minus_words += i64::from(is_number(candidates));
            if self.numbers_minus_words < TEXT_THRESHOLD {
                self.numbers_minus_words -= (raw.rows - row) as i64;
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
            self.candidates,
            TypeCandidates::Other(PropertyType::Vector(_) | PropertyType::HalfVector(_))
        );
        if !(is_settled && later.declared.as_ref().is_some_and(DataType::is_nested)) {
            self.candidates = self.candidates.and(later.candidates);
            self.unstorable = self.unstorable.take().or(later.unstorable);
        }
        self.numbers_minus_words += later.numbers_minus_words;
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
        let (kind, decimal) = self.candidates.resolve(decimal);
        Ok(PropertyConverter {
            name,
            kind,
            decimal,
            date_order: None,
        })
    }

    /// A warning for a column that is text although most of its cells are numbers.
    pub fn type_warning(&self) -> Option<String> {
        let (location, word, needs_mark) = self
            .first_word
            .as_ref()
            .filter(|_| self.numbers_minus_words >= 0)?;
        let name = &self.name;
        let advice = if *needs_mark {
            "; to read it as one, set decimal to ',' or '.'"
        } else {
            ""
        };
        Some(format!(
            "column {name} is TEXT and not a number, because of {word} at {location}{advice}"
        ))
    }
}
