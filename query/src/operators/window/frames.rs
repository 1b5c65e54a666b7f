//! The frame of each row of a chunk. Neither its start nor its end ever decreases.

use std::ops::Range;

use arrow::array::Array;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};

use super::chunk::Chunk;
use crate::operators::{counts_microseconds, fixed_length, integers};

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
        (WindowFrameUnits::Range, _) => match fixed_length(offset).filter(|it| *it >= 0) {
            Some(length) => time_edges(sign * length, is_end, chunk),
            None => Ok(None),
        },
        _ => Ok(None),
    }
}

/// The edges of a RANGE bound that lies `shift` microseconds further in the direction of the order.
fn time_edges(shift: i64, is_end: bool, chunk: &Chunk) -> Result<Option<Vec<u32>>> {
    let [key] = &chunk.order_keys[..] else {
        return Ok(None);
    };
    if key.values.null_count() > 0 || !counts_microseconds(key.values.data_type()) {
        return Ok(None);
    }
    let times = integers(&key.values)?;
    let is_descending = key.options.is_some_and(|it| it.descending);
    let time = |row: usize| i128::from(times.values()[row]) * if is_descending { -1 } else { 1 };
    let mut edge = 0;
    Ok(Some(chunk.map_rows(|rows, row| {
        let limit = time(row) + i128::from(shift) + i128::from(is_end);
        edge = rows.start.max(edge);
        while edge < rows.end && time(edge) < limit {
            edge += 1;
        }
        edge as u32
    })))
}
