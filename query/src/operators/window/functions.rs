//! One call of a window function, computed for a whole chunk.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, UInt64Array};
use arrow::buffer::NullBuffer;
use arrow::compute::{concat, take};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::window::{
    AggregateWindowExpr, PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr,
};
use datafusion::physical_plan::WindowExpr;

use super::aggregates::{accumulate, aggregate};
use super::chunk::Chunk;
use super::frames::{counts_months, frames};
use crate::operators::{evaluate, passing};
use crate::time::lengths::strict_cast;

#[derive(Debug)]
pub struct WindowCall {
    pub call: WindowFunction,
    /// DataFusion's form of the call, which computes one partition at a time.
    pub physical: Arc<dyn WindowExpr>,
    pub args: Vec<Arc<dyn PhysicalExpr>>,
    pub filter: Option<Arc<dyn PhysicalExpr>>,
}

impl WindowCall {
    pub(super) fn evaluate(&self, chunk: &Chunk) -> Result<ArrayRef> {
        if let Some(results) = self.vectorized(chunk)? {
            return Ok(strict_cast(&results, self.physical.field()?.data_type())?);
        }
        let frame = &self.call.params.window_frame;
        if counts_months(frame)
            && let Some(frames) = frames(frame, chunk)?
            && let Some(results) = self.frame_by_frame(chunk, &frames)?
        {
            return Ok(results);
        }
        let partitions = chunk.partitions.iter();
        let results = partitions.map(|rows| {
            let rows = chunk.rows.slice(rows.start, rows.len());
            self.physical.evaluate(&rows)
        });
        let results = results.collect::<Result<Vec<_>>>()?;
        Ok(concat(&Vec::from_iter(results.iter().map(AsRef::as_ref)))?)
    }

    /// DataFusion's own function on our `frames`, unless it has no use for frames.
    fn frame_by_frame(&self, chunk: &Chunk, frames: &[Range<u32>]) -> Result<Option<ArrayRef>> {
        let args = self.physical.evaluate_args(&chunk.rows)?;
        if let Some(function) = self.as_aggregate() {
            return accumulate(function, &args, self.included(chunk)?, frames).map(Some);
        }
        let Some(call) = self.physical.as_any().downcast_ref::<StandardWindowExpr>() else {
            return Ok(None);
        };
        let evaluator = || call.get_standard_func_expr().create_evaluator();
        if !evaluator()?.uses_window_frame() {
            return Ok(None);
        }
        let result = |frame: &Range<u32>| {
            evaluator()?.evaluate(
                &args,
                &(frame.start as usize..frame.end.max(frame.start) as usize),
            )
        };
        ScalarValue::iter_to_array(frames.iter().map(result).collect::<Result<Vec<_>>>()?).map(Some)
    }

    fn as_aggregate(&self) -> Option<&dyn AggregateWindowExpr> {
        let any = self.physical.as_any();
        let plain = any
            .downcast_ref::<PlainAggregateWindowExpr>()
            .map(|it| it as _);
        plain.or_else(|| Some(any.downcast_ref::<SlidingAggregateWindowExpr>()? as _))
    }

    /// The rows that pass the call's FILTER, if it has one.
    fn included(&self, chunk: &Chunk) -> Result<Option<NullBuffer>> {
        let passing = |filter| Ok(passing(filter, &chunk.rows)?.into());
        self.filter.as_ref().map(passing).transpose()
    }

    /// The results of the common calls, which need no work for each partition.
    fn vectorized(&self, chunk: &Chunk) -> Result<Option<ArrayRef>> {
        let params = &self.call.params;
        if params.distinct || params.null_treatment == Some(NullTreatment::IgnoreNulls) {
            return Ok(None);
        }
        let numbers = |numbers: Vec<u64>| Ok(Some(Arc::new(UInt64Array::from(numbers)) as _));
        match self.call.fun.name() {
            "row_number" => numbers(chunk.map_rows(|rows, row| (row - rows.start + 1) as u64)),
            "rank" => numbers(ranks(chunk, false)?),
            "dense_rank" => numbers(ranks(chunk, true)?),
            "lag" => self.shifted(chunk, -1),
            "lead" => self.shifted(chunk, 1),
            name @ ("first_value" | "last_value" | "count" | "sum" | "avg" | "min" | "max") => {
                self.over_frames(name, chunk)
            }
            _ => Ok(None),
        }
    }

    fn shifted(&self, chunk: &Chunk, direction: i64) -> Result<Option<ArrayRef>> {
        let constants = self.call.params.args[1..].iter().map(|it| it.as_literal());
        let Some(constants) = constants.collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let shift = match constants.first() {
            None => direction,
            Some(ScalarValue::Int64(Some(offset))) => offset.saturating_mul(direction),
            Some(_) => return Ok(None),
        };
        let values = evaluate(&self.args[0], &chunk.rows)?;
        if values.data_type() != self.physical.field()?.data_type() {
            return Ok(None);
        }
        let default = constants.get(1).map_or(&ScalarValue::Null, |it| it);
        let default = default.cast_to(values.data_type())?.to_array()?;
        let sources = chunk.map_rows(|rows, row| {
            let source = (row as i64).saturating_add(shift) as usize;
            (if rows.contains(&source) {
                source
            } else {
                values.len()
            }) as u32
        });
        let values = concat(&[&values, &default])?;
        Ok(Some(take(&values, &UInt32Array::from(sources), None)?))
    }

    fn over_frames(&self, name: &str, chunk: &Chunk) -> Result<Option<ArrayRef>> {
        let ([arg], Some(frames)) = (
            &self.args[..],
            frames(&self.call.params.window_frame, chunk)?,
        ) else {
            return Ok(None);
        };
        let values = evaluate(arg, &chunk.rows)?;
        let included = self.included(chunk)?;
        if included.is_some() || !name.ends_with("_value") {
            return aggregate(name, &values, included, &frames);
        }
        let is_first = name == "first_value";
        let rows = (frames.into_iter()).map(|mut frame| {
            if is_first {
                frame.next()
            } else {
                frame.next_back()
            }
        });
        Ok(Some(take(&values, &UInt32Array::from_iter(rows), None)?))
    }
}

fn ranks(chunk: &Chunk, is_dense: bool) -> Result<Vec<u64>> {
    let (mut peers, mut rank) = (chunk.peers()?.iter().peekable(), 0);
    Ok(chunk.map_rows(|rows, row| {
        if peers.next_if(|peers| peers.start == row).is_some() {
            rank = match is_dense && row > rows.start {
                true => rank + 1,
                false => (row - rows.start + 1) as u64,
            };
        }
        rank
    }))
}
