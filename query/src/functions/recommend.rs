//! recommend() and recommend_list().

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, Timestamp};
use tidegraph_learning::{Model, RecommendOptions};
use tidegraph_storage::{IdType, NodeId, Side, Snapshot};

use super::link_models::{floor_to_resolution, model_of, now};
use super::scalar::{Call, list_of};
use crate::Result;
use crate::context::StatementContext;
use crate::tables::{Source, StreamSource};

pub const PARAMETERS: &[&str] = &[
    "model", "node", "k", "at", "side", "unseen", "among", "exact",
];

/// No similar id is sought for one that is longer than this.
const MAX_SUGGESTED_LENGTH: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    k: Option<usize>,
    side: Side,
    unseen: bool,
    among: Option<String>,
    exact: bool,
}

/// The arguments that are the same for every node.
struct Recommender {
    model: Arc<Model>,
    graph: Snapshot,
    arguments: Arguments,
    among: Option<StringViewArray>,
    monitor: Monitor,
}

impl Recommender {
    fn new(context: &StatementContext, constants: &mut Options) -> Result<Self> {
        let (model, graph) = model_of(context, constants)?;
        model.check_links(&graph)?;
        let arguments: Arguments = constants.take()?;
        let among = arguments.among.as_ref().map(|name| context.ids_in(name));
        Ok(Self {
            model,
            graph,
            among: among.transpose()?,
            arguments,
            monitor: context.monitor.clone(),
        })
    }

    /// The best nodes for each id at its time.
    fn best(&self, requests: &[(&str, Timestamp)]) -> Result<Vec<Vec<(NodeId, f64)>>> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let (graph, side) = (&self.graph, self.arguments.side);
        let node_at = |(id, at): &(&str, Timestamp)| {
            let node = self.model.node(graph, side, id);
            (node, floor_to_resolution(graph, at.0))
        };
        let nodes_at = Vec::from_iter(requests.iter().map(node_at));
        let unknown = requests.iter().zip(&nodes_at);
        let unknown = unknown.filter(|(_, (node, _))| *node == NodeId::unseen(side));
        self.report_unknown(&Vec::from_iter(unknown.map(|((id, _), _)| *id)));
        let other_side = [Side::Dst, Side::Src][side as usize];
        let nodes_of = |ids: &StringViewArray| {
            let nodes = ids.iter().filter_map(|id| graph.node(other_side, id?));
            nodes.map(|node| node.0).collect()
        };
        let options = RecommendOptions {
            k: self.arguments.k.unwrap_or(10),
            unseen: self.arguments.unseen,
            among: self.among.as_ref().map(nodes_of),
            exact: self.arguments.exact,
        };
        Ok((self.model).recommend_all(graph, &nodes_at, &options, &self.monitor)?)
    }

    fn report_unknown(&self, ids: &[&str]) {
        let Some(id) = ids.first() else { return };
        let others = match ids.len() - 1 {
            0 => String::new(),
            count => format!(", like {count} more"),
        };
        let similar = similar_id(&self.graph, self.arguments.side, id);
        let hint = similar.map_or(String::new(), |it| format!("; did you mean '{it}'?"));
        self.monitor.notice(format!(
            "the graph has no node '{id}', so it is answered as a new one{others}{hint}"
        ));
    }

    fn schema(&self) -> SchemaRef {
        let node = Field::new("node", self.graph.schema().id_data_type(), false);
        let score = Field::new("score", DataType::Float64, false);
        Arc::new(Schema::new(vec![node, score]))
    }

    fn rows(&self, best: &[Vec<(NodeId, f64)>]) -> Result<RecordBatch> {
        let (nodes, scores): (Vec<_>, Vec<_>) = best.iter().flatten().copied().unzip();
        let columns = vec![
            self.graph.names(&nodes),
            Arc::new(Float64Array::from(scores)),
        ];
        Ok(RecordBatch::try_new(self.schema(), columns)?)
    }
}

/// An id of the graph that differs from `id` in letter case, in spaces around it, or by one typing
/// mistake. The spellings are looked up, so the cost does not grow with the graph.
fn similar_id(graph: &Snapshot, side: Side, id: &str) -> Option<String> {
    let letters = Vec::from_iter(id.trim().chars().take(MAX_SUGGESTED_LENGTH + 1));
    if letters.len() > MAX_SUGGESTED_LENGTH || graph.schema().ids == Some(IdType::BigInt) {
        return None;
    }
    let replace = |at: usize, removed: usize, added: &[char]| {
        let rest = letters.get(at + removed..)?;
        Some(String::from_iter([&letters[..at], added, rest].concat()))
    };
    let places = || 0..=letters.len();
    let same = String::from_iter(&letters);
    let cases = [same.to_lowercase(), same.to_uppercase(), same];
    let capitals =
        places().filter_map(|at| replace(at, 1, &[letters.get(at)?.to_uppercase().next()?]));
    let swaps = places().filter_map(|at| replace(at, 2, &[*letters.get(at + 1)?, letters[at]]));
    let removals = places().filter_map(|at| replace(at, 1, &[]));
    let typed = places().flat_map(|at| {
        let both = move |letter| [1, 0].map(|removed| replace(at, removed, &[letter]));
        (' '..='~').flat_map(both).flatten()
    });
    let mut spellings = cases
        .into_iter()
        .chain(capitals)
        .chain(swaps)
        .chain(removals)
        .chain(typed);
    spellings.find(|spelling| graph.node(side, spelling).is_some())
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
    let compute = move || Ok(vec![recommender.rows(&recommender.best(&[(&node, at)])?)?]);
    Ok(Arc::new(StreamSource::deferred(
        "recommendations",
        schema,
        compute,
    )))
}

pub fn recommend_list(context: &StatementContext, mut call: Call) -> Result<ArrayRef> {
    let recommender = Recommender::new(context, &mut call.constants)?;
    let ids = call.ids("node")?;
    let times = call.times_or("at", now(&recommender.graph))?;
    let rows = || (ids.iter().zip(&times)).map(|(id, at)| id.zip(at.map(Timestamp)));
    let best = recommender.best(&Vec::from_iter(rows().flatten()))?;
    let mut lengths = best.iter().map(Vec::len);
    let lengths = rows().map(|row| row.and_then(|_| lengths.next()));
    list_of(recommender.rows(&best)?, lengths.collect())
}
