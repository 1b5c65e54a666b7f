//! Properties: which Arrow types can be one, and values of any type as one of a given type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int8Type, Int64Type};
use tidegraph_storage::{Property, PropertyType};

use super::number::{self, DecimalSeparator};
use super::time::{DateOrder, TimeParser};
use super::{
    ParseError, ParseErrors, decoded, is_absent, read_each, report_new_nulls, texts, vector,
};
use crate::limits::MAX_VECTOR_WIDTH;
use crate::raw_batch::column_name;
use crate::{Error, Result};

/// The type in which a graph keeps a column of `data_type`, if it can keep one.
///
/// A list whose type does not state its length has none: its values must tell.
pub fn property_type(data_type: &DataType) -> Option<PropertyType> {
    use DataType::*;
    Some(match data_type {
        Boolean => PropertyType::Boolean,
        Decimal32(_, ..=0) | Decimal64(_, ..=0) | Decimal128(_, ..=0) | Decimal256(_, ..=0) => {
            PropertyType::BigInt
        }
        integer if integer.is_integer() => PropertyType::BigInt,
        number if number.is_numeric() => PropertyType::Double,
        Timestamp(..) | Date32 | Date64 => PropertyType::Timestamp,
        Dictionary(_, item) => property_type(item)?,
        RunEndEncoded(_, item) => property_type(item.data_type())?,
        FixedSizeList(item, width) => vector_type(item.data_type(), *width as usize)?,
        nested if nested.is_nested() => return None,
        _ => PropertyType::Text,
    })
}

/// Whether some values of `data_type` would change as the property type that it is given.
pub fn may_not_fit(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Decimal64(digits, scale) | Decimal128(digits, scale) | Decimal256(digits, scale) => {
            let fitting = if *scale > 0 {
                f64::DIGITS
            } else {
                i64::MAX.ilog10()
            };
            i64::from(*digits) - i64::from(*scale).min(0) > fitting.into()
        }
        other => *other == UInt64,
    }
}

/// Whether the plain decimal `number` keeps its value as a property of the type `kind`.
pub(crate) fn fits(number: &str, kind: PropertyType) -> bool {
    if kind == PropertyType::BigInt {
        return number.parse::<i64>().is_ok();
    }
    let number = number.trim_end_matches('0').trim_end_matches('.');
    number.len() <= f64::DIGITS as usize
        || number
            .parse()
            .is_ok_and(|float: f64| float.to_string() == number)
}

/// Whether `data_type` is a list of numbers whose length only its values tell.
pub fn is_open_list(data_type: &DataType) -> bool {
    matches!(data_type, DataType::List(item) | DataType::LargeList(item) if item.data_type().is_numeric())
}

/// The vector type of the first list among `values`, which are of an open list type.
pub fn first_list_type(values: &ArrayRef) -> Option<PropertyType> {
    let (DataType::List(item) | DataType::LargeList(item)) = values.data_type() else {
        return None;
    };
    vector_type(item.data_type(), vector::first_width(values).ok()??)
}

fn vector_type(item: &DataType, width: usize) -> Option<PropertyType> {
    let fits = item.is_numeric() && (1..=MAX_VECTOR_WIDTH).contains(&width);
    fits.then_some(match item {
        DataType::Float16 => PropertyType::HalfVector(width as u32),
        _ => PropertyType::Vector(width as u32),
    })
}

/// How to read one column as a property.
#[derive(Debug, Clone, PartialEq)]
pub struct PropertyConverter {
    /// The name of the column.
    pub name: String,
    /// The type of the property.
    pub kind: PropertyType,
    /// The decimal separator, if it is known.
    pub decimal: Option<DecimalSeparator>,
    /// The order of day and month, if some date of the column has shown it.
    pub date_order: Option<DateOrder>,
}

impl PropertyConverter {
    /// How to read the input's column of that name into `property`.
    pub fn new(property: &Property, decimal: Option<DecimalSeparator>) -> Self {
        let (name, kind) = (column_name(&property.name), property.kind);
        Self {
            name,
            kind,
            decimal,
            date_order: None,
        }
    }

    /// The property that it makes.
    pub fn property(&self) -> Property {
        let (name, kind) = (self.name.clone(), self.kind);
        Property { name, kind }
    }

    /// Converts `values` to the type of the property.
    pub fn column(
        &self,
        values: &ArrayRef,
        parser: &TimeParser,
        errors: &mut ParseErrors,
    ) -> Result<ArrayRef> {
        let values = decoded(values)?;
        let parser = || parser.clone().with_date_order(self.date_order);
        let (from, to) = (values.data_type(), &self.kind.data_type());
        match self.kind {
            _ if values.logical_null_count() == values.len() => {
                Ok(new_null_array(to, values.len()))
            }
            PropertyType::Vector(width) => {
                vector::column(&values, width, &DataType::Float32, errors)
            }
            PropertyType::HalfVector(width) => {
                vector::column(&values, width, &DataType::Float16, errors)
            }
            PropertyType::Timestamp => Ok(Arc::new(parser().column(&values, errors)?)),
            _ if from == to => Ok(values),
            PropertyType::Date => Ok(Arc::new(parser().dates(&values, errors)?)),
            kind if from.is_nested() => {
                Err(Error::Invalid(format!("{from} cannot be stored as {kind}")))
            }
            PropertyType::BigInt if from.is_integer() => {
                let integers = cast(&values, to)?;
                report_new_nulls(&values, &integers, ParseError::NotInteger, errors);
                Ok(integers)
            }
            PropertyType::Double if from.is_integer() || from.is_floating() => {
                Ok(cast(&values, to)?)
            }
            _ => self.through_text(&values, errors),
        }
    }

    fn through_text(&self, values: &ArrayRef, errors: &mut ParseErrors) -> Result<ArrayRef> {
        let texts = texts(values, errors)?;
        // The text of a typed number has a point whatever the option says.
        let mark = self.decimal.filter(|_| !values.data_type().is_numeric());
        Ok(match self.kind {
            PropertyType::BigInt => {
                let read = |text: &str| {
                    text.parse()
                        .or_else(|_| number::integer(present(text)?, mark))
                };
                Arc::new(read_each::<_, Int64Type>(texts.iter(), errors, read))
            }
            PropertyType::Double => {
                let has_points = mark != Some(DecimalSeparator::Comma);
                let read = |text: &str| match text.parse() {
                    Ok(float) if has_points => Ok(float),
                    _ => number::float(present(text)?, mark),
                };
                Arc::new(read_each::<_, Float64Type>(texts.iter(), errors, read))
            }
            PropertyType::Boolean => {
                let bits = read_each::<_, Int8Type>(texts.iter(), errors, |it| bit(present(it)?));
                cast(&bits, &DataType::Boolean)?
            }
            _ => cast(&texts, &DataType::Utf8)?,
        })
    }
}

/// `text` without the spaces around it, unless it stands for no value.
fn present(text: &str) -> std::result::Result<&str, ParseError> {
    let present = Some(text.trim()).filter(|text| !is_absent(text));
    present.ok_or(ParseError::Missing)
}

fn bit(text: &str) -> std::result::Result<i8, ParseError> {
    let words = [
        ["false", "f", "no", "0", "0.0"],
        ["true", "t", "yes", "1", "1.0"],
    ];
    let says = |words: &[&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let bit = words.iter().position(says).ok_or(ParseError::NotBoolean)?;
    Ok(bit as i8)
}

/// A truth value, or a number, which is true unless it is zero.
pub fn flag(text: &str, mark: Option<DecimalSeparator>) -> std::result::Result<bool, ParseError> {
    bit(text).map(|bit| bit == 1).or_else(|reason| {
        let number = number::float(text, mark).map_err(|_| reason)?;
        match number.is_nan() {
            true => Err(ParseError::Missing),
            false => Ok(number != 0.0),
        }
    })
}
