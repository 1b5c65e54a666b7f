//! The result of `EVALUATE` with `detail = true`.

use arrow::array::RecordBatch;
use tidegraph_storage::Snapshot;

use crate::batch_builder::RecordBatchBuilder;
use crate::link::Link;

/// A row for each of `links`. `label_and_kind` gives the label and the kind of a row.
pub fn details<'a>(
    graph: &Snapshot,
    links: &[Link],
    scores: &[f64],
    label_and_kind: impl Fn(usize) -> (bool, &'a str),
) -> RecordBatch {
    let src = Vec::from_iter(links.iter().map(|link| link.src));
    let dst = Vec::from_iter(links.iter().map(|link| link.dst));
    RecordBatchBuilder::new(&Vec::from_iter(0..scores.len()))
        .array("src", graph.names(&src), false)
        .array("dst", graph.names(&dst), false)
        .time("ts", |row| links[*row].ts)
        .count("label", |row| u64::from(label_and_kind(*row).0))
        .text("kind", |row| label_and_kind(*row).1)
        .metric("score", |row| Some(scores[*row]))
        .finish()
}
