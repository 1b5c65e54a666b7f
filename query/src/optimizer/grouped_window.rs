//! A window that is partitioned by `src`, `dst` or both reads the graph's adjacency lists, which
//! are already in time order, instead of sorting its edges.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, LogicalPlan, Window};
use datafusion::physical_planner::create_window_expr;
use tidegraph_storage::Side;

use super::scans::{BaseScan, base, base_column, estimated_row_bytes, estimated_rows};
use super::{Compiler, bare_column, can_compile};
use crate::operators::OperatorNode;
use crate::operators::window::{GroupedWindow, WindowCall, chunk_bytes, counts_months};
use crate::tables::Grouping;

pub fn use_grouped_window(window: &Window, compiler: &Compiler) -> Result<Option<LogicalPlan>> {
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
    let ungrouped = || has_months.then(|| (LogicalPlan::clone(&window.input), Vec::new()));
    let grouped = grouped_input(window, partition_by, compiler)?;
    let Some((input, grouped_by)) = grouped.or_else(ungrouped) else {
        return Ok(None);
    };
    let schema = window.input.schema();
    let compile = |expr: &Expr| compiler.expr(expr, schema);
    let is_grouped =
        |key: &&Expr| bare_column(key, &input).is_some_and(|it| grouped_by.contains(&it));
    let other_keys = partition_by.iter().filter(|key| !is_grouped(key));
    let mut compiled = Vec::new();
    for (expr, call) in window.window_expr.iter().zip(&calls) {
        compiled.push(WindowCall {
            physical: create_window_expr(expr, schema, compiler.properties, &Default::default())?,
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
        grouped_by: grouped_by.clone(),
        other_keys: other_keys.map(compile).collect::<Result<_>>()?,
        order_by: compiler.sort_keys(order_by, schema)?,
        calls: compiled,
        schema: window.schema.inner().clone(),
    };
    let node = OperatorNode {
        operator: Arc::new(operator),
        rows: estimated_rows(&input),
        inputs: vec![input],
        schema: window.schema.clone(),
        is_serial: grouped_by.is_empty(),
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

/// The window's input with its rows grouped, and the columns among `keys` by which they are.
fn grouped_input(
    window: &Window,
    keys: &[Expr],
    compiler: &Compiler,
) -> Result<Option<(LogicalPlan, Vec<usize>)>> {
    let input = &*window.input;
    let key_that = |is_wanted: &dyn Fn(&Expr) -> bool| {
        bare_column(keys.iter().find(|key| is_wanted(key))?, input)
    };
    if let Some(below) = OperatorNode::of(base(input)) {
        let copy_of = |column: &usize| key_that(&|key| base_column(key, input) == Some(*column));
        let grouped_by = Vec::from_iter(below.grouped_by.iter().map_while(copy_of));
        return Ok((!grouped_by.is_empty()).then(|| (input.clone(), grouped_by)));
    }
    let Some(scan) = BaseScan::of(input) else {
        return Ok(None);
    };
    let side_of = |key: &Expr| scan.table.endpoint(scan.column(key)?);
    let [src, dst] = [Side::Src, Side::Dst].map(|side| key_that(&|key| side_of(key) == Some(side)));
    let grouping = match (src, dst) {
        (Some(_), Some(_)) => Grouping::Pair,
        (Some(_), None) => Grouping::Node(Side::Src),
        (None, Some(_)) => Grouping::Node(Side::Dst),
        (None, None) => return Ok(None),
    };
    // DataFusion's sort can spill a group that does not fit.
    let row_bytes = chunk_bytes(1, estimated_row_bytes(&window.schema));
    let Some(table) = scan
        .table
        .grouped(grouping, compiler.memory_share / row_bytes)
    else {
        return Ok(None);
    };
    let grouped_by = src.into_iter().chain(dst).collect();
    Ok(Some((scan.reading(table)?, grouped_by)))
}
