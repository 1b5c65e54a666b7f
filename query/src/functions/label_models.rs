//! score() and predict() for a label model.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Float64Array, RecordBatch, TimestampMicrosecondArray, new_null_array,
};
use arrow::datatypes::DataType;
use serde::Deserialize;
use tidegraph_core::{Options, Timestamp};
use tidegraph_learning::Prediction;
use tidegraph_storage::{Side, Snapshot, chat};

use super::link_models::{model_of, nodes_at, now};
use super::scalar::Call;
use crate::Result;
use crate::context::StatementContext;
use crate::kernel::scatter;
use crate::tables::{Source, StreamSource};

pub fn score(context: &StatementContext, mut call: Call) -> Result<ArrayRef> {
    let (model, graph) = model_of(context, &mut call.constants)?;
    model.check_labels(&graph)?;
    let (nodes, present) = nodes_at(&call, &graph, Side::Src)?;
    let scores = model.probabilities(&graph, &nodes, &context.monitor)?;
    scatter(Arc::new(Float64Array::from(scores)), &present)
}

pub fn predict(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
    #[derive(Deserialize)]
    struct Arguments {
        k: Option<usize>,
        at: Option<Timestamp>,
    }
    let (model, graph) = model_of(context, &mut options)?;
    let Arguments { k, at } = options.take()?;
    options.finish()?;
    model.check_labels(&graph)?;
    let (k, at) = (k.unwrap_or(20), at.unwrap_or(now(&graph)));
    let (schema, monitor) = (rows(&graph, &[])?.schema(), context.monitor.clone());
    let compute = move || {
        Ok(vec![rows(
            &graph,
            &model.predict(&graph, at, k, &monitor)?,
        )?])
    };
    Ok(Arc::new(StreamSource::deferred(
        "predictions",
        schema,
        compute,
    )))
}

fn rows(graph: &Snapshot, best: &[Prediction]) -> Result<RecordBatch> {
    let streams = match graph.schema().property(chat::STREAM) {
        Some(index) => graph.property(index, best.iter().map(|one| one.edge))?,
        None => new_null_array(&DataType::Utf8, best.len()),
    };
    let nodes = graph.names(&Vec::from_iter(best.iter().map(|one| one.node)));
    let times = TimestampMicrosecondArray::from_iter_values(best.iter().map(|one| one.last_ts.0));
    let scores = Float64Array::from_iter_values(best.iter().map(|one| one.score));
    Ok(RecordBatch::try_from_iter_with_nullable([
        ("node", nodes, false),
        ("stream", streams, true),
        ("last_ts", Arc::new(times), false),
        ("score", Arc::new(scores), false),
    ])?)
}
