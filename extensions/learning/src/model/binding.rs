//! What a model takes from the database around its graph: a compiled target, and tables of nodes.

use std::sync::Arc;

use arrow::array::ArrayRef;
use tidegraph_storage::{NodeId, Side, Snapshot};

use super::trained::Model;
use crate::error::{Error, Result};
use crate::inputs::{NodeTableNames, NodeTables};
use crate::label::Catalog;

impl Model {
    pub(crate) fn tables(&self) -> Option<&NodeTables> {
        let context = &self.metadata.context;
        let of_label = context.label.as_ref().map(|label| &label.task.tables);
        of_label.or(context.attributes.as_ref().map(|it| &it.tables))
    }

    /// The names of the tables of nodes that it reads.
    pub fn table_names(&self) -> NodeTableNames {
        (self.tables().map(|tables| tables.names.clone())).unwrap_or_default()
    }

    /// Whether it must be [bound](Self::bind) to a database before it is used.
    pub fn needs_binding(&self) -> bool {
        let has_expression = self.label_config().is_ok_and(|it| it.task.alias.is_some());
        has_expression || self.tables().is_some_and(|it| !it.names.is_empty())
    }

    /// The same model with its target compiled for `graph`, and its tables of nodes read. `names`,
    /// unless it is empty, replaces those that it was trained with.
    ///
    /// The result holds while those tables and the graph's columns stay the same, whatever its edges.
    pub fn bind(
        &self,
        graph: &Snapshot,
        catalog: &dyn Catalog,
        names: NodeTableNames,
    ) -> Result<Self> {
        let (mut metadata, own) = (self.metadata.clone(), self.table_names());
        let names = match (names.is_empty(), own.is_empty()) {
            (true, _) => own,
            (false, true) => {
                return Err(Error::option("nodes", "the model reads no table of nodes"));
            }
            (false, false) => {
                names.record(&mut metadata.training);
                names
            }
        };
        let tables = NodeTables::read(names, graph, |name| catalog.table(name))?;
        if let Some(label) = metadata.context.label.as_mut().map(Arc::make_mut) {
            label.task.tables = tables;
            label.task.compile(catalog);
        } else if let Some(attributes) = &mut metadata.context.attributes {
            Arc::make_mut(attributes).tables = tables;
        }
        Self::assemble(metadata, self.kind, |_| Ok(self.weights.clone()))
    }

    /// The node with this id. One that has no edge may still have attributes.
    pub fn node(&self, graph: &Snapshot, side: Side, id: &str) -> NodeId {
        match self.tables() {
            Some(tables) => tables.node(graph, side, id),
            None => graph.node(side, id).unwrap_or(NodeId::unseen(side)),
        }
    }

    /// The ends of a link between these ids. Equal ids give a loop, also where they are unseen.
    pub fn endpoints(&self, graph: &Snapshot, sender: &str, receiver: &str) -> (NodeId, NodeId) {
        let src = self.node(graph, Side::Src, sender);
        match sender == receiver && !graph.schema().bipartite {
            true => (src, src),
            false => (src, self.node(graph, Side::Dst, receiver)),
        }
    }

    /// The ids of nodes of the graph or of the model's tables.
    pub fn names(&self, graph: &Snapshot, nodes: &[NodeId]) -> Result<ArrayRef> {
        (self.tables()).map_or_else(|| Ok(graph.names(nodes)), |it| it.ids(graph, nodes))
    }
}
