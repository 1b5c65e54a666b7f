//! A join of a few rows with a large graph, on a node, reads only those nodes' adjacency lists.
//!
//! The small side's ids are read while the query is planned, and become a filter of the graph's scan.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use datafusion::common::NullEquality;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, JoinType, LogicalPlan};

use super::scans::BaseScan;
use crate::tables::Partition;
use crate::time::lengths::strict_cast;

/// The graph has at least this many times the rows of the small side.
const MIN_RATIO: usize = 256;
/// Reading an edge through an adjacency list costs about as much as scanning this many.
const LOOKUP_COST: usize = 16;

pub fn reduce_join_input(plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, Right};
    let mut plan = plan.clone();
    // A side can be reduced unless its unmatched rows are part of the result.
    let (left, right, on, may_reduce) = match &mut plan {
        LogicalPlan::AsOfJoin(join) => (&mut join.left, &mut join.right, &join.on, [false, true]),
        LogicalPlan::Join(join)
            if !join.null_aware && join.null_equality == NullEquality::NullEqualsNothing =>
        {
            let may_reduce = [
                matches!(join.join_type, Inner | Right | LeftSemi),
                matches!(
                    join.join_type,
                    Inner | Left | LeftSemi | LeftAnti | LeftMark
                ),
            ];
            (&mut join.left, &mut join.right, &join.on, may_reduce)
        }
        _ => return Ok(None),
    };
    for (left_key, right_key) in on {
        if may_reduce[1]
            && let Some(input) = reduced(right, right_key, left, left_key)?
        {
            *right = Arc::new(input);
            return Ok(Some(plan));
        }
        if may_reduce[0]
            && let Some(input) = reduced(left, left_key, right, right_key)?
        {
            *left = Arc::new(input);
            return Ok(Some(plan));
        }
    }
    Ok(None)
}

/// `large`, with only the edges whose `key` is among the values of `small_key`.
fn reduced(
    large: &LogicalPlan,
    key: &Expr,
    small: &LogicalPlan,
    small_key: &Expr,
) -> Result<Option<LogicalPlan>> {
    let small_key = match small_key {
        Expr::Cast(cast)
            if keeps_ids(&cast.expr.get_type(small.schema())?, cast.field.data_type()) =>
        {
            &cast.expr
        }
        other => other,
    };
    let (Some(large), Some(small)) = (BaseScan::of(large), BaseScan::of(small)) else {
        return Ok(None);
    };
    let side = large.column(key).and_then(|it| large.table.endpoint(it));
    let (Some(side), Some(column)) = (side, small.column(small_key)) else {
        return Ok(None);
    };
    let (all_edges, few_rows) = (large.source().rows(), small.source().rows());
    let Some((all_edges, _)) =
        (all_edges.zip(few_rows)).filter(|(all, few)| all / MIN_RATIO >= *few)
    else {
        return Ok(None);
    };
    let mut ids = Vec::new();
    for batch in Partition::WHOLE.read(small.source(), vec![column], small.table.monitor.clone()) {
        ids.push(strict_cast(batch?.column(0), &DataType::Utf8View)?);
    }
    let ids = ids
        .iter()
        .flat_map(|ids| ids.as_string_view().iter().flatten());
    let table = large.table.restricted(side, ids);
    let edges = large.source_of(&table).rows();
    let is_cheaper = edges.is_some_and(|edges| edges <= all_edges / LOOKUP_COST);
    is_cheaper.then(|| large.reading(table)).transpose()
}

/// Whether a cast leaves an id's text as it is.
fn keeps_ids(from: &DataType, to: &DataType) -> bool {
    from.is_string() && to.is_string() || from.is_integer() && to.is_integer()
}
