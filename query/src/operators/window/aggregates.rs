//! count, sum, avg, min and max over sliding frames, in constant time for each row.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type,
    Int64Type,
};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::physical_expr::window::AggregateWindowExpr;

use crate::operators::{integers, orders_as_integer};

/// `None` for a function or a type that is left to DataFusion. Rows that are NULL in `included`
/// do not count.
pub fn aggregate(
    name: &str,
    values: &ArrayRef,
    included: Option<NullBuffer>,
    frames: &[Range<u32>],
) -> Result<Option<ArrayRef>> {
    let included = NullBuffer::union(values.logical_nulls().as_ref(), included.as_ref());
    let input = Input {
        counts: counts(included.as_ref(), frames),
        included,
        frames,
    };
    Ok(Some(match (name, values.data_type()) {
        ("count", _) => Arc::new(Int64Array::from(input.counts)),
        ("sum", DataType::Float64) => Arc::new(input.sums::<Float64Type>(values.as_primitive())),
        ("sum", DataType::Decimal128(..)) => {
            Arc::new(input.sums::<Decimal128Type>(values.as_primitive()))
        }
        ("avg", DataType::Float64) => {
            let (_, sums, nulls) = input
                .sums::<Float64Type>(values.as_primitive())
                .into_parts();
            let means = (sums.iter().zip(&input.counts)).map(|(sum, count)| sum / *count as f64);
            Arc::new(PrimitiveArray::<Float64Type>::new(means.collect(), nulls))
        }
        ("min" | "max", DataType::Float64) => {
            input.extremes::<Float64Type>(values.as_primitive(), name == "max")
        }
        ("min" | "max", DataType::Float32) => {
            input.extremes::<Float32Type>(values.as_primitive(), name == "max")
        }
        ("min" | "max", other) if orders_as_integer(other) => {
            input.extremes::<Int64Type>(&integers(values)?, name == "max")
        }
        _ => return Ok(None),
    }))
}

/// Any other aggregate, through its accumulator, which starts afresh where a frame moves backwards.
pub fn accumulate(
    function: &dyn AggregateWindowExpr,
    args: &[ArrayRef],
    included: Option<NullBuffer>,
    frames: &[Range<u32>],
) -> Result<ArrayRef> {
    let included = included.map(|it| BooleanArray::from(it.into_inner()));
    let (mut accumulator, mut last) = (function.get_accumulator()?, 0..0);
    let mut results = Vec::with_capacity(frames.len());
    for frame in frames {
        let frame = frame.start as usize..frame.end.max(frame.start) as usize;
        if frame.start < last.start || frame.end < last.end || frame.start >= last.end {
            (accumulator, last) = (function.get_accumulator()?, frame.start..frame.start);
        }
        let included = included.as_ref();
        results.push(function.get_aggregate_result_inside_range(
            &last,
            &frame,
            args,
            &mut accumulator,
            included,
        )?);
        last = frame;
    }
    ScalarValue::iter_to_array(results)
}

fn counts(included: Option<&NullBuffer>, frames: &[Range<u32>]) -> Vec<i64> {
    match included {
        None => Vec::from_iter(frames.iter().map(|frame| frame.len() as i64)),
        Some(included) => slide(frames, |row| included.is_valid(row).into(), 0, |a, b| a + b),
    }
}

struct Input<'a> {
    included: Option<NullBuffer>,
    frames: &'a [Range<u32>],
    /// The number of included rows in each frame.
    counts: Vec<i64>,
}

impl Input<'_> {
    /// The planner has widened integers and decimals so that no sum overflows.
    fn sums<T: ArrowPrimitiveType>(&self, values: &PrimitiveArray<T>) -> PrimitiveArray<T> {
        self.fold(values, T::Native::ZERO, T::Native::add_wrapping)
    }

    fn extremes<T: ArrowPrimitiveType>(
        &self,
        values: &PrimitiveArray<T>,
        is_max: bool,
    ) -> ArrayRef {
        let (lowest, highest) = (T::Native::MIN_TOTAL_ORDER, T::Native::MAX_TOTAL_ORDER);
        Arc::new(match is_max {
            true => self.fold(values, lowest, |a, b| if a.is_gt(b) { a } else { b }),
            false => self.fold(values, highest, |a, b| if a.is_lt(b) { a } else { b }),
        })
    }

    fn fold<T: ArrowPrimitiveType>(
        &self,
        values: &PrimitiveArray<T>,
        identity: T::Native,
        combine: impl Fn(T::Native, T::Native) -> T::Native,
    ) -> PrimitiveArray<T> {
        let value = |row| match &self.included {
            Some(included) if included.is_null(row) => identity,
            _ => values.values()[row],
        };
        let results = slide(self.frames, value, identity, combine);
        let has_rows = NullBuffer::from_iter(self.counts.iter().map(|count| *count > 0));
        PrimitiveArray::new(results.into(), Some(has_rows))
            .with_data_type(values.data_type().clone())
    }
}

/// Combines the values of each frame by the two-stack algorithm. It never subtracts, so a large
/// float that has left the frame leaves no rounding error behind.
fn slide<T: Copy>(
    frames: &[Range<u32>],
    value: impl Fn(usize) -> T,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> Vec<T> {
    // `front` holds the aggregate from each row of `first..middle` up to `middle`, and `back` that of `middle..end`.
    let mut front = vec![identity; frames.len() + 1];
    let (mut first, mut middle, mut end, mut back) = (0, 0, 0, identity);
    let result = |frame: &Range<u32>| {
        let (start, stop) = (frame.start as usize, frame.end as usize);
        if start >= stop {
            return identity;
        }
        if !(first..=middle).contains(&start) || stop < end {
            front[stop] = identity;
            for row in (start..stop).rev() {
                front[row] = combine(value(row), front[row + 1]);
            }
            (first, middle, back) = (start, stop, identity);
        } else {
            back = (end..stop).fold(back, |sum, row| combine(sum, value(row)));
        }
        end = stop;
        combine(front[start], back)
    };
    frames.iter().map(result).collect()
}
