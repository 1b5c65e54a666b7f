//! `reachable()`: where paths that go forward in time lead from a node, and how soon.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;
use tidegraph_algorithms::{Reached, reachable};
use tidegraph_core::{Monitor, Options, TimeRange, Timestamp};
use tidegraph_storage::{NodeId, Side, Snapshot, TIMESTAMP};

use crate::Result;
use crate::context::StatementContext;
use crate::tables::{Batches, Partition, Source, batch_of};

const NODES_PER_BATCH: usize = 8192;
const NODE: usize = 0;
const TS: usize = 1;

#[derive(Deserialize)]
struct Arguments {
    graph: String,
    node: String,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    hops: Option<u64>,
    #[serde(default)]
    side: Side,
}

pub struct Reachable {
    graph: Snapshot,
    start: NodeId,
    range: TimeRange,
    max_hops: u32,
    monitor: Monitor,
}

impl Reachable {
    pub const POSITIONAL: &[&str] = &["graph", "node", "since", "until", "hops"];

    pub fn bind(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
        let arguments: Arguments = options.take()?;
        options.finish()?;
        let graph = context.graph_argument(&arguments.graph)?;
        let start = graph.node(arguments.side, &arguments.node);
        let max_hops = arguments.hops.and_then(|hops| hops.try_into().ok());
        Ok(Arc::new(Self {
            graph,
            start: start.unwrap_or(NodeId::UNSEEN),
            range: TimeRange::new(
                arguments.since.unwrap_or(Timestamp::MIN),
                arguments.until.unwrap_or(Timestamp::MAX),
            ),
            max_hops: max_hops.unwrap_or(u32::MAX),
            monitor: context.monitor.clone(),
        }))
    }

    /// Earliest arrival first. External ids break ties, as internal ids depend on insertion order.
    fn search(&self) -> Result<Vec<Reached>> {
        let graph = &self.graph;
        let mut reached = reachable(graph, self.start, self.range, self.max_hops, &self.monitor)?;
        let rank = |one: &Reached| (one.ts, one.hops);
        reached.sort_unstable_by_key(rank);
        for tied in reached.chunk_by_mut(|left, right| rank(left) == rank(right)) {
            match graph.schema().id_data_type() {
                DataType::Int64 => {
                    tied.sort_by_cached_key(|one| graph.name(one.node).parse::<i64>().ok());
                }
                _ => tied.sort_by_cached_key(|one| graph.name(one.node)),
            }
        }
        Ok(reached)
    }

    fn column(&self, reached: &[Reached], column: usize) -> ArrayRef {
        let reached = reached.iter();
        match column {
            NODE => (self.graph).names(&Vec::from_iter(reached.map(|one| one.node))),
            TS => Arc::new(TimestampMicrosecondArray::from_iter_values(
                reached.map(|one| one.ts.0),
            )),
            _ => Arc::new(Int64Array::from_iter_values(
                reached.map(|one| one.hops.into()),
            )),
        }
    }
}

impl Source for Reachable {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![
            Field::new("node", self.graph.schema().id_data_type(), false),
            Field::new("ts", TIMESTAMP, false),
            Field::new("hops", DataType::Int64, false),
        ]))
    }

    fn describe(&self) -> String {
        format!("paths along the edges {}, by the node index", self.range)
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, _whole: Partition) -> Batches {
        let (schema, reached) = match self.search() {
            Ok(reached) => (self.schema(), reached),
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        Box::new(
            (0..reached.len())
                .step_by(NODES_PER_BATCH)
                .map(move |start| {
                    let some = &reached[start..reached.len().min(start + NODES_PER_BATCH)];
                    batch_of(&schema, &columns, some.len(), |column| {
                        Ok(self.column(some, column))
                    })
                }),
        )
    }

    fn sorted_by(&self) -> Option<usize> {
        Some(TS)
    }
}
