//! The table of model functions, and those for links: score(), embedding() and recommend().

use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeListArray, Float32Array, Float64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, Span, Timestamp};
use tidegraph_learning::Model;
use tidegraph_storage::{NodeId, Side, Snapshot};

use super::labels;
use crate::Result;
use crate::plan::{Call, ScalarFunction, TableFunction, list_of, spread};
use crate::scope::Scope;
use crate::tables::{Source, Stream};

const RECOMMEND: &[&str] = &["model", "node", "k", "at", "side"];

pub const TABLE_FUNCTIONS: &[TableFunction] = &[
    TableFunction {
        name: "recommend",
        positional: RECOMMEND,
        bind: recommend,
    },
    TableFunction {
        name: "predict",
        positional: &["model", "k", "at"],
        bind: labels::predict,
    },
];

pub const SCALAR_FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        name: "score",
        parameters: &["model", "src", "dst", "ts"],
        required: 4,
        evaluate: score,
    },
    ScalarFunction {
        name: "score",
        parameters: &["model", "node", "ts"],
        required: 3,
        evaluate: labels::score,
    },
    ScalarFunction {
        name: "embedding",
        parameters: &["model", "node", "ts", "side"],
        required: 3,
        evaluate: embedding,
    },
    ScalarFunction {
        name: "recommend_list",
        parameters: RECOMMEND,
        required: 2,
        evaluate: recommend_list,
    },
];

#[derive(Deserialize)]
struct ModelArgument {
    model: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SideArgument {
    side: Side,
}

pub fn model_of(scope: &Scope, constants: &mut Options) -> Result<(Arc<Model>, Snapshot)> {
    scope.model_in_string(&constants.take::<ModelArgument>()?.model)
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
type NodeAt = (NodeId, Timestamp);

/// The `node` and the `ts` of the rows that have both, and which rows those are.
pub fn nodes_at(call: &Call, graph: &Snapshot, side: Side) -> Result<(Vec<NodeAt>, Vec<bool>)> {
    let (names, times) = (call.ids("node")?, call.times("ts")?);
    let node_at = |(name, ts): (Option<&str>, Option<i64>)| {
        let node = graph.node(side, name?).unwrap_or(NodeId::UNSEEN);
        Some((node, Timestamp(ts?)))
    };
    let nodes_at = Vec::from_iter(names.iter().zip(&times).map(node_at));
    let present = nodes_at.iter().map(Option::is_some).collect();
    Ok((nodes_at.into_iter().flatten().collect(), present))
}

fn score(scope: &Scope, mut call: Call) -> Result<ArrayRef> {
    let (model, graph) = model_of(scope, &mut call.constants)?;
    model.check_links(&graph)?;
    let (senders, receivers, times) = (call.ids("src")?, call.ids("dst")?, call.times("ts")?);
    let edge = |((src, dst), ts): ((Option<&str>, Option<&str>), Option<i64>)| {
        let is_loop = src? == dst? && !graph.schema().bipartite;
        let src = graph.node(Side::Src, src?).unwrap_or(NodeId::UNSEEN);
        let dst = graph.node(Side::Dst, dst?).unwrap_or(if is_loop {
            src
        } else {
            NodeId::unseen(Side::Dst)
        });
        Some((src, dst, floor_to_resolution(&graph, ts?)))
    };
    let edges = Vec::from_iter(senders.iter().zip(&receivers).zip(&times).map(edge));
    let present = Vec::from_iter(edges.iter().map(Option::is_some));
    let (src, dst, ts): (Vec<_>, Vec<_>, Vec<_>) = edges.into_iter().flatten().collect();
    let scores = model.score(&graph, &src, &dst, &ts, &scope.monitor)?;
    spread(Arc::new(Float64Array::from(scores)), &present)
}

fn embedding(scope: &Scope, mut call: Call) -> Result<ArrayRef> {
    let (model, graph) = model_of(scope, &mut call.constants)?;
    let (SideArgument { side }, width) = (call.constants.take()?, model.embedding_width()?);
    let (mut nodes, present) = nodes_at(&call, &graph, side)?;
    if !model.predicts_labels() {
        (nodes.iter_mut()).for_each(|(_, ts)| *ts = floor_to_resolution(&graph, ts.0));
    }
    let (values, embedded) = model.embed(&graph, &nodes, &scope.monitor)?;
    let item = Arc::new(Field::new_list_field(DataType::Float32, true));
    let vectors = FixedSizeListArray::try_new(
        item,
        width as i32,
        Arc::new(Float32Array::from(values)),
        None,
    )?;
    spread(spread(Arc::new(vectors), &embedded)?, &present)
}

/// A model, its graph and how many receivers to name.
struct Recommender {
    model: Arc<Model>,
    graph: Snapshot,
    k: usize,
    side: Side,
    monitor: Monitor,
}

impl Recommender {
    fn new(scope: &Scope, constants: &mut Options) -> Result<Self> {
        #[derive(Deserialize)]
        struct Arguments {
            k: Option<usize>,
        }
        let (model, graph) = model_of(scope, constants)?;
        model.check_links(&graph)?;
        let k = constants.take::<Arguments>()?.k.unwrap_or(10);
        let SideArgument { side } = constants.take()?;
        Ok(Self {
            model,
            graph,
            k,
            side,
            monitor: scope.monitor.clone(),
        })
    }

    fn best(&self, sender: &str, at: Timestamp) -> Result<Vec<(NodeId, f64)>> {
        let node = self
            .graph
            .node(self.side, sender)
            .unwrap_or(NodeId::unseen(self.side));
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

fn recommend(scope: &Arc<Scope>, mut options: Options) -> Result<Arc<dyn Source>> {
    #[derive(Deserialize)]
    struct NodeAt {
        node: String,
        at: Option<Timestamp>,
    }
    let recommender = Recommender::new(scope, &mut options)?;
    let NodeAt { node, at } = options.take()?;
    options.finish()?;
    let (schema, at) = (recommender.schema(), at.unwrap_or(now(&recommender.graph)));
    let compute = move || Ok(vec![recommender.rows(recommender.best(&node, at)?)?]);
    Ok(Arc::new(Stream::deferred(
        "recommendations",
        schema,
        compute,
    )))
}

fn recommend_list(scope: &Scope, mut call: Call) -> Result<ArrayRef> {
    let recommender = Recommender::new(scope, &mut call.constants)?;
    let (senders, times) = (
        call.ids("node")?,
        call.times_or("at", now(&recommender.graph))?,
    );
    let (mut all, mut lengths) = (Vec::new(), Vec::new());
    for (sender, at) in senders.iter().zip(&times) {
        scope.monitor.check()?;
        let best = sender
            .zip(at)
            .map(|(sender, at)| recommender.best(sender, Timestamp(at)));
        let best = best.transpose()?;
        lengths.push(best.as_ref().map(Vec::len));
        all.extend(best.into_iter().flatten());
    }
    list_of(recommender.rows(all)?, lengths)
}
