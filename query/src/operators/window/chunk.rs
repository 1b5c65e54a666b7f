//! Whole partitions of a window, each in the order of its ORDER BY.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanBufferBuilder, RecordBatch, UInt32Array, make_comparator,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{SortColumn, partition, take, take_record_batch};
use datafusion::common::float_semantics::normalize_floats;
use datafusion::error::Result;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};

use crate::operators::{evaluate, integers, orders_as_integer};

pub struct Chunk {
    pub rows: RecordBatch,
    pub partitions: Vec<Range<usize>>,
    pub order_keys: Vec<SortColumn>,
    partition_starts: BooleanBuffer,
    peers: OnceCell<Vec<Range<usize>>>,
    /// Where each row of the input is in `rows`, if they had to be sorted.
    positions: Option<UInt32Array>,
}

impl Chunk {
    /// Sorts each group of `rows` that is not in order yet. Ties keep their order, except that
    /// a descending last key reverses it.
    pub fn sorted(
        rows: &RecordBatch,
        grouped_by: Option<usize>,
        other_keys: &[Arc<dyn PhysicalExpr>],
        order_by: &[PhysicalSortExpr],
    ) -> Result<Self> {
        let count = rows.num_rows();
        let group_starts = boundaries(grouped_by.iter().map(|key| rows.column(*key)), count)?;
        let groups = ranges(&group_starts);
        let other_keys = other_keys.iter().cloned();
        let sort_by = other_keys.map(PhysicalSortExpr::new_default);
        let sort_by = Vec::from_iter(sort_by.chain(order_by.iter().cloned()));
        let keys_of = |rows: &RecordBatch| -> Result<Vec<SortColumn>> {
            let column = |key: &PhysicalSortExpr| {
                let values = normalize_floats(&evaluate(&key.expr, rows)?);
                let options = Some(key.options);
                Ok(SortColumn { values, options })
            };
            sort_by.iter().map(column).collect()
        };
        let (mut rows, mut keys) = (rows.clone(), keys_of(rows)?);
        let mut positions = None;
        if let Some(order) = permutation(&groups, &keys)? {
            let mut inverse = vec![0; count];
            (0..)
                .zip(&order)
                .for_each(|(position, row)| inverse[*row as usize] = position);
            positions = Some(UInt32Array::from(inverse));
            rows = take_record_batch(&rows, &UInt32Array::from(order))?;
            keys = keys_of(&rows)?;
        }
        let order_keys = keys.split_off(sort_by.len() - order_by.len());
        let partition_starts =
            &group_starts | &boundaries(keys.iter().map(|it| &it.values), count)?;
        Ok(Self {
            rows,
            partitions: match keys.is_empty() {
                true => groups,
                false => ranges(&partition_starts),
            },
            order_keys,
            partition_starts,
            peers: OnceCell::new(),
            positions,
        })
    }

    /// `results` for the rows of the input, whose order another window may break its ties by.
    pub fn in_input_order(&self, results: ArrayRef) -> Result<ArrayRef> {
        match &self.positions {
            Some(positions) => Ok(take(&results, positions, None)?),
            None => Ok(results),
        }
    }

    /// The runs of rows that are in one partition and tie in ORDER BY.
    pub fn peers(&self) -> Result<&[Range<usize>]> {
        if let Some(peers) = self.peers.get() {
            return Ok(peers);
        }
        let keys = self.order_keys.iter().map(|key| &key.values);
        let starts = &boundaries(keys, self.rows.num_rows())? | &self.partition_starts;
        Ok(self.peers.get_or_init(|| ranges(&starts)))
    }

    /// What `value` gives for each row, from the row's partition and its index.
    pub fn map_rows<T>(&self, mut value: impl FnMut(&Range<usize>, usize) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.rows.num_rows());
        for partition in &self.partitions {
            values.extend(partition.clone().map(|row| value(partition, row)));
        }
        values
    }
}

/// Marks the first of `rows` rows, and each that differs from the one before it in any column.
fn boundaries<'a>(
    columns: impl Iterator<Item = &'a ArrayRef>,
    rows: usize,
) -> Result<BooleanBuffer> {
    let mut differs = BooleanBuffer::new_unset(rows - 1);
    for column in columns {
        let in_column = if column.data_type().is_nested() {
            let mut marks = vec![false; rows];
            let runs = partition(std::slice::from_ref(column))?.ranges();
            runs.iter().for_each(|run| marks[run.start] = true);
            BooleanBuffer::from(&marks[1..])
        } else {
            let compared = distinct(&column.slice(0, rows - 1), &column.slice(1, rows - 1))?;
            compared.into_parts().0
        };
        differs = &differs | &in_column;
    }
    let mut starts = BooleanBufferBuilder::new(rows);
    starts.append(true);
    starts.append_buffer(&differs);
    Ok(starts.finish())
}

fn ranges(starts: &BooleanBuffer) -> Vec<Range<usize>> {
    let ends = starts.set_indices().skip(1).chain([starts.len()]);
    let mut start = 0;
    Vec::from_iter(ends.map(|end| std::mem::replace(&mut start, end)..end))
}

/// The order of the rows that sorts each group by `keys`, unless they have it.
fn permutation(groups: &[Range<usize>], keys: &[SortColumn]) -> Result<Option<Vec<u32>>> {
    let Some(last) = keys.last() else {
        return Ok(None);
    };
    let is_descending = |key: &SortColumn| key.options.is_some_and(|it| it.descending);
    let mut order = Vec::from_iter(0..last.values.len() as u32);
    if is_descending(last) {
        (groups.iter()).for_each(|group| order[group.clone()].reverse());
    }
    // Stable sorts from the last key to the first. The one by time finds little to do.
    for key in keys.iter().rev() {
        if key.values.null_count() == 0 && orders_as_integer(key.values.data_type()) {
            let (values, flip) = (integers(&key.values)?, -i64::from(is_descending(key)));
            let values: &[i64] = values.values();
            for group in groups.iter().filter(|group| group.len() > 1) {
                order[group.clone()].sort_by_key(|row| values[*row as usize] ^ flip);
            }
        } else {
            let compare =
                make_comparator(&key.values, &key.values, key.options.unwrap_or_default())?;
            for group in groups {
                order[group.clone()].sort_by(|a, b| compare(*a as usize, *b as usize));
            }
        }
    }
    Ok((!order.is_sorted()).then_some(order))
}
