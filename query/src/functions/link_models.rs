//! The functions of link models: score() and embedding().

use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeListArray, Float32Array, Float64Array};
use arrow::datatypes::{DataType, Field};
use serde::Deserialize;
use tidegraph_core::{Options, Span, Timestamp};
use tidegraph_learning::Model;
use tidegraph_storage::{NodeId, Side, Snapshot};

use super::scalar::Call;
use crate::Result;
use crate::context::StatementContext;
use crate::kernel::scatter;

#[derive(Deserialize)]
struct ModelArgument {
    model: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SideArgument {
    side: Side,
}

pub fn model_of(
    context: &StatementContext,
    constants: &mut Options,
) -> Result<(Arc<Model>, Snapshot)> {
    context.model_and_training_graph(&constants.take::<ModelArgument>()?.model)
}

/// A time is floored as an edge's is. Otherwise an edge at 10:03, stored at 10:00, would be part of
/// its own history.
pub fn floor_to_resolution(graph: &Snapshot, micros: i64) -> Timestamp {
    graph.schema().stored_time(Timestamp(micros))
}

/// The first time at which every edge is history.
pub fn now(graph: &Snapshot) -> Timestamp {
    graph.now() - Span(1) + graph.schema().resolution.unwrap_or(Span(1))
}

/// A node at a time.
type NodeArguments = (NodeId, Timestamp);

/// The `node` and the `ts` of the rows that have both, and which rows those are.
pub fn nodes_at(
    call: &Call,
    model: &Model,
    graph: &Snapshot,
    side: Side,
) -> Result<(Vec<NodeArguments>, Vec<bool>)> {
    let (names, times) = (call.ids("node")?, call.times("ts")?);
    let node_at = |(name, ts): (Option<&str>, Option<i64>)| {
        Some((model.node(graph, side, name?), Timestamp(ts?)))
    };
    let nodes_at = Vec::from_iter(names.iter().zip(&times).map(node_at));
    let present = nodes_at.iter().map(Option::is_some).collect();
    Ok((nodes_at.into_iter().flatten().collect(), present))
}

pub fn score(context: &StatementContext, mut call: Call) -> Result<ArrayRef> {
    let (model, graph) = model_of(context, &mut call.constants)?;
    model.check_links(&graph)?;
    let (senders, receivers, times) = (call.ids("src")?, call.ids("dst")?, call.times("ts")?);
    let edge = |((src, dst), ts): ((Option<&str>, Option<&str>), Option<i64>)| {
        let (src, dst) = model.endpoints(&graph, src?, dst?);
        Some((src, dst, floor_to_resolution(&graph, ts?)))
    };
    let edges = Vec::from_iter(senders.iter().zip(&receivers).zip(&times).map(edge));
    let present = Vec::from_iter(edges.iter().map(Option::is_some));
    let (src, dst, ts): (Vec<_>, Vec<_>, Vec<_>) = edges.into_iter().flatten().collect();
    let scores = model.score(&graph, &src, &dst, &ts, &context.monitor)?;
    scatter(Arc::new(Float64Array::from(scores)), &present)
}

pub fn embedding(context: &StatementContext, mut call: Call) -> Result<ArrayRef> {
    let (model, graph) = model_of(context, &mut call.constants)?;
    call.constants.set_default("side", model.side().name());
    let (SideArgument { side }, width) = (call.constants.take()?, model.embedding_width()?);
    let (mut nodes, present) = nodes_at(&call, &model, &graph, side)?;
    if !model.predicts_labels() {
        (nodes.iter_mut()).for_each(|(_, ts)| *ts = floor_to_resolution(&graph, ts.0));
    }
    let (values, nested) = model.embed(&graph, &nodes, &context.monitor)?;
    let item = Arc::new(Field::new_list_field(DataType::Float32, true));
    let vectors = FixedSizeListArray::try_new(
        item,
        width as i32,
        Arc::new(Float32Array::from(values)),
        None,
    )?;
    scatter(scatter(Arc::new(vectors), &nested)?, &present)
}
