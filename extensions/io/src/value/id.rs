//! Node ids, which are stored as text.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use tidegraph_storage::{IdType, canonical_integer};

use super::{ParseError, ParseErrors, decoded, require, strictly, texts};
use crate::limits::MAX_ID_BYTES;
use crate::{Error, Result};

/// Ids of any Arrow type as the text that a graph stores. NULL stays NULL.
pub fn id_texts(ids: &ArrayRef) -> Result<StringViewArray> {
    strictly(ids, to_text)
}

/// The sources or the destinations of some edges, for a graph whose ids are of type `kind`.
pub fn endpoints(
    ids: &ArrayRef,
    kind: Option<IdType>,
    errors: &mut ParseErrors,
) -> Result<StringViewArray> {
    let texts = to_text(ids, errors)?;
    require(&texts, errors);
    for (row, length) in texts.lengths().enumerate() {
        match length as usize {
            0 => errors.push((row, ParseError::Missing)),
            1..=MAX_ID_BYTES => {}
            _ => errors.push((row, ParseError::LongId)),
        }
    }
    if kind == Some(IdType::BigInt) && !ids.data_type().is_signed_integer() {
        let misfits = (0..texts.len()).filter(|row| canonical_integer(texts.value(*row)).is_none());
        errors.extend(misfits.map(|row| (row, ParseError::NotIntegerId)));
    }
    Ok(texts)
}

/// Ids of any type as text. NULL stays NULL.
pub fn to_text(ids: &ArrayRef, errors: &mut ParseErrors) -> Result<StringViewArray> {
    let ids = decoded(ids)?;
    match ids.data_type() {
        DataType::Float64 => of_floats(&ids, f64::MANTISSA_DIGITS, errors),
        DataType::Float32 => of_floats(&ids, f32::MANTISSA_DIGITS, errors),
        nested if nested.is_nested() => Err(Error::Invalid(format!(
            "an id is a number or text, not {nested}"
        ))),
        _ => texts(&ids, errors),
    }
}

/// A data frame turns integers into floats as soon as one is missing, so 7.0 is 7 and NaN is NULL.
fn of_floats(ids: &ArrayRef, exact_bits: u32, errors: &mut ParseErrors) -> Result<StringViewArray> {
    let (floats, texts) = (cast(ids, &DataType::Float64)?, texts(ids, errors)?);
    let floats = floats.as_primitive::<Float64Type>().iter().enumerate();
    let spell = |(row, id): (usize, Option<f64>)| {
        let id = id.filter(|id| !id.is_nan())?;
        if id.abs() >= (1u64 << exact_bits) as f64 {
            errors.push((row, ParseError::InexactId));
        }
        Some(match id.fract() == 0.0 {
            true => (id as i64).to_string(),
            false => texts.value(row).to_owned(),
        })
    };
    Ok(floats.map(spell).collect())
}
