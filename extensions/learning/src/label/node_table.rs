//! Node attributes: the rows of a table, looked up by node and time.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray, UInt32Array};
use arrow::compute::{cast, take};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tidegraph_core::{Monitor, Timestamp, suggestion};
use tidegraph_storage::{NodeId, Side, Snapshot};

use super::expression::{Catalog, TableRows, column_named};
use crate::error::{Error, Result};

/// The options that name tables of nodes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeTableNames {
    /// The attributes of all nodes.
    pub nodes: Option<String>,
    /// The attributes of senders.
    pub src_nodes: Option<String>,
    /// The attributes of receivers.
    pub dst_nodes: Option<String>,
}

impl NodeTableNames {
    /// Whether no table is named.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The names that are given, in a fixed order.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.nodes, &mut self.src_nodes, &mut self.dst_nodes]
            .into_iter()
            .flatten()
    }

    /// Puts the names among a model's recorded options.
    pub(crate) fn record(&self, options: &mut serde_json::Map<String, serde_json::Value>) {
        options.extend(
            serde_json::json!(self)
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
    }

    pub(crate) fn of(&self, side: Side) -> Option<&str> {
        let own = [&self.src_nodes, &self.dst_nodes][side as usize];
        own.as_deref().or(self.nodes.as_deref())
    }
}

/// A table whose ids have been looked up in one snapshot.
pub struct NodeTable {
    pub name: String,
    pub rows: RecordBatch,
    is_timed: bool,
    /// Its nodes, in the order of their first rows.
    pub nodes: Vec<NodeId>,
    /// The node, the time and the number of each row, sorted.
    sorted: Vec<(NodeId, Timestamp, u32)>,
    /// The place of each node's rows in `sorted`.
    by_node: HashMap<NodeId, Range<usize>>,
    /// The ids that have no edge. They are numbered from `first_absent`, which no node reaches.
    absent: HashMap<String, NodeId>,
    absent_names: Vec<String>,
    first_absent: u32,
}

impl NodeTable {
    fn new(
        name: &str,
        TableRows { ids, times, rows }: TableRows,
        (graph, side): (&Snapshot, Side),
        first_absent: u32,
    ) -> Result<Self> {
        let (mut absent, mut absent_names) = (HashMap::default(), Vec::new());
        let mut sorted = Vec::with_capacity(rows.num_rows());
        let mut times_of_rows = times.iter().flatten();
        for (id, row) in ids.iter().zip(0..) {
            let ts = times_of_rows.next().unwrap_or(Some(Timestamp::MIN.0));
            let (Some(id), Some(ts)) = (id, ts) else {
                return Err(Error::Invalid(format!(
                    "row {} of {name} has no id or no ts; leave such rows out with a view",
                    row + 1
                )));
            };
            let node = graph.node(side, id).unwrap_or_else(|| {
                *absent.entry(id.to_owned()).or_insert_with(|| {
                    absent_names.push(id.to_owned());
                    NodeId(first_absent + absent_names.len() as u32 - 1)
                })
            });
            sorted.push((node, Timestamp(ts), row));
        }
        let mut nodes = Vec::from_iter(sorted.iter().map(|(node, _, row)| (*node, *row)));
        sorted.sort_unstable();
        let (mut by_node, mut end) = (HashMap::default(), 0);
        for own in sorted.chunk_by(|left, right| left.0 == right.0) {
            if own.len() > 1 && times.is_none() {
                return Err(Error::Invalid(format!(
                    "{name} has {} rows for the id {}; its first column must be the node's id, and \
                     only a table with a column ts may repeat one",
                    own.len(),
                    ids.value(own[0].2 as usize)
                )));
            }
            by_node.insert(own[0].0, end..end + own.len());
            end += own.len();
        }
        nodes.retain(|(node, row)| sorted[by_node[node].start].2 == *row);
        Ok(Self {
            name: name.to_owned(),
            is_timed: times.is_some(),
            nodes: nodes.into_iter().map(|(node, _)| node).collect(),
            rows,
            sorted,
            by_node,
            absent,
            absent_names,
            first_absent,
        })
    }

    /// The node's last row strictly before `ts`.
    pub fn row(&self, node: NodeId, ts: Timestamp) -> Option<u32> {
        let own = &self.sorted[self.by_node.get(&node)?.clone()];
        let known = &own[..own.partition_point(|(_, since, _)| *since < ts)];
        known.last().map(|(.., row)| *row)
    }

    pub fn column(&self, name: &str) -> Result<&ArrayRef> {
        column_named(&self.rows, name).ok_or_else(|| {
            let names = self.rows.schema_ref().fields().iter().map(|it| it.name());
            let hint = suggestion(name, names);
            Error::Invalid(format!("{} has no column {name}{hint}", self.name))
        })
    }

    /// The values of a column at `rows`. A missing row gives NULL.
    pub fn values(&self, name: &str, rows: &UInt32Array) -> Result<ArrayRef> {
        Ok(take(self.column(name)?, rows, None)?)
    }
}

/// The table of each side. Both may be the same.
#[derive(Clone, Default)]
pub struct NodeTables([Option<Arc<NodeTable>>; 2]);

impl NodeTables {
    pub fn read(names: &NodeTableNames, graph: &Snapshot, catalog: &dyn Catalog) -> Result<Self> {
        let has_sides = names.src_nodes.is_some() || names.dst_nodes.is_some();
        if names.nodes.is_some() && (has_sides || graph.schema().bipartite) {
            let reason = match has_sides {
                true => "give either nodes, or src_nodes and dst_nodes",
                false => "the graph is bipartite, so name the side: src_nodes or dst_nodes",
            };
            return Err(Error::option("nodes", reason));
        }
        let mut first_absent = graph.node_bound();
        let mut read = |side| {
            let table = names.of(side).map(|name| {
                let table =
                    NodeTable::new(name, catalog.table(name)?, (graph, side), first_absent)?;
                first_absent += table.absent_names.len() as u32;
                Result::Ok(Arc::new(table))
            });
            table.transpose()
        };
        let senders = read(Side::Src)?;
        Ok(Self(match has_sides {
            true => [senders, read(Side::Dst)?],
            false => [senders.clone(), senders],
        }))
    }

    pub fn of(&self, side: Side) -> Option<&NodeTable> {
        self.0[side as usize].as_deref()
    }

    /// Gives a notice of a table that fits no node and, for a forecast, of one that may tell the future.
    pub fn report(&self, is_forecast: bool, monitor: &Monitor) {
        let mut tables = Vec::from_iter(self.0.iter().flatten());
        tables.dedup_by_key(|table| &table.name);
        for table in tables {
            let name = &table.name;
            if table.nodes.len() == table.absent_names.len() {
                monitor.notice(format!(
                    "no id in the first column of {name} is a node of the graph"
                ));
            }
            if is_forecast && !table.is_timed {
                monitor.notice(format!(
                    "{name} has no column ts, so its rows count as always known; a value that was \
                     recorded after a cut-off would flatter the forecast"
                ));
            }
        }
    }

    /// The same, for a model that cannot do without it.
    pub fn required(&self, side: Side) -> Result<&NodeTable> {
        self.of(side).ok_or_else(|| {
            Error::Invalid(format!(
                "the model reads a table of nodes; name it with nodes, or with {}_nodes",
                side.name()
            ))
        })
    }

    /// The node with this id, which may have attributes even if it has no edge.
    pub fn node(&self, graph: &Snapshot, side: Side, name: &str) -> NodeId {
        let absent = || self.of(side)?.absent.get(name).copied();
        (graph.node(side, name).or_else(absent)).unwrap_or(NodeId::unseen(side))
    }

    /// The id of a node of the graph or of a table.
    pub fn name<'a>(&'a self, graph: &'a Snapshot, node: NodeId) -> &'a str {
        let absent = self.0.iter().flatten().find_map(|table| {
            let index = node.0.checked_sub(table.first_absent)?;
            table.absent_names.get(index as usize)
        });
        absent.map_or_else(|| graph.name(node), String::as_str)
    }

    /// The ids of such nodes, in the graph's id type.
    pub fn names(&self, graph: &Snapshot, nodes: &[NodeId]) -> Result<ArrayRef> {
        if nodes.iter().all(|node| node.0 < graph.node_bound()) {
            return Ok(graph.names(nodes));
        }
        let names = StringViewArray::from_iter_values(nodes.iter().map(|it| self.name(graph, *it)));
        Ok(cast(&names, &graph.schema().id_data_type())?)
    }
}
