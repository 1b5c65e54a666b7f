//! A timed table of nodes for the test graphs, and its values as a model should read them.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Float64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray,
};
use tidegraph_core::{Span, Timestamp};
use tidegraph_learning::inputs::{NodeAttributes, NodeTableNames, NodeTables, TableRows};
use tidegraph_storage::Snapshot;

/// A node, the time after which the row holds, and its columns `x` and `y`.
type AttributeRow = (u32, Timestamp, [Option<f64>; 2]);

/// Node 3 has no row, nodes from 14 on have no edge, and the rows change while the edges arrive.
fn rows() -> Vec<AttributeRow> {
    let start = Timestamp::from_seconds(1_600_000_000);
    let row = |number: u32| {
        let ts =
            start + Span::DAY * i64::from(number / 17 * 2) - Span::HOUR * i64::from(number % 2);
        let x = (!number.is_multiple_of(7)).then_some(f64::from(number * number % 23) - 9.0);
        (number % 17, ts, [x, Some(f64::from(number % 5) * 1e4)])
    };
    (0..60).map(row).filter(|row| row.0 != 3).collect()
}

pub fn tables(graph: &Snapshot) -> NodeTables {
    let names = NodeTableNames {
        nodes: Some("users".into()),
        ..NodeTableNames::default()
    };
    let all = rows();
    let column = |index: usize| Float64Array::from_iter(all.iter().map(|row| row.2[index]));
    let columns = [("x", 0), ("y", 1)].map(|(name, it)| (name, Arc::new(column(it)) as ArrayRef));
    let read = |_: &str| {
        let times = TimestampMicrosecondArray::from_iter_values(all.iter().map(|row| row.1.0));
        Ok(TableRows {
            ids: StringViewArray::from_iter_values(all.iter().map(|row| row.0.to_string())),
            times: Some(times),
            rows: RecordBatch::try_from_iter(columns.clone())?,
        })
    };
    NodeTables::read(names, graph, read).unwrap()
}

pub fn fit(graph: &Snapshot, end: Timestamp) -> NodeAttributes {
    let features = ["users.x", "users.y"].map(String::from);
    let attributes = NodeAttributes::fit(&tables(graph), graph, &features, end);
    attributes.unwrap().unwrap()
}

/// The standardised logarithms in the node's last row before `ts`, for training that ended at `end`.
pub fn naive(node: u32, ts: Timestamp, end: Timestamp) -> [f64; 2] {
    let (all, log) = (rows(), |value: f64| value.abs().ln_1p().copysign(value));
    let own = all.iter().filter(|row| row.0 == node && row.1 < ts);
    let latest = own.max_by_key(|row| row.1);
    [0, 1].map(|column| {
        let known = all.iter().filter(|row| row.1 < end);
        let values = Vec::from_iter(known.filter_map(|row| row.2[column]).map(log));
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let value = latest.and_then(|row| row.2[column]).map_or(mean, log);
        (value - mean) / (squares / values.len() as f64).sqrt()
    })
}
