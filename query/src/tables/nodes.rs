//! `nodes()`: each node's degrees and its first and last time.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;
use tidegraph_options::Options;
use tidegraph_storage::{
    NodeId, Selector, Side, Snapshot, TIMESTAMP, TimeRange, Timeline, Timestamp,
};

use super::{Batches, Part, Source, batch_of};
use crate::Result;
use crate::scope::Scope;

const NODES_A_BATCH: usize = 8192;

#[derive(Deserialize)]
struct Arguments {
    graph: String,
    at: Option<Timestamp>,
    /// In a bipartite graph, list this side alone.
    side: Option<Side>,
}

pub struct Nodes {
    graph: Snapshot,
    range: TimeRange,
    side: Option<Side>,
}

impl Nodes {
    pub const POSITIONAL: &[&str] = &["graph", "at"];

    pub fn bind(scope: &Arc<Scope>, mut options: Options) -> Result<Arc<dyn Source>> {
        let Arguments { graph, at, side } = options.take()?;
        options.finish()?;
        let graph = scope.graph_in_string(&graph)?;
        let side = side.filter(|_| graph.schema().bipartite);
        let range = TimeRange::before(at.unwrap_or(Timestamp::MAX));
        Ok(Arc::new(Self { graph, range, side }))
    }

    /// In the order of the columns out_degree, in_degree and loops.
    fn timelines(&self, node: NodeId) -> impl Iterator<Item = Timeline<'_>> {
        let lists = [
            Selector::Sent(node),
            Selector::Received(node),
            Selector::Loops(node),
        ];
        lists.into_iter().map(|list| self.graph.timeline(list))
    }

    fn is_listed(&self, node: NodeId) -> bool {
        self.side.is_none_or(|side| self.graph.side(node) == side)
            && self
                .timelines(node)
                .any(|edges| edges.count(self.range) > 0)
    }

    fn column(&self, nodes: &[NodeId], name: &str) -> ArrayRef {
        let degrees = |list: fn(NodeId) -> Selector| -> ArrayRef {
            let degree = |node: &NodeId| self.graph.timeline(list(*node)).count(self.range) as i64;
            Arc::new(Int64Array::from_iter_values(nodes.iter().map(degree)))
        };
        let times = |time: &dyn Fn(NodeId) -> Option<Timestamp>| -> ArrayRef {
            let micros = nodes.iter().map(|node| time(*node).map(|ts| ts.0));
            Arc::new(TimestampMicrosecondArray::from_iter(micros))
        };
        let side = |node: &NodeId| match self.graph.side(*node) {
            Side::Src => "src",
            Side::Dst => "dst",
        };
        match name {
            "node" => self.graph.names(nodes),
            "out_degree" => degrees(Selector::Sent),
            "in_degree" => degrees(Selector::Received),
            "loops" => degrees(Selector::Loops),
            "first_ts" => times(&|node| {
                self.timelines(node)
                    .filter_map(|edges| edges.first(self.range))
                    .min()
            }),
            "last_ts" => times(&|node| {
                self.timelines(node)
                    .filter_map(|edges| edges.last(self.range))
                    .max()
            }),
            _ => Arc::new(StringArray::from_iter_values(nodes.iter().map(side))),
        }
    }
}

impl Source for Nodes {
    fn schema(&self) -> SchemaRef {
        let graph = self.graph.schema();
        let columns = [
            ("node", graph.id_data_type()),
            ("out_degree", DataType::Int64),
            ("in_degree", DataType::Int64),
            ("loops", DataType::Int64),
            ("first_ts", TIMESTAMP),
            ("last_ts", TIMESTAMP),
        ];
        let columns = columns
            .into_iter()
            .chain(graph.bipartite.then_some(("side", DataType::Utf8)));
        let fields = columns.map(|(name, kind)| Field::new(name, kind, false));
        Arc::new(Schema::new(Vec::from_iter(fields)))
    }

    fn describe(&self) -> String {
        format!("nodes of the edges {}", self.range)
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, part: Part) -> Batches {
        let (schema, share) = (self.schema(), part.share(self.graph.node_bound() as usize));
        Box::new(share.clone().step_by(NODES_A_BATCH).map(move |start| {
            let numbers = start..share.end.min(start + NODES_A_BATCH);
            let nodes = numbers.map(|number| NodeId(number as u32));
            let nodes = Vec::from_iter(nodes.filter(|node| self.is_listed(*node)));
            let make = |column| Ok(self.column(&nodes, schema.field(column).name()));
            batch_of(&schema, &columns, nodes.len(), make)
        }))
    }

    fn splits(&self) -> bool {
        true
    }
}
