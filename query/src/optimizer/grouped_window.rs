//! A window that is partitioned by `src`, `dst` or both reads the graph's adjacency lists, which
//! are already in time order, instead of sorting its edges.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, LogicalPlan, Window};
use datafusion::physical_planner::create_window_expr;

use super::scans::{BaseScan, base, base_column, estimated_row_bytes, estimated_rows};
use super::{PlanningContext, bare_column, can_compile};
use crate::operators::OperatorNode;
use crate::operators::window::{GroupedWindow, WindowCall, chunk_bytes, counts_months};

pub fn use_grouped_window(
    window: &Window,
    context: &PlanningContext,
) -> Result<Option<LogicalPlan>> {
    let calls = window.window_expr.iter().map(window_function);
    let Some(calls) = calls.collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let (partition_by, order_by) = (&calls[0].params.partition_by, &calls[0].params.order_by);
    let is_alike = |call: &WindowFunction| {
        call.params.partition_by == *partition_by && call.params.order_by == *order_by
    };
    if !calls.iter().all(is_alike) || !window.window_expr.iter().all(can_compile) {
        return Ok(None);
    }
    // DataFusion's own frames of months are wrong at a month's end, so any input is taken for them.
    let has_months = calls
        .iter()
        .any(|it| counts_months(&it.params.window_frame));
    let ungrouped = || has_months.then(|| (LogicalPlan::clone(&window.input), None));
    // A list for each row of a hub takes memory in the square of its degree, so it is made in parts.
    if !has_months
        && calls
            .iter()
            .any(|it| matches!(it.fun.name(), "array_agg" | "string_agg"))
    {
        return Ok(None);
    }
    let grouped = grouped_input(window, partition_by, context)?;
    let grouped = grouped.map(|(input, column)| (input, Some(column)));
    let Some((input, grouped_by)) = grouped.or_else(ungrouped) else {
        return Ok(None);
    };
    let schema = window.input.schema();
    let compile = |expr: &Expr| context.expr(expr, schema);
    let is_grouped = |key: &&Expr| grouped_by.is_some() && bare_column(key, &input) == grouped_by;
    let other_keys = partition_by.iter().filter(|key| !is_grouped(key));
    let mut compiled = Vec::new();
    for (expr, call) in window.window_expr.iter().zip(&calls) {
        compiled.push(WindowCall {
            physical: create_window_expr(expr, schema, context.properties, &Default::default())?,
            args: call
                .params
                .args
                .iter()
                .map(compile)
                .collect::<Result<_>>()?,
            filter: call.params.filter.as_deref().map(compile).transpose()?,
            call: call.clone(),
        });
    }
    let operator = GroupedWindow {
        grouped_by,
        other_keys: other_keys.map(compile).collect::<Result<_>>()?,
        order_by: context.sort_keys(order_by, schema)?,
        calls: compiled,
        schema: window.schema.inner().clone(),
    };
    let node = OperatorNode {
        operator: Arc::new(operator),
        rows: estimated_rows(&input),
        inputs: vec![input],
        schema: window.schema.clone(),
        is_serial: grouped_by.is_none(),
        grouped_by,
    };
    Ok(Some(node.into_plan()))
}

fn window_function(expr: &Expr) -> Option<WindowFunction> {
    match expr.clone().unalias_nested().data {
        Expr::WindowFunction(call) => Some(*call),
        _ => None,
    }
}

/// The window's input with its rows grouped, and the column among `keys` by which they are.
fn grouped_input(
    window: &Window,
    keys: &[Expr],
    context: &PlanningContext,
) -> Result<Option<(LogicalPlan, usize)>> {
    let input = &*window.input;
    if let Some(below) = OperatorNode::of(base(input)).and_then(|it| it.grouped_by) {
        let key = keys
            .iter()
            .find(|key| base_column(key, input) == Some(below));
        return Ok(key.and_then(|key| Some((input.clone(), bare_column(key, input)?))));
    }
    let Some(scan) = BaseScan::of(input) else {
        return Ok(None);
    };
    // DataFusion's sort can spill a group that does not fit.
    let max_edges = context.memory_share / chunk_bytes(1, estimated_row_bytes(&window.schema));
    let group = |key: &Expr| {
        let side = scan.table.endpoint(scan.column(key)?)?;
        Some((
            scan.table.grouped(side, max_edges)?,
            bare_column(key, input)?,
        ))
    };
    let grouped = keys.iter().find_map(group);
    grouped
        .map(|(table, column)| Ok((scan.reading(table)?, column)))
        .transpose()
}
