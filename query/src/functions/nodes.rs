//! `nodes()`: each node's degrees and its first and last time.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;
use tidegraph_core::{Options, TimeRange, Timestamp};
use tidegraph_storage::{Degrees, Side, Snapshot, TIMESTAMP};

use crate::Result;
use crate::context::StatementContext;
use crate::tables::{Batches, Partition, Source, batch_of, par_map_ordered};

const NODES_PER_BATCH: usize = 8192;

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

    pub fn bind(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
        let Arguments { graph, at, side } = options.take()?;
        options.finish()?;
        let graph = context.graph_argument(&graph)?;
        let side = side.filter(|_| graph.schema().bipartite);
        let range = TimeRange::before(at.unwrap_or(Timestamp::MAX));
        Ok(Arc::new(Self { graph, range, side }))
    }

    fn rows(&self, numbers: Range<usize>) -> Vec<Degrees> {
        let numbers = numbers.start as u32..numbers.end as u32;
        let mut rows = self.graph.degrees(numbers, self.range);
        rows.retain(|row| {
            self.side
                .is_none_or(|side| self.graph.side(row.node) == side)
        });
        rows
    }

    fn column(&self, rows: &[Degrees], name: &str) -> ArrayRef {
        let counts = |list: usize| {
            Arc::new(Int64Array::from_iter_values(
                rows.iter().map(|row| row.counts[list] as i64),
            ))
        };
        let times = |time: fn(&Degrees) -> i64| {
            Arc::new(TimestampMicrosecondArray::from_iter_values(
                rows.iter().map(time),
            ))
        };
        let nodes = || rows.iter().map(|row| row.node);
        let side = |node| self.graph.side(node).name();
        match name {
            "node" => self.graph.names(&Vec::from_iter(nodes())),
            "out_degree" => counts(0),
            "in_degree" => counts(1),
            "loops" => counts(2),
            "first_ts" => times(|row| row.first.0),
            "last_ts" => times(|row| row.last.0),
            _ => Arc::new(StringArray::from_iter_values(nodes().map(side))),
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

    fn read(self: Arc<Self>, columns: Vec<usize>, partition: Partition) -> Batches {
        let (schema, share) = (
            self.schema(),
            partition.share(self.graph.node_bound() as usize),
        );
        let starts = share.clone().step_by(NODES_PER_BATCH);
        par_map_ordered(starts, move |(), start| {
            let rows = self.rows(start..share.end.min(start + NODES_PER_BATCH));
            let make = |column| Ok(self.column(&rows, schema.field(column).name()));
            batch_of(&schema, &columns, rows.len(), make)
        })
    }

    fn splits(&self) -> bool {
        true
    }
}
