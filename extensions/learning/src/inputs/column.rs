//! A column of a graph or of a table of nodes, and how its values become numbers.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// A category has its own code if training saw it this often, and it is among the commonest.
const MIN_CATEGORY_ROWS: usize = 5;
const MAX_CATEGORIES: usize = 1000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnKind {
    /// A number, or a boolean as 0 or 1.
    Number,
    Category(Categories),
    Vector(usize),
}

/// The values of a text column, commonest first. A value's code is its index, and the code after
/// the last stands for every other value.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Categories {
    pub names: Vec<String>,
    codes: HashMap<String, usize>,
}

impl From<Vec<String>> for Categories {
    fn from(names: Vec<String>) -> Self {
        let codes = names.iter().cloned().zip(0..).collect();
        Self { names, codes }
    }
}

impl From<Categories> for Vec<String> {
    fn from(categories: Categories) -> Self {
        categories.names
    }
}

impl Categories {
    pub fn fit(values: &dyn Array) -> Result<Self> {
        let (values, mut counts) = (cast(values, &DataType::Utf8View)?, HashMap::default());
        for value in values.as_string_view().iter().flatten() {
            *counts.entry(value).or_insert(0) += 1;
        }
        let mut common = Vec::from_iter(counts.into_iter().filter(|it| it.1 >= MIN_CATEGORY_ROWS));
        common.sort_unstable_by_key(|(name, count)| (std::cmp::Reverse(*count), *name));
        let names = common.iter().take(MAX_CATEGORIES);
        Ok(Vec::from_iter(names.map(|(name, _)| name.to_string())).into())
    }

    /// The code of each of `values`. NULL has none.
    pub fn encode(&self, values: &dyn Array) -> Result<Vec<Option<usize>>> {
        let code = |name| self.codes.get(name).copied().unwrap_or(self.names.len());
        let values = cast(values, &DataType::Utf8View)?;
        Ok(Vec::from_iter(
            values.as_string_view().iter().map(|name| name.map(code)),
        ))
    }

    /// The text of a code.
    pub fn name(&self, code: usize) -> &str {
        self.names.get(code).map_or("other", String::as_str)
    }
}

impl Column {
    /// The column `name`, whose values in training are like `values`. There is none if its type
    /// cannot be read.
    pub fn fit(name: &str, values: &dyn Array) -> Result<Option<Self>> {
        let kind = match values.data_type() {
            DataType::Boolean => ColumnKind::Number,
            number if number.is_numeric() => ColumnKind::Number,
            text if is_text(text) => ColumnKind::Category(Categories::fit(values)?),
            DataType::FixedSizeList(_, width) => ColumnKind::Vector(*width as usize),
            _ => return Ok(None),
        };
        let name = name.to_owned();
        Ok(Some(Self { name, kind }))
    }

    /// The same for a column that is listed in `features`, where such a type is an error.
    pub fn fit_feature(name: &str, values: &dyn Array) -> Result<Self> {
        let reason = format!("{name} is no number, boolean, text or vector");
        Self::fit(name, values)?.ok_or_else(|| Error::option("features", reason))
    }

    pub fn categories(&self) -> Option<&Categories> {
        match &self.kind {
            ColumnKind::Category(categories) => Some(categories),
            _ => None,
        }
    }

    /// How many numbers a value has.
    pub fn width(&self) -> usize {
        match self.kind {
            ColumnKind::Vector(width) => width,
            _ => 1,
        }
    }

    /// The numbers of `values`, row after row. NULL gives NaN, and so does an infinity.
    pub fn encode(&self, values: &ArrayRef) -> Result<Vec<f32>> {
        let data_type = values.data_type();
        match (&self.kind, values.as_fixed_size_list_opt()) {
            _ if data_type.is_null() => Ok(vec![f32::NAN; values.len() * self.width()]),
            (ColumnKind::Number, _)
                if data_type.is_numeric() || *data_type == DataType::Boolean =>
            {
                numbers(values)
            }
            (ColumnKind::Category(categories), _) if is_text(data_type) => {
                let codes = categories.encode(values)?.into_iter();
                Ok(codes
                    .map(|code| code.map_or(f32::NAN, |it| it as f32))
                    .collect())
            }
            (ColumnKind::Vector(width), Some(vectors))
                if vectors.value_length() as usize == *width =>
            {
                let mut all = numbers(vectors.values())?;
                let rows = all.chunks_mut(*width).enumerate();
                (rows.filter(|(row, _)| vectors.is_null(*row))).for_each(|it| it.1.fill(f32::NAN));
                Ok(all)
            }
            (kind, _) => Err(Error::Invalid(format!(
                "{} has the type {data_type} here, but the model was trained on {}",
                self.name,
                match kind {
                    ColumnKind::Number => "numbers".to_owned(),
                    ColumnKind::Category(_) => "text".to_owned(),
                    ColumnKind::Vector(width) => format!("vectors of {width} numbers"),
                }
            ))),
        }
    }
}

pub fn is_text(data_type: &DataType) -> bool {
    use DataType::{Dictionary, LargeUtf8, Utf8, Utf8View};
    match data_type {
        Dictionary(_, values) => is_text(values),
        other => matches!(other, Utf8 | LargeUtf8 | Utf8View),
    }
}

fn numbers(values: &dyn Array) -> Result<Vec<f32>> {
    /// Sums and squares of numbers up to this size stay finite.
    const LIMIT: f64 = 1e18;
    let values = cast(values, &DataType::Float64)?;
    let values = values.as_primitive::<arrow::datatypes::Float64Type>();
    let values = values.unary::<_, Float32Type>(|value| match value.is_finite() {
        true => value.clamp(-LIMIT, LIMIT) as f32,
        false => f32::NAN,
    });
    Ok(values.iter().map(|it| it.unwrap_or(f32::NAN)).collect())
}
