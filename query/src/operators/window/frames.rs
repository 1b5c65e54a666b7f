//! The frame of each row of a chunk. Its start and its end seldom decrease: only where months are
//! counted from the 29th to the 31st day of one.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, Scalar};
use arrow::compute::SortOptions;
use arrow::compute::kernels::numeric;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use tidegraph_storage::TIMESTAMP;

use super::chunk::Chunk;
use crate::operators::{integers, orders_as_integer};
use crate::time::lengths::durations;

/// `None` for a frame that is left to DataFusion. A frame whose start is past its end is empty.
pub fn frames(frame: &WindowFrame, chunk: &Chunk) -> Result<Option<Vec<Range<u32>>>> {
    let edge = |bound, is_end| edges(frame.units, bound, is_end, chunk);
    let Some(starts) = edge(&frame.start_bound, false)? else {
        return Ok(None);
    };
    let ends = edge(&frame.end_bound, true)?;
    Ok(
        ends.map(|ends| {
            Vec::from_iter(starts.into_iter().zip(ends).map(|(start, end)| start..end))
        }),
    )
}

/// For each row, the first row of its frame, or the first after it.
fn edges(
    units: WindowFrameUnits,
    bound: &WindowFrameBound,
    is_end: bool,
    chunk: &Chunk,
) -> Result<Option<Vec<u32>>> {
    let side = |rows: &Range<usize>| if is_end { rows.end } else { rows.start } as u32;
    let zero = ScalarValue::UInt64(Some(0));
    let (offset, sign) = match (bound, units) {
        _ if bound.is_unbounded() => return Ok(Some(chunk.map_rows(|rows, _| side(rows)))),
        (WindowFrameBound::CurrentRow, WindowFrameUnits::Rows) => (&zero, 1),
        (WindowFrameBound::CurrentRow, _) => {
            let mut edges = Vec::with_capacity(chunk.rows.num_rows());
            (chunk.peers()?.iter()).for_each(|peers| edges.resize(peers.end, side(peers)));
            return Ok(Some(edges));
        }
        (WindowFrameBound::Preceding(offset), _) => (offset, -1),
        (WindowFrameBound::Following(offset), _) => (offset, 1),
    };
    match (units, offset) {
        (WindowFrameUnits::Rows, ScalarValue::UInt64(Some(count))) => {
            let shift = sign * (*count).min(u32::MAX.into()) as i64 + i64::from(is_end);
            let edge = |rows: &Range<usize>, row: usize| {
                (row as i64 + shift).clamp(rows.start as i64, rows.end as i64) as u32
            };
            Ok(Some(chunk.map_rows(edge)))
        }
        (WindowFrameUnits::Range, _) => range_edges(offset, sign > 0, is_end, chunk),
        _ => Ok(None),
    }
}

/// The edges of a RANGE bound that lies `offset` from each row's key.
fn range_edges(
    offset: &ScalarValue,
    is_following: bool,
    is_end: bool,
    chunk: &Chunk,
) -> Result<Option<Vec<u32>>> {
    let [key] = &chunk.order_keys[..] else {
        return Ok(None);
    };
    let SortOptions {
        descending,
        nulls_first,
    } = key.options.unwrap_or_default();
    let offset = match (offset, key.values.data_type()) {
        // Adding a duration is many times faster than adding an interval.
        (ScalarValue::IntervalMonthDayNano(Some(it)), key_type)
            if it.months == 0 && *key_type == TIMESTAMP =>
        {
            Scalar::new(Arc::new(durations(&offset.to_array()?)?) as ArrayRef)
        }
        _ => offset.to_scalar()?,
    };
    let shift = if is_following == descending {
        numeric::sub
    } else {
        numeric::add
    };
    let (true, Ok(limits)) = (
        orders_as_integer(key.values.data_type()),
        shift(&key.values, &offset),
    ) else {
        return Ok(None);
    };
    // Each value as a number that ascends with the order. NULLs are each other's peers.
    let null = i128::from(if nulls_first { i64::MIN } else { i64::MAX }) * 2;
    let ascending = |values: &Int64Array, row: usize| match values.is_null(row) {
        true => null,
        false => i128::from(values.values()[row]) * if descending { -1 } else { 1 },
    };
    let (keys, limits, mut edge) = (integers(&key.values)?, integers(&limits)?, 0);
    Ok(Some(chunk.map_rows(|rows, row| {
        let limit = ascending(&limits, row) + i128::from(is_end);
        edge = rows.start.max(edge);
        while edge < rows.end && ascending(&keys, edge) < limit {
            edge += 1;
        }
        while edge > rows.start && ascending(&keys, edge - 1) >= limit {
            edge -= 1;
        }
        edge as u32
    })))
}

/// Whether a bound counts months. DataFusion assumes that such a frame never moves backwards.
pub fn counts_months(frame: &WindowFrame) -> bool {
    use WindowFrameBound::{Following, Preceding};
    [&frame.start_bound, &frame.end_bound]
        .iter()
        .any(|bound| match bound {
            Preceding(offset) | Following(offset) => {
                matches!(offset, ScalarValue::IntervalMonthDayNano(Some(it)) if it.months != 0)
            }
            _ => false,
        })
}
