//! Vectors, from lists of numbers and from text such as `[0.5, 1]`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, Float32Array, NullBufferBuilder};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float32Type};

use super::{Flaws, Why, is_absent, texts};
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

/// `values` as vectors of `width` floats of type `item`.
pub(super) fn column(
    values: &ArrayRef,
    width: u32,
    item: &DataType,
    flaws: &mut Flaws,
) -> Result<ArrayRef> {
    let mut vectors = Vectors {
        width,
        bound: match item {
            DataType::Float16 => HALF_OVERFLOW,
            _ => f32::INFINITY,
        },
        floats: Vec::new(),
        nulls: NullBufferBuilder::new(values.len()),
    };
    if values.data_type().is_nested() {
        let lists = cast(values, &DataType::new_large_list(DataType::Float32, true))?;
        let lists = lists.as_list::<i64>();
        let floats = lists.values().as_primitive::<Float32Type>();
        for (row, ends) in lists.offsets().windows(2).enumerate() {
            let places = ends[0] as usize..ends[1] as usize;
            let items = places.map(|place| floats.is_valid(place).then(|| floats.value(place)));
            vectors.push(lists.is_valid(row).then_some(items), flaws);
        }
    } else {
        for text in &texts(values, flaws)? {
            let text = text.map(str::trim).filter(|text| !is_absent(text));
            let floats = |text| {
                items(text)
                    .into_iter()
                    .flatten()
                    .map(|item| item.parse().ok())
            };
            vectors.push(text.map(floats), flaws);
        }
    }
    let floats = cast(&Float32Array::from(vectors.floats), item)?;
    let field = Arc::new(Field::new_list_field(item.clone(), true));
    let vectors = FixedSizeListArray::try_new(field, width as i32, floats, vectors.nulls.finish())?;
    Ok(Arc::new(vectors))
}

struct Vectors {
    width: u32,
    /// Every magnitude is less than this.
    bound: f32,
    floats: Vec<f32>,
    nulls: NullBufferBuilder,
}

impl Vectors {
    fn push(&mut self, items: Option<impl Iterator<Item = Option<f32>>>, flaws: &mut Flaws) {
        let (start, row) = (self.floats.len(), self.nulls.len());
        let end = start + self.width as usize;
        self.nulls.append(items.is_some());
        if let Some(items) = items {
            self.floats
                .extend(items.map(|item| item.unwrap_or(f32::NAN)));
            let fits = self.floats[start..]
                .iter()
                .all(|item| item.abs() < self.bound);
            if !fits || self.floats.len() != end {
                flaws.push((row, Why::NotVector(self.width)));
            }
        }
        self.floats.resize(end, 0.0);
    }
}
