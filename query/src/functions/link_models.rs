//! The functions of link models: score(), embedding() and recommend().

use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeListArray, Float32Array, Float64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, Span, Timestamp};
use tidegraph_learning::Model;
use tidegraph_storage::{NodeId, Side, Snapshot};

use super::scalar::{Call, list_of};
use crate::Result;
use crate::context::StatementContext;
use crate::kernel::scatter;
use crate::tables::{Source, StreamSource};

pub const RECOMMEND: &[&str] = &["model", "node", "k", "at", "side"];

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
fn floor_to_resolution(graph: &Snapshot, micros: i64) -> Timestamp {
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

/// The arguments of recommend(): a model, its graph and the number of receivers to return.
struct Recommender {
    model: Arc<Model>,
    graph: Snapshot,
    k: usize,
    side: Side,
    monitor: Monitor,
}

impl Recommender {
    fn new(context: &StatementContext, constants: &mut Options) -> Result<Self> {
        #[derive(Deserialize)]
        struct Arguments {
            k: Option<usize>,
        }
        let (model, graph) = model_of(context, constants)?;
        model.check_links(&graph)?;
        let k = constants.take::<Arguments>()?.k.unwrap_or(10);
        let SideArgument { side } = constants.take()?;
        Ok(Self {
            model,
            graph,
            k,
            side,
            monitor: context.monitor.clone(),
        })
    }

    fn best(&self, sender: &str, at: Timestamp) -> Result<Vec<(NodeId, f64)>> {
        let node = self.model.node(&self.graph, self.side, sender);
        Ok(self.model.recommend(
            &self.graph,
            node,
            floor_to_resolution(&self.graph, at.0),
            self.k,
            &self.monitor,
        )?)
    }

    fn schema(&self) -> SchemaRef {
        let node = Field::new("node", self.graph.schema().id_data_type(), false);
        Arc::new(Schema::new(vec![
            node,
            Field::new("score", DataType::Float64, false),
        ]))
    }

    fn rows(&self, best: Vec<(NodeId, f64)>) -> Result<RecordBatch> {
        let (nodes, scores): (Vec<_>, Vec<_>) = best.into_iter().unzip();
        let columns = vec![
            self.graph.names(&nodes),
            Arc::new(Float64Array::from(scores)),
        ];
        Ok(RecordBatch::try_new(self.schema(), columns)?)
    }
}

pub fn recommend(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
    #[derive(Deserialize)]
    struct NodeArguments {
        node: String,
        at: Option<Timestamp>,
    }
    let recommender = Recommender::new(context, &mut options)?;
    let NodeArguments { node, at } = options.take()?;
    options.finish()?;
    let (schema, at) = (recommender.schema(), at.unwrap_or(now(&recommender.graph)));
    let compute = move || Ok(vec![recommender.rows(recommender.best(&node, at)?)?]);
    Ok(Arc::new(StreamSource::deferred(
        "recommendations",
        schema,
        compute,
    )))
}

pub fn recommend_list(context: &StatementContext, mut call: Call) -> Result<ArrayRef> {
    let recommender = Recommender::new(context, &mut call.constants)?;
    let (senders, times) = (
        call.ids("node")?,
        call.times_or("at", now(&recommender.graph))?,
    );
    let (mut all, mut lengths) = (Vec::new(), Vec::new());
    for (sender, at) in senders.iter().zip(&times) {
        context.monitor.check()?;
        let best = sender
            .zip(at)
            .map(|(sender, at)| recommender.best(sender, Timestamp(at)));
        let best = best.transpose()?;
        lengths.push(best.as_ref().map(Vec::len));
        all.extend(best.into_iter().flatten());
    }
    list_of(recommender.rows(all)?, lengths)
}
