//! The values that a graph's properties or a table's columns should have.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use tidegraph_storage::Property;

use crate::fixtures::{properties, with_properties};

/// A column whose values are those of [`properties`] for some seeds.
#[derive(Debug, Clone)]
pub struct ExpectedColumn {
    pub name: String,
    /// The index of its type in [`with_properties`].
    pub kind: usize,
    /// One for each row. `None` is NULL.
    pub seeds: Vec<Option<usize>>,
}

impl ExpectedColumn {
    pub fn new(name: String, kind: usize, rows: usize) -> Self {
        let seeds = vec![None; rows];
        Self { name, kind, seeds }
    }

    pub fn property(&self) -> Property {
        let (name, kind) = (
            self.name.clone(),
            with_properties().properties[self.kind].kind,
        );
        Property { name, kind }
    }

    pub fn values(&self) -> ArrayRef {
        self.values_of(&self.seeds)
    }

    pub fn values_of(&self, seeds: &[Option<usize>]) -> ArrayRef {
        let values = properties(seeds.iter().map(|seed| seed.unwrap_or(0))).remove(self.kind);
        let rows = (0..).zip(seeds).map(|(row, seed)| seed.map(|_| row));
        take(&values, &UInt32Array::from_iter(rows), None).unwrap()
    }
}

/// Moves the items at `rows`, which ascend, to the end of `items`.
pub fn move_to_end<T>(items: &mut Vec<T>, rows: &[usize]) {
    let moved = remove(items, rows);
    items.extend(moved);
}

/// Removes and returns the items at `rows`, which ascend.
pub fn remove<T>(items: &mut Vec<T>, rows: &[usize]) -> Vec<T> {
    let mut index = 0..;
    let is_listed = |_: &mut T| rows.binary_search(&index.next().unwrap()).is_ok();
    items.extract_if(.., is_listed).collect()
}
