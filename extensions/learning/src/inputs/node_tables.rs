//! The tables of nodes that a model reads, and the ids of nodes that only those tables have.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray, UInt32Array};
use arrow::compute::cast;
use serde::{Deserialize, Serialize};
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_storage::{NodeId, Side, Snapshot};

use super::column::Column;
use super::node_table::{NodeTable, TableRows};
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

/// The table of each side. Both may be the same. Only their names are stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NodeTables {
    pub(crate) names: NodeTableNames,
    #[serde(skip)]
    tables: [Option<Arc<NodeTable>>; 2],
}

/// The node that stands for an entry of the table of `side`, where the graph lacks its id. Such nodes
/// count down from [`NodeId::unseen`], and alternate between the sides as those two do.
fn absent_node(side: Side, entry: u32) -> NodeId {
    NodeId(NodeId::unseen(side).0 - 2 * (entry + 1))
}

/// The side of a node of a bipartite graph, also of one that is unseen or only in a table.
pub fn side_of(graph: &Snapshot, node: NodeId) -> Side {
    match node.0 < graph.node_bound() {
        true => graph.side(node),
        false => [Side::Src, Side::Dst][(NodeId::UNSEEN.0 - node.0) as usize % 2],
    }
}

impl NodeTables {
    /// `rows_of` reads a table or a view.
    pub fn read(
        names: NodeTableNames,
        graph: &Snapshot,
        rows_of: impl Fn(&str) -> Result<TableRows>,
    ) -> Result<Self> {
        let has_sides = names.src_nodes.is_some() || names.dst_nodes.is_some();
        if names.nodes.is_some() && (has_sides || graph.schema().bipartite) {
            let reason = match has_sides {
                true => "give either nodes, or src_nodes and dst_nodes",
                false => "the graph is bipartite, so name the side: src_nodes or dst_nodes",
            };
            return Err(Error::option("nodes", reason));
        }
        let read = |side| {
            let table = |name| Result::Ok(Arc::new(NodeTable::new(name, rows_of(name)?)?));
            names.of(side).map(table).transpose()
        };
        let senders = read(Side::Src)?;
        let tables = match has_sides {
            true => [senders, read(Side::Dst)?],
            false => [senders.clone(), senders],
        };
        Ok(Self { names, tables })
    }

    fn of(&self, side: Side) -> Option<&NodeTable> {
        self.tables[side as usize].as_deref()
    }

    /// The table of a side, for a model that cannot do without it.
    pub(crate) fn required(&self, side: Side) -> Result<&NodeTable> {
        self.of(side).ok_or_else(|| {
            Error::Invalid(format!(
                "the model reads a table of nodes; name it with nodes, or with {}_nodes",
                side.name()
            ))
        })
    }

    /// Refuses a table whose `ts` seems to count minutes, days or years. Read as seconds, all of its
    /// rows would hold from the start, and tell the future.
    pub(crate) fn check_time_units(&self, graph: &Snapshot) -> Result<()> {
        // Minutes, the nearest such unit, are 60 times too small.
        let too_early = |last: &Timestamp| last.0 < graph.now().0 / 50;
        for table in self.tables.iter().flatten() {
            if let Some(last) = table.last_numeric_time().filter(too_early) {
                return Err(Error::Invalid(format!(
                    "ts of {} is a number, and as seconds it ends at {last}, long before the edges \
                     do; make it a TIMESTAMP with a view",
                    table.name
                )));
            }
        }
        Ok(())
    }

    /// Gives a notice of a table that fits no node and, for a model that looks ahead, of one that
    /// may tell the future.
    pub(crate) fn report(&self, graph: &Snapshot, looks_ahead: bool, monitor: &Monitor) {
        let sides = &[Side::Src, Side::Dst][..2 - usize::from(self.names.nodes.is_some())];
        for (side, table) in sides.iter().filter_map(|it| Some((*it, self.of(*it)?))) {
            let name = &table.name;
            if (0..table.entries()).all(|entry| graph.node(side, table.id(entry)).is_none()) {
                monitor.notice(format!(
                    "no id in the first column of {name} is a node of the graph"
                ));
            }
            if looks_ahead && !table.is_timed() {
                monitor.notice(format!(
                    "{name} has no column ts, so its rows count as always known; a value that was \
                     recorded after a cut-off would flatter the forecast"
                ));
            }
        }
    }

    /// The node with this id, which may have attributes even if it has no edge.
    pub fn node(&self, graph: &Snapshot, side: Side, id: &str) -> NodeId {
        let absent = |side| Some(absent_node(side, self.of(side)?.entry(id)?));
        let absent = || match graph.schema().bipartite {
            true => absent(side),
            false => absent(Side::Src).or_else(|| absent(Side::Dst)),
        };
        (graph.node(side, id).or_else(absent)).unwrap_or(NodeId::unseen(side))
    }

    /// The id of a node of the graph or of a table. An unseen node has none.
    pub(crate) fn id<'a>(&'a self, graph: &'a Snapshot, node: NodeId) -> Option<&'a str> {
        if node.0 < graph.node_bound() {
            return Some(graph.name(node));
        }
        let table = self.of(side_of(graph, node))?;
        let entry = ((NodeId::UNSEEN.0 - node.0) / 2).checked_sub(1)?;
        (entry < table.entries()).then(|| table.id(entry))
    }

    /// The ids of such nodes, in the graph's id type.
    pub(crate) fn ids(&self, graph: &Snapshot, nodes: &[NodeId]) -> Result<ArrayRef> {
        if nodes.iter().all(|node| node.0 < graph.node_bound()) {
            return Ok(graph.names(nodes));
        }
        let ids = StringViewArray::from_iter(nodes.iter().map(|node| self.id(graph, *node)));
        Ok(cast(&ids, &graph.schema().id_data_type())?)
    }

    /// The nodes that have a row in the table of `side` at `ts`, in the order of their first rows.
    pub(crate) fn nodes_at(
        &self,
        graph: &Snapshot,
        side: Side,
        ts: Timestamp,
    ) -> Result<Vec<NodeId>> {
        let table = self.required(side)?;
        let known = (0..table.entries()).filter(|entry| table.row(*entry, ts).is_some());
        Ok(Vec::from_iter(
            known.map(|entry| self.node(graph, side, table.id(entry))),
        ))
    }

    /// The node's last row strictly before `ts`, in the table of `side`.
    pub(crate) fn row(
        &self,
        graph: &Snapshot,
        side: Side,
        node: NodeId,
        ts: Timestamp,
    ) -> Option<u32> {
        // In a bipartite graph, user 1 is not item 1.
        let is_of_side = !graph.schema().bipartite || side_of(graph, node) == side;
        let table = self.of(side).filter(|_| is_of_side)?;
        table.row(table.entry(self.id(graph, node)?)?, ts)
    }

    /// The attribute that `features` names as `table.column`, for each side that has this table. Its
    /// categories are those of the rows before `end`.
    pub(crate) fn fit_column(&self, name: &str, end: Timestamp) -> Result<Vec<(Side, Column)>> {
        let (prefix, column) = name.split_once('.').unwrap_or_default();
        let mut fitted = Vec::new();
        for side in [Side::Src, Side::Dst] {
            let is_named = |table: &&NodeTable| prefix.eq_ignore_ascii_case(&table.name);
            if let Some(table) = self.of(side).filter(is_named) {
                let values = table.values(column, &table.rows_before(end))?;
                fitted.push((side, Column::fit_feature(name, &values)?));
            }
        }
        if fitted.is_empty() {
            let reason = "is no property, and no column of a table named in nodes";
            return Err(Error::option("features", format!("{name} {reason}")));
        }
        Ok(fitted)
    }

    /// The numbers of such an attribute at `rows` of its table. A missing row gives NaN.
    pub(crate) fn encode(
        &self,
        (side, column): &(Side, Column),
        rows: &UInt32Array,
    ) -> Result<Vec<f32>> {
        let (_, name) = column.name.split_once('.').unwrap_or_default();
        column.encode(&self.required(*side)?.values(name, rows)?)
    }
}

impl std::fmt::Debug for NodeTables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.names.fmt(f)
    }
}

/// Whether an entry of `features` names an attribute, and not a column of the graph.
pub fn is_attribute(graph: &Snapshot, name: &str) -> bool {
    name.contains('.') && graph.schema().property(name).is_none()
}
