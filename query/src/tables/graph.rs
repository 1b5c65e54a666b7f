//! A graph's edges, read through the index that its filters suggest.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, SchemaRef};
use bytemuck::cast_slice;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, Edge, EdgeColumns, NodeId, Side, Snapshot};

use super::filters::{EndpointFilter, PushedFilter};
use super::{
    Batches, Partition, Source, StreamSource, batch_of, counted, grouped, par_map_ordered,
};
use crate::Result;
use crate::time::TimeSpan;

const SRC: usize = 0;
const DST: usize = 1;
const TS: usize = 2;
/// How many edges are located at a time.
const WINDOW: usize = 1 << 16;
/// The most (src, dst) combinations that are looked up one by one.
const MAX_PAIRS: usize = 4096;

pub struct GraphScan {
    graph: Snapshot,
    /// The graph's columns, and perhaps one of row ids after them. Its types say whether the
    /// endpoints are external or internal ids.
    schema: SchemaRef,
    range: TimeRange,
    loops_only: bool,
    /// An edge must pass each.
    endpoints: Vec<EndpointFilter>,
    /// The side by whose nodes the edges are grouped. Without one, they come in the graph's order.
    grouping: Option<Side>,
}

impl GraphScan {
    pub fn new(
        graph: Snapshot,
        schema: SchemaRef,
        pushed_filters: impl Iterator<Item = PushedFilter>,
        grouping: Option<Side>,
    ) -> Self {
        let (mut range, mut loops_only, mut endpoints) = (TimeRange::ALL, false, Vec::new());
        for pushed_filter in pushed_filters {
            match pushed_filter {
                PushedFilter::Time(allowed) => range = range.intersect(allowed),
                PushedFilter::SelfLoops => loops_only = true,
                PushedFilter::EndpointFilter(allowed) => endpoints.push(allowed),
            }
        }
        Self {
            graph,
            schema,
            range,
            loops_only,
            endpoints,
            grouping,
        }
    }

    fn is_plain_range(&self) -> bool {
        self.endpoints.is_empty() && !self.loops_only
    }

    /// The adjacency lists that hold every matching edge, and whether they hold only those, once.
    fn adjacency_keys(&self) -> Option<(Vec<AdjacencyKey>, bool)> {
        let senders = self
            .endpoints
            .iter()
            .find(|endpoints| endpoints.dst.is_empty());
        let receivers = self
            .endpoints
            .iter()
            .find(|endpoints| endpoints.src.is_empty());
        if let (Some(EndpointFilter { src, .. }), Some(EndpointFilter { dst, .. })) =
            (senders, receivers)
            && src.len() * dst.len() <= MAX_PAIRS
        {
            let from = |src: NodeId| dst.iter().map(move |dst| AdjacencyKey::Pair(src, *dst));
            let pairs = src.iter().copied().flat_map(from).collect();
            return Some((pairs, self.endpoints.len() == 2 && !self.loops_only));
        }
        let EndpointFilter { src, dst } = self
            .endpoints
            .iter()
            .min_by_key(|endpoints| endpoints.src.len() + endpoints.dst.len())?;
        let mut adjacency_keys =
            Vec::from_iter(src.iter().chain(dst).copied().map(AdjacencyKey::SelfLoops));
        if !self.loops_only {
            adjacency_keys.extend(src.iter().copied().map(AdjacencyKey::Sent));
            adjacency_keys.extend(dst.iter().copied().map(AdjacencyKey::Received));
        }
        Some((
            adjacency_keys,
            self.endpoints.len() == 1 && (src.is_empty() || dst.is_empty()),
        ))
    }

    fn passes(&self, edge: &Edge) -> bool {
        let has = |nodes: &[NodeId], node| nodes.binary_search(&node).is_ok();
        let touches = |endpoints: &EndpointFilter| {
            has(&endpoints.src, edge.src) || has(&endpoints.dst, edge.dst)
        };
        (!self.loops_only || edge.src == edge.dst) && self.endpoints.iter().all(touches)
    }

    fn look_up(&self) -> Vec<Edge> {
        let mut edges: Vec<Edge> = match self.adjacency_keys() {
            None if self.loops_only => self.graph.self_loops(self.range).collect(),
            None => self.graph.edges(self.range).collect(),
            Some((adjacency_keys, _)) => {
                let found = adjacency_keys
                    .into_iter()
                    .flat_map(|key| self.graph.timeline(key).edges(self.range));
                found.filter(|edge| self.passes(edge)).collect()
            }
        };
        edges.sort();
        edges.dedup();
        if let Some(side) = self.grouping {
            edges.sort_by_key(|edge| [edge.src, edge.dst][side as usize]);
        }
        edges
    }

    /// The time range that holds this partition's share of the edges.
    fn times_of(&self, partition: Partition) -> TimeRange {
        let Some((first, last)) = self.graph.first_and_last(self.range) else {
            return self.range;
        };
        let total = self.graph.count(self.range) as usize;
        let cut = |rank: usize| {
            let (mut low, mut high) = (first, last.next());
            while low < high && rank > 0 {
                let middle = Timestamp(low.0 + (high.0 - low.0) / 2);
                match self.graph.count(TimeRange::new(first, middle)) < rank as u64 {
                    true => low = middle.next(),
                    false => high = middle,
                }
            }
            low
        };
        let share = partition.share(total);
        TimeRange::new(cut(share.start), cut(share.end))
    }

    fn chunks(&self, partition: Partition) -> Box<dyn Iterator<Item = EdgeColumns> + Send> {
        let graph = self.graph.clone();
        if let (Some(side), Some(_)) = (self.grouping, self.direct_table_size(SRC)) {
            let chunks = grouped::chunks(graph.clone(), side, self.range, partition);
            return Box::new(chunks.map(move |chunk| graph.columns(chunk)));
        }
        if !self.is_plain_range() || self.grouping.is_some() {
            let edges = (partition.index == 0).then(|| self.look_up());
            let mut edges = edges.into_iter().flatten();
            let chunks =
                std::iter::repeat_with(move || Vec::from_iter(edges.by_ref().take(WINDOW / 8)));
            let chunks = chunks.take_while(|chunk| !chunk.is_empty());
            return Box::new(chunks.map(move |chunk| graph.columns(chunk)));
        }
        let mut rest = self.times_of(partition);
        let windows = std::iter::from_fn(move || {
            let window = graph.batches(rest, WINDOW).next()?.range;
            rest.start = window.end;
            Some(graph.scan(window))
        });
        Box::new(windows.flatten())
    }

    /// The length of an array indexed by the internal ids of `column`, if the scan is large enough.
    fn direct_table_size(&self, column: usize) -> Option<usize> {
        let nodes = self.graph.node_bound() as usize;
        (column <= DST && self.is_plain_range() && self.rows()? >= nodes / 16).then_some(nodes)
    }

    fn has_internal_ids(&self, column: usize) -> bool {
        *self.schema.field(column).data_type() == DataType::UInt32
    }

    fn column(&self, edges: &EdgeColumns, column: usize) -> Result<ArrayRef> {
        let as_internal_ids = self.has_internal_ids(column);
        Ok(match column {
            SRC if as_internal_ids => Arc::new(edges.src()),
            DST if as_internal_ids => Arc::new(edges.dst()),
            SRC => self.graph.names(cast_slice(edges.src().values())),
            DST => self.graph.names(cast_slice(edges.dst().values())),
            TS => Arc::new(edges.ts()),
            _ if column > TS + self.graph.schema().properties.len() => Arc::new(edges.row_ids()),
            _ => edges.property(column - TS - 1)?,
        })
    }
}

impl Source for GraphScan {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn describe(&self) -> String {
        let index = match self
            .adjacency_keys()
            .as_ref()
            .map(|(adjacency_keys, _)| adjacency_keys.first())
        {
            Some(Some(AdjacencyKey::Pair(..))) => "pair",
            Some(_) => "node",
            None if self.loops_only => "loop",
            None if self.grouping.is_some() => "node",
            None => "time",
        };
        let grouping = self
            .grouping
            .map(|it| format!(", grouped by {}", it.name()));
        let grouping = grouping.unwrap_or_default();
        format!("edges {}, by the {index} index{grouping}", self.range)
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, partition: Partition) -> Batches {
        let schema = self.schema();
        let has_ids =
            (columns.iter()).any(|column| *column <= DST && !self.has_internal_ids(*column));
        let chunks = self.chunks(partition);
        let batch = move |(): &mut (), edges: EdgeColumns| {
            batch_of(&schema, &columns, edges.len(), |column| {
                self.column(&edges, column)
            })
        };
        match has_ids && partition == Partition::WHOLE {
            true => par_map_ordered(chunks, batch),
            false => Box::new(chunks.map(move |edges| batch(&mut (), edges))),
        }
    }

    /// A grouped scan always has every partition, or DataFusion would deal its batches out to them.
    fn splits(&self) -> bool {
        self.is_plain_range() || self.grouping.is_some()
    }

    fn rows(&self) -> Option<usize> {
        if self.is_plain_range() {
            return Some(self.graph.count(self.range) as usize);
        }
        let (adjacency_keys, is_exact) = self.adjacency_keys()?;
        let counts = adjacency_keys
            .into_iter()
            .map(|key| self.graph.timeline(key).count(self.range));
        is_exact.then(|| counts.sum::<u64>() as usize)
    }

    fn time_span(&self) -> Option<TimeSpan> {
        let span = self.graph.first_and_last(TimeRange::ALL);
        span.or(Some((Timestamp::MIN, Timestamp::STORABLE.end)))
    }

    fn sorted_by(&self) -> Option<usize> {
        self.grouping.is_none().then_some(TS)
    }

    fn node_bound(&self, column: usize) -> Option<usize> {
        self.direct_table_size(column)
            .filter(|_| self.has_internal_ids(column))
    }

    fn counted_by(self: Arc<Self>, column: usize) -> Option<StreamSource> {
        let nodes = self.direct_table_size(column)?;
        let (graph, scan) = (self.graph.clone(), self.clone());
        let count = move || {
            let mut counts = vec![0; nodes];
            for chunk in scan.graph.chunks(scan.range) {
                let endpoints = chunk.endpoints(if column == SRC { Side::Src } else { Side::Dst });
                endpoints.iter().for_each(|node| counts[node.index()] += 1);
            }
            Ok(counts)
        };
        Some(counted(&*self, column, count, move |nodes| {
            graph.names(cast_slice(nodes))
        }))
    }
}
