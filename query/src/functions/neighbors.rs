//! `neighbors()`: a node's last edges before a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;
use serde::Deserialize;
use tidegraph_core::{Options, Timestamp};
use tidegraph_storage::{
    Direction, Edge, NodeId, Property, PropertyType, Side, Snapshot, TIMESTAMP,
};

use super::scalar::{Call, list_of};
use crate::Result;
use crate::context::StatementContext;
use crate::tables::{Source, StreamSource};

/// The arguments that are the same for every node asked about.
#[derive(Clone, Deserialize)]
pub struct NeighborArguments {
    graph: String,
    #[serde(default = "ten")]
    k: usize,
    #[serde(default)]
    direction: Direction,
    #[serde(default)]
    side: Side,
}

fn ten() -> usize {
    10
}

#[derive(Deserialize)]
struct NodeArguments {
    node: String,
    at: Option<Timestamp>,
}

/// The histories of some nodes, one after another, each newest first.
pub struct Neighbors {
    graph: Snapshot,
    arguments: NeighborArguments,
    found: Vec<(NodeId, Edge)>,
    scratch: Vec<Edge>,
}

impl Neighbors {
    pub const POSITIONAL: &[&str] = &["graph", "node", "at", "k", "direction", "side"];

    pub fn bind(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
        let (arguments, NodeArguments { node, at }) = (options.take()?, options.take()?);
        options.finish()?;
        let mut neighbors = Self::new(context, arguments)?;
        neighbors.add(&node, at);
        let batch = neighbors.finish()?;
        Ok(Arc::new(StreamSource::ready(
            "neighbors, by the node index",
            batch.schema(),
            vec![batch],
        )))
    }

    pub fn new(context: &StatementContext, arguments: NeighborArguments) -> Result<Self> {
        Ok(Self {
            graph: context.graph_argument(&arguments.graph)?,
            arguments,
            found: Vec::new(),
            scratch: Vec::new(),
        })
    }

    /// Adds the history of one node, and returns its length.
    pub fn add(&mut self, name: &str, at: Option<Timestamp>) -> usize {
        let NeighborArguments {
            k, direction, side, ..
        } = self.arguments;
        let node = self.graph.node(side, name).unwrap_or(NodeId::UNSEEN);
        let at = at.unwrap_or(Timestamp::MAX);
        self.graph.recent(node, direction, at, k, &mut self.scratch);
        self.found
            .extend(self.scratch.iter().map(|edge| (node, *edge)));
        self.scratch.len()
    }

    /// About how much memory the histories so far take as rows.
    pub fn bytes(&self) -> usize {
        const BYTES_PER_EDGE: usize = 128;
        let width = |property: &Property| match property.kind {
            PropertyType::Vector(width) | PropertyType::HalfVector(width) => 4 * width as usize,
            _ => 16,
        };
        let properties: usize = self.graph.schema().properties.iter().map(width).sum();
        self.found.len() * (BYTES_PER_EDGE + properties)
    }

    pub fn finish(self) -> Result<RecordBatch> {
        let edges = || self.found.iter().map(|(_, edge)| edge);
        let others = Vec::from_iter(self.found.iter().map(|(node, edge)| edge.other_end(*node)));
        let directions =
            self.found.iter().map(
                |(node, edge)| match (edge.src == *node, edge.dst == *node) {
                    (true, true) => "loop",
                    (true, false) => "out",
                    (false, _) => "in",
                },
            );
        let mut columns: Vec<ArrayRef> = vec![
            self.graph.names(&others),
            Arc::new(TimestampMicrosecondArray::from_iter_values(
                edges().map(|edge| edge.ts.0),
            )),
            Arc::new(StringArray::from_iter_values(directions)),
        ];
        for property in 0..self.graph.schema().properties.len() {
            columns.push(self.graph.property(property, edges().map(|edge| edge.id))?);
        }
        Ok(RecordBatch::try_new(self.schema(), columns)?)
    }

    pub fn schema(&self) -> SchemaRef {
        let graph = self.graph.schema();
        let mut fields = vec![
            Field::new("neighbor", graph.id_data_type(), false),
            Field::new("ts", TIMESTAMP, false),
            Field::new("direction", DataType::Utf8, false),
        ];
        for property in &graph.properties {
            let mut name = property.name.clone();
            while fields.iter().any(|field| *field.name() == name) {
                name.insert_str(0, "edge_");
            }
            fields.push(Field::new(name, property.kind.data_type(), true));
        }
        Arc::new(Schema::new(fields))
    }
}

/// The rows of one call are shared among the cores, as those of a `LIMIT` come in a single partition.
pub fn neighbors_list(context: &StatementContext, mut call: Call) -> Result<ArrayRef> {
    const MIN_ROWS_PER_TASK: usize = 1024;
    let arguments: NeighborArguments = call.constants.take()?;
    let (nodes, times) = (call.ids("node")?, call.times_or("at", Timestamp::MAX)?);
    let schema = Neighbors::new(context, arguments.clone())?.schema();
    let rows = Vec::from_iter(nodes.iter().zip(&times).map(|(node, at)| node.zip(at)));
    let look_up = |rows: &[Option<(&str, i64)>]| {
        let mut neighbors = Neighbors::new(context, arguments.clone())?;
        let reservation = (context.session.engine.memory).reservation("neighbors_list()");
        let mut lengths = Vec::with_capacity(rows.len());
        for row in rows {
            lengths.push(row.map(|(node, at)| neighbors.add(node, Some(Timestamp(at)))));
            if neighbors.bytes() > reservation.size() {
                // The parts are copied once more, into one array.
                reservation.try_resize(neighbors.bytes() * 2)?;
            }
        }
        Ok((neighbors.finish()?, lengths, reservation))
    };
    let rows_per_task = MIN_ROWS_PER_TASK.max(rows.len().div_ceil(rayon::current_num_threads()));
    let parts: Vec<_> = (rows.par_chunks(rows_per_task).map(look_up)).collect::<Result<_>>()?;
    let found = concat_batches(&schema, parts.iter().map(|(found, ..)| found))?;
    let lengths = parts.iter().flat_map(|(_, lengths, _)| lengths);
    list_of(found, lengths.copied().collect())
}
