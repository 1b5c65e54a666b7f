//! Edge properties as rows of 32-bit floats, with their values as stored.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type};
use tidegraph_storage::{EdgeId, Error as StorageError, Snapshot};

use crate::Result;

/// How many edges' properties are gathered at once, so that the copy in between stays in cache.
const GATHER_CHUNK_SIZE: usize = 2048;

/// Some properties of a graph, side by side.
#[derive(Debug, Clone, Default)]
pub struct Features(Vec<Column>);

#[derive(Debug, Clone)]
struct Column {
    property: usize,
    width: usize,
}

impl Features {
    /// The properties called `names`, each of which is a number, a boolean or a vector.
    pub fn new(graph: &Snapshot, names: &[String]) -> Result<Self> {
        let find = |name: &String| {
            let (property, width) = graph.schema().feature(name)?;
            Ok(Column { property, width })
        };
        names.iter().map(find).collect::<Result<_>>().map(Self)
    }

    /// How many numbers an edge has.
    pub fn width(&self) -> usize {
        self.0.iter().map(|column| column.width).sum()
    }

    /// A table of so many `rows`, which holds each of `edges` at the row given with it. Other rows,
    /// and NULL, are zero.
    pub(crate) fn table(
        &self,
        graph: &Snapshot,
        rows: usize,
        edges: &[(usize, EdgeId)],
    ) -> Result<Vec<f32>> {
        let width = self.width();
        let mut table = vec![0.0; rows * width];
        for edges in edges.chunks(GATHER_CHUNK_SIZE) {
            let mut offset = 0;
            for column in &self.0 {
                let starts = edges.iter().map(|(row, _)| row * width + offset);
                let values = graph.property(column.property, edges.iter().map(|(_, id)| *id))?;
                if !column.copy(&values, starts, &mut table)? {
                    let name = &graph.schema().properties[column.property].name;
                    return Err(StorageError::Invalid(format!(
                        "the feature {name} holds NaN, infinity or a number too large for 32 bits; replace such values with NULL"
                    )).into());
                }
                offset += column.width;
            }
        }
        Ok(table)
    }
}

impl Column {
    /// Writes each row of `values` into `table` at its start, and says whether all were finite.
    fn copy(
        &self,
        values: &dyn Array,
        starts: impl Iterator<Item = usize>,
        table: &mut [f32],
    ) -> Result<bool> {
        let numbers = values
            .as_fixed_size_list_opt()
            .map_or(values, |it| it.values());
        let numbers = cast(numbers, &DataType::Float32).map_err(StorageError::from)?;
        let mut numbers = numbers.as_primitive::<Float32Type>().clone();
        if numbers.null_count() > 0 {
            numbers = numbers
                .iter()
                .map(Option::unwrap_or_default)
                .collect::<Vec<_>>()
                .into();
        }
        let mut is_finite = true;
        let rows = numbers.values().chunks(self.width).zip(starts).enumerate();
        for (_, (row, start)) in rows.filter(|(row, _)| values.is_valid(*row)) {
            table[start..start + self.width].copy_from_slice(row);
            is_finite &= row.iter().fold(true, |all, value| all & value.is_finite());
        }
        Ok(is_finite)
    }
}
