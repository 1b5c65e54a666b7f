//! Assigns columns to x, y, series and facet, and reads their values as numbers or labels.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use tidegraph_core::{Timestamp, suggestion};

use super::{ChartOptions, bad_option};
use crate::{Error, Result};

const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
/// Beyond this, the sums and differences of values could overflow.
const MAX_MAGNITUDE: f64 = 1e150;

#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    pub name: &'a str,
    pub values: &'a ArrayRef,
}

/// What a column's values measure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scale {
    Time,
    Number,
    Name,
}

pub(super) struct Roles<'a> {
    pub x: Column<'a>,
    pub y: Vec<Column<'a>>,
    pub series: Option<Column<'a>>,
    pub facet: Option<Column<'a>>,
}

impl<'a> Roles<'a> {
    pub fn new(batch: &'a RecordBatch, options: &ChartOptions) -> Result<Self> {
        let all = Column::all(batch);
        let named = |option: &str, name: &Option<String>| {
            let name = name.as_deref();
            name.map(|name| find(&all, option, name)).transpose()
        };
        let series = named("series", &options.series)?;
        let facet = named("facet", &options.facet)?;
        let x = named("x", &options.x)?;
        let mut y = match &options.y {
            Some(names) => find_several(&all, "y", names)?,
            None => Vec::new(),
        };
        let used = Vec::from_iter(
            [series, facet, x]
                .iter()
                .flatten()
                .chain(&y)
                .map(|c| c.name),
        );
        let mut spare = all.iter().filter(|column| !used.contains(&column.name));
        let x = x.or_else(|| spare.next().copied());
        let x = x.ok_or_else(|| bad_option("x", "no column is left for it; select one"))?;
        if y.is_empty() {
            let numbers = spare.filter(|column| column.scale() == Scale::Number);
            let best = numbers.min_by_key(|column| column.values.data_type().is_integer());
            let none = || bad_option("y", "no column of numbers is left for it; select one");
            y.push(*best.ok_or_else(none)?);
        }
        if let Some(other) = y.iter().find(|column| column.scale() != Scale::Number) {
            let reason = format!("{} does not hold numbers; cast it to DOUBLE", other.name);
            return Err(bad_option("y", reason));
        }
        Ok(Self {
            x,
            y,
            series,
            facet,
        })
    }
}

pub(super) fn find<'a>(all: &[Column<'a>], option: &str, name: &str) -> Result<Column<'a>> {
    let exact = all.iter().find(|column| column.name == name);
    let alike = |column: &&Column| column.name.eq_ignore_ascii_case(name.trim());
    let found = exact.or_else(|| all.iter().find(alike));
    found.copied().ok_or_else(|| {
        let hint = suggestion(name, all.iter().map(|column| column.name));
        bad_option(option, format!("the query has no column {name}{hint}"))
    })
}

/// A column's own name may hold commas, as that of a function call does.
fn find_several<'a>(all: &[Column<'a>], option: &str, names: &str) -> Result<Vec<Column<'a>>> {
    find(all, option, names).map(|one| vec![one]).or_else(|_| {
        let names = names.split(',').map(str::trim);
        names.map(|name| find(all, option, name)).collect()
    })
}

impl<'a> Column<'a> {
    pub fn all(batch: &'a RecordBatch) -> Vec<Self> {
        let fields = batch.schema_ref().fields().iter().zip(batch.columns());
        Vec::from_iter(fields.map(|(field, values)| Column {
            name: field.name(),
            values,
        }))
    }

    pub fn scale(self) -> Scale {
        match self.values.data_type() {
            DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => Scale::Time,
            other if other.is_numeric() => Scale::Number,
            _ => Scale::Name,
        }
    }

    fn times(self) -> Result<Vec<Option<i64>>> {
        let micros = cast(&cast(self.values, &TIMESTAMP)?, &DataType::Int64)?;
        Ok(micros.as_primitive::<Int64Type>().iter().collect())
    }

    /// The finite numbers, or the times in microseconds.
    pub fn numbers(self) -> Result<Vec<Option<f64>>> {
        if self.scale() == Scale::Time {
            let times = self.times()?.into_iter();
            return Ok(times.map(|micros| Some(micros? as f64)).collect());
        }
        let numbers = cast(self.values, &DataType::Float64)?;
        let numbers = numbers.as_primitive::<Float64Type>().iter();
        let numbers = Vec::from_iter(numbers.map(|number| number.filter(|n| n.is_finite())));
        match numbers.iter().flatten().find(|n| n.abs() > MAX_MAGNITUDE) {
            None => Ok(numbers),
            Some(number) => Err(Error::Invalid(format!(
                "{} holds {number:e}, and a chart takes numbers up to {MAX_MAGNITUDE:e}; scale it down",
                self.name
            ))),
        }
    }

    /// The values as text. Times that are all at midnight are dates.
    pub fn labels(self) -> Result<Vec<Option<String>>> {
        if self.scale() == Scale::Time {
            let times = self.times()?.into_iter();
            let mut labels = Vec::from_iter(times.map(|ts| Some(Timestamp(ts?).to_string())));
            let midnight = " 00:00:00";
            if labels.iter().flatten().all(|text| text.ends_with(midnight)) {
                for text in labels.iter_mut().flatten() {
                    text.truncate(text.len() - midnight.len());
                }
            }
            return Ok(labels);
        }
        let formatter = ArrayFormatter::try_new(self.values, &FormatOptions::default())?;
        let nulls = self.values.logical_nulls();
        let label = |row| match nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            true => Ok(None),
            false => Ok(Some(formatter.value(row).try_to_string()?)),
        };
        (0..self.values.len()).map(label).collect()
    }
}
