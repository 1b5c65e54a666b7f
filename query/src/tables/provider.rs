//! A source, a graph or a stored table, as a table that DataFusion can plan with.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, SchemaBuilder, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::{DefaultTableSource, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableScan, TableSource,
    TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use tidegraph_core::Monitor;
use tidegraph_storage::{Side, Snapshot, TableSnapshot};

use super::filters::{EndpointFilter, PushedFilter, pushed_filter};
use super::graph::GraphScan;
use super::source_exec::SourceExec;
use super::table::{KeyFilter, StoredTableScan};
use super::{Source, grouped};
use crate::parse::ROW_ID;

#[derive(Clone)]
pub struct SourceTable {
    contents: Contents,
    pub monitor: Monitor,
    /// Whether the plan depends on the order of its rows, which are then read as one partition.
    pub is_order_needed: bool,
    /// For a graph, the filters that the optimizer has derived from joins.
    join_filters: Vec<PushedFilter>,
    /// For a graph, the side by whose nodes its edges are grouped, if they are not in time order.
    grouping: Option<Side>,
}

#[derive(Clone)]
enum Contents {
    /// Its filters choose the index to read.
    Graph(Snapshot, SchemaRef),
    /// Its filters may let the index of its first column find the rows.
    Table(TableSnapshot, SchemaRef),
    Source(Arc<dyn Source>),
}

/// Maps internal ids to external ids. Columns with equal dictionaries can be joined undecoded.
#[derive(Clone)]
pub struct NodeDictionary {
    pub graph: Snapshot,
    /// In a bipartite graph, one external id has a different internal id on each side.
    side: Option<Side>,
}

impl Eq for NodeDictionary {}

impl PartialEq for NodeDictionary {
    fn eq(&self, other: &Self) -> bool {
        self.graph.version() == other.graph.version() && self.side == other.side
    }
}

/// `schema` with a last column of row ids.
pub fn with_row_id_column(schema: &SchemaRef) -> SchemaRef {
    let mut schema = SchemaBuilder::from(schema.as_ref());
    schema.push(Field::new(ROW_ID, DataType::UInt64, false));
    Arc::new(schema.finish())
}

impl SourceTable {
    fn with_contents(contents: Contents, monitor: &Monitor) -> Self {
        Self {
            contents,
            monitor: monitor.clone(),
            is_order_needed: false,
            join_filters: Vec::new(),
            grouping: None,
        }
    }

    pub fn graph(snapshot: Snapshot, monitor: &Monitor) -> Self {
        let schema = snapshot.schema().arrow_schema();
        Self::with_contents(Contents::Graph(snapshot, schema), monitor)
    }

    pub fn stored(snapshot: TableSnapshot, monitor: &Monitor) -> Self {
        let schema = snapshot.schema().arrow_schema();
        Self::with_contents(Contents::Table(snapshot, schema), monitor)
    }

    /// This graph or stored table with a last column of row ids.
    pub fn with_row_ids(mut self) -> Self {
        if let Contents::Graph(_, schema) | Contents::Table(_, schema) = &mut self.contents {
            *schema = with_row_id_column(schema);
        }
        self
    }

    pub fn new(source: Arc<dyn Source>, monitor: &Monitor) -> Self {
        Self::with_contents(Contents::Source(source), monitor)
    }

    pub fn is_graph(&self) -> bool {
        matches!(self.contents, Contents::Graph(..))
    }

    /// The files, if these are the rows of files.
    pub fn as_file(&self) -> Option<&tidegraph_io::FileTable> {
        match &self.contents {
            Contents::Source(source) => source.as_file(),
            Contents::Graph(..) | Contents::Table(..) => None,
        }
    }

    /// The side whose nodes a column holds, if the table is the edges of a bipartite graph.
    pub fn side(&self, column: usize) -> Option<Side> {
        let columns = match &self.contents {
            Contents::Graph(graph, _) => graph.schema().bipartite.then_some([0, 1])?,
            Contents::Source(source) => source.bipartite_columns()?,
            Contents::Table(..) => return None,
        };
        Some([Side::Src, Side::Dst][columns.iter().position(|it| *it == column)?])
    }

    fn snapshot(&self) -> Option<&Snapshot> {
        match &self.contents {
            Contents::Graph(graph, _) => Some(graph),
            _ => None,
        }
    }

    /// The side that `column` holds, if this is a graph.
    pub fn endpoint(&self, column: usize) -> Option<Side> {
        self.snapshot()
            .and([Side::Src, Side::Dst].get(column).copied())
    }

    /// This graph with only the edges whose `side` has one of `ids`.
    pub fn restricted<'a>(&self, side: Side, ids: impl Iterator<Item = &'a str>) -> Self {
        let filter = self
            .snapshot()
            .map(|graph| EndpointFilter::among(graph, side, ids));
        let mut table = self.clone();
        table.join_filters.extend(filter);
        table
    }

    /// This graph with its edges grouped, unless a node has more than `max_edges`.
    pub fn grouped(&self, side: Side, max_edges: usize) -> Option<Self> {
        grouped::degrees_fit(self.snapshot()?, side, max_edges as u64).then(|| Self {
            grouping: Some(side),
            ..self.clone()
        })
    }

    /// This graph with internal ids in `src` and `dst`, its first two columns.
    pub fn with_internal_ids(&self) -> Option<(Self, [NodeDictionary; 2])> {
        let Contents::Graph(graph, schema) = &self.contents else {
            return None;
        };
        let mut schema = SchemaBuilder::from(schema.as_ref());
        let dictionaries = [(0, Side::Src), (1, Side::Dst)].map(|(index, side)| {
            let field = schema.field_mut(index);
            *field = Arc::new(Field::clone(field).with_data_type(DataType::UInt32));
            let side = graph.schema().bipartite.then_some(side);
            let graph = graph.clone();
            NodeDictionary { graph, side }
        });
        let contents = Contents::Graph(graph.clone(), Arc::new(schema.finish()));
        Some((
            Self {
                contents,
                ..self.clone()
            },
            dictionaries,
        ))
    }

    /// The table that `scan` reads, if it is one of ours.
    pub fn of(scan: &TableScan) -> Option<&Self> {
        let source: &DefaultTableSource = scan.source.downcast_ref()?;
        source.table_provider.downcast_ref()
    }

    pub fn into_table_source(self) -> Arc<dyn TableSource> {
        provider_as_source(Arc::new(self))
    }

    /// A plan that reads the table, with `name` as its columns' qualifier.
    pub fn into_plan(self, name: &str) -> Result<LogicalPlan> {
        let name = datafusion::common::TableReference::bare(name);
        LogicalPlanBuilder::scan(name, self.into_table_source(), None)?.build()
    }

    /// The rows that pass `filters`, which are ones that this table has accepted. A stored table may
    /// give other rows too.
    pub fn source(&self, filters: &[Expr]) -> Arc<dyn Source> {
        match &self.contents {
            Contents::Source(source) => source.clone(),
            Contents::Table(table, schema) => {
                let filters = filters.iter().filter_map(|it| KeyFilter::of(it, table));
                Arc::new(StoredTableScan::new(
                    table.clone(),
                    schema.clone(),
                    filters.collect(),
                ))
            }
            Contents::Graph(graph, schema) => {
                let pushed_filters = filters
                    .iter()
                    .filter_map(|filter| pushed_filter(filter, graph));
                Arc::new(GraphScan::new(
                    graph.clone(),
                    schema.clone(),
                    pushed_filters.chain(self.join_filters.iter().cloned()),
                    self.grouping,
                ))
            }
        }
    }
}

#[async_trait]
impl TableProvider for SourceTable {
    fn schema(&self) -> SchemaRef {
        match &self.contents {
            Contents::Graph(_, schema) | Contents::Table(_, schema) => schema.clone(),
            Contents::Source(source) => source.schema(),
        }
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match &self.contents {
            Contents::Graph(graph, _) if pushed_filter(filter, graph).is_some() => {
                TableProviderFilterPushDown::Exact
            }
            Contents::Table(table, _) if KeyFilter::of(filter, table).is_some() => {
                TableProviderFilterPushDown::Inexact
            }
            _ => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let source = self.source(filters);
        let all = || (0..source.schema().fields().len()).collect();
        let columns = projection.map_or_else(all, <[usize]>::to_vec);
        let partitions = match source.splits() && !self.is_order_needed {
            true => state.config().target_partitions(),
            false => 1,
        };
        let mut leaf = SourceExec::new(source, columns, partitions, self.monitor.clone())?;
        leaf.is_order_needed = self.is_order_needed;
        Ok(Arc::new(leaf))
    }
}

impl std::fmt::Debug for SourceTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.source(&[]).describe())
    }
}
