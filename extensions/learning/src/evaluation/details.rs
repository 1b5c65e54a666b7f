//! The result of `EVALUATE` with `detail = true`.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take;
use tidegraph_storage::Snapshot;

use crate::batch_builder::RecordBatchBuilder;
use crate::link::Link;

/// A row for each of `links`. `label_and_kind` gives the label and the kind of a row. A fixed
/// negative that is no node of the graph has no `dst`.
pub fn details<'a>(
    graph: &Snapshot,
    links: &[Link],
    scores: &[f64],
    label_and_kind: impl Fn(usize) -> (bool, &'a str),
) -> RecordBatch {
    let src = Vec::from_iter(links.iter().map(|link| link.src));
    let is_node = |link: &&Link| link.dst.0 < graph.node_bound();
    let dst = Vec::from_iter(links.iter().filter(is_node).map(|link| link.dst));
    let mut positions = 0..;
    let position = |link| is_node(&link).then(|| positions.next()).flatten();
    let positions = UInt32Array::from_iter(links.iter().map(position));
    let dst = take(&graph.names(&dst), &positions, None).expect("the positions are in bounds");
    RecordBatchBuilder::new(&Vec::from_iter(0..scores.len()))
        .array("src", graph.names(&src), false)
        .array("dst", dst, true)
        .time("ts", |row| links[*row].ts)
        .count("label", |row| u64::from(label_and_kind(*row).0))
        .text("kind", |row| label_and_kind(*row).1)
        .metric("score", |row| Some(scores[*row]))
        .finish()
}
