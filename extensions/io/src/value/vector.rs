//! Vectors, from lists of numbers and from text such as `[0.5, 1]`.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, Float16Array, Float32Array, NullBufferBuilder,
};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float16Type, Float32Type, Float64Type};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{ParseError, ParseErrors, is_absent, texts};
use crate::Result;

/// The least magnitude that a 16-bit float rounds to infinity.
const HALF_OVERFLOW: f32 = 65_520.0;

/// The items of a list in square brackets, separated by commas or else by spaces.
pub(super) fn items(text: &str) -> Option<impl Iterator<Item = &str>> {
    let inside = text.strip_prefix('[')?.strip_suffix(']')?;
    let has_commas = inside.contains(',');
    let is_separator = move |next: char| next == ',' || !has_commas && next.is_whitespace();
    let items = inside.split(is_separator).map(str::trim);
    Some(items.filter(move |item| has_commas || !item.is_empty()))
}

/// The length of the first list among `values`, or 0 if their first value is no list.
pub fn first_width(values: &ArrayRef) -> Result<Option<usize>> {
    let length = |list: ArrayRef| list.len();
    Ok(match values.data_type() {
        DataType::FixedSizeList(_, width) => Some(*width as usize),
        DataType::List(_) => values.as_list::<i32>().iter().flatten().next().map(length),
        DataType::LargeList(_) => values.as_list::<i64>().iter().flatten().next().map(length),
        _ => {
            let texts = texts(values, &mut ParseErrors::new())?;
            let mut present = texts.iter().flatten().map(str::trim);
            let first = present.find(|text| !is_absent(text));
            first.map(|text| items(text).map_or(0, Iterator::count))
        }
    })
}

/// `floats`, rounded to 16 bits.
pub fn halves(floats: &[f32]) -> Vec<f16> {
    let mut halves = vec![f16::ZERO; floats.len()];
    halves.convert_from_f32_slice(floats);
    halves
}

/// `items`, whose number is a multiple of `width`, as a column of vectors.
pub fn of_items(items: ArrayRef, width: usize, nulls: Option<NullBuffer>) -> ArrayRef {
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Arc::new(FixedSizeListArray::new(field, width as i32, items, nulls))
}

/// `values` as vectors of `width` floats of type `item`.
pub fn column(
    values: &ArrayRef,
    width: u32,
    item: &DataType,
    errors: &mut ParseErrors,
) -> Result<ArrayRef> {
    let bound = match item {
        DataType::Float16 => HALF_OVERFLOW,
        _ => f32::INFINITY,
    };
    let (items, nulls) = match valid_items(values, width, bound) {
        Some(items) => (items, values.nulls().cloned()),
        None => {
            let mut vectors = VectorBuilder {
                width,
                bound,
                floats: Vec::new(),
                nulls: NullBufferBuilder::new(values.len()),
            };
            vectors.extend(values, errors)?;
            let floats = Arc::new(Float32Array::from(vectors.floats));
            (floats as ArrayRef, vectors.nulls.finish())
        }
    };
    let items = match (items.as_primitive_opt::<Float32Type>(), item) {
        (Some(floats), DataType::Float16) => Arc::new(Float16Array::from(halves(floats.values()))),
        _ => cast(&items, item)?,
    };
    Ok(of_items(items, width as usize, nulls))
}

/// The items of `values`, if those are vectors of this width already and no item is at fault.
fn valid_items(values: &ArrayRef, width: u32, bound: f32) -> Option<ArrayRef> {
    let lists = values.as_fixed_size_list_opt()?;
    let items = lists.values();
    if lists.value_length() != width as i32 || items.null_count() > 0 {
        return None;
    }
    let is_valid = match items.as_primitive_opt::<Float16Type>() {
        Some(halves) => every(halves.values(), |half| half.is_finite()),
        None => {
            let floats = items.as_primitive_opt::<Float32Type>()?;
            every(floats.values(), |float| float.abs() < bound)
        }
    };
    is_valid.then(|| items.clone())
}

/// Reports the lists that have an integer, such as an id, that a 32-bit float would round.
fn report_inexact_integers(values: &ArrayRef, errors: &mut ParseErrors) -> Result<()> {
    use DataType::{FixedSizeList, LargeList, List};
    if matches!(values.data_type(), List(item) | LargeList(item) | FixedSizeList(item, _) if item.data_type().is_integer())
    {
        let lists = cast(values, &DataType::new_large_list(DataType::Float64, true))?;
        let is_inexact = |list: ArrayRef| {
            let mut items = list.as_primitive::<Float64Type>().iter().flatten();
            items.any(|item| f64::from(item as f32) != item)
        };
        let rows = lists.as_list::<i64>().iter().enumerate();
        let inexact = rows.filter_map(|(row, list)| is_inexact(list?).then_some(row));
        errors.extend(inexact.map(|row| (row, ParseError::InexactItem)));
    }
    Ok(())
}

/// As [`Iterator::all`], but with no early exit, so that it is vectorised.
fn every<T>(items: &[T], holds: impl Fn(&T) -> bool) -> bool {
    items.iter().map(holds).fold(true, std::ops::BitAnd::bitand)
}

struct VectorBuilder {
    width: u32,
    /// Every magnitude is less than this.
    bound: f32,
    floats: Vec<f32>,
    nulls: NullBufferBuilder,
}

impl VectorBuilder {
    fn extend(&mut self, values: &ArrayRef, errors: &mut ParseErrors) -> Result<()> {
        if !values.data_type().is_nested() {
            for text in &texts(values, errors)? {
                let text = text.map(str::trim).filter(|text| !is_absent(text));
                let floats = |text| {
                    let items = items(text).into_iter().flatten();
                    items.map(|item| item.parse().unwrap_or(f32::NAN))
                };
                self.push(text.map(floats), errors);
            }
            return Ok(());
        }
        report_inexact_integers(values, errors)?;
        let lists = cast(values, &DataType::new_large_list(DataType::Float32, true))?;
        let lists = lists.as_list::<i64>();
        let floats = lists.values().as_primitive::<Float32Type>();
        let floats = match floats.null_count() {
            0 => floats.values().clone(),
            _ => floats.iter().map(|item| item.unwrap_or(f32::NAN)).collect(),
        };
        for (row, ends) in lists.offsets().windows(2).enumerate() {
            let items = floats[ends[0] as usize..ends[1] as usize].iter().copied();
            self.push(lists.is_valid(row).then_some(items), errors);
        }
        Ok(())
    }

    fn push(&mut self, items: Option<impl Iterator<Item = f32>>, errors: &mut ParseErrors) {
        let (start, row) = (self.floats.len(), self.nulls.len());
        let end = start + self.width as usize;
        self.nulls.append(items.is_some());
        if let Some(items) = items {
            self.floats.extend(items);
            let fits = every(&self.floats[start..], |item| item.abs() < self.bound);
            if !fits || self.floats.len() != end {
                errors.push((row, ParseError::NotVector(self.width)));
            }
        }
        self.floats.resize(end, 0.0);
    }
}
