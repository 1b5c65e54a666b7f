//! The `PREDICT` clause, and what the query engine does for it: it evaluates SQL and reads tables.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, TimestampMicrosecondArray};
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};
use tidegraph_storage::{Edge, Side, Snapshot};

use crate::error::{Error, Result};
use crate::inputs::TableRows;

/// What follows `FOR EACH`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Each {
    /// A node, with the edges that it sends.
    Src,
    /// A node, with the edges that it receives.
    Dst,
    /// A node, with both.
    Node,
    /// An edge.
    #[default]
    Edge,
}

impl Each {
    /// The side of a sample's node.
    pub fn side(self) -> Side {
        match self {
            Self::Dst => Side::Dst,
            _ => Side::Src,
        }
    }
}

/// `PREDICT expression FOR EACH ...`
#[derive(Debug, Clone)]
pub struct PredictClause {
    /// The target, in SQL.
    pub expression: String,
    /// What a sample is.
    pub each: Each,
    /// The name by which the expression knows the graph.
    pub graph: String,
}

/// A compiled SQL expression over the rows of one graph or table.
pub trait Expression: Send + Sync {
    /// The columns that it reads.
    fn columns(&self) -> &[String];

    /// The type of its values.
    fn data_type(&self) -> DataType;

    /// Whether it gives a value for a group of rows, and not for each row.
    fn is_aggregate(&self) -> bool;

    /// Its value for each of `rows` rows or, for an aggregate, for each of `groups`. `columns` are
    /// those that [`columns`](Self::columns) names.
    fn evaluate(
        &self,
        columns: Vec<ArrayRef>,
        rows: usize,
        groups: &[Range<usize>],
    ) -> Result<ArrayRef>;

    /// What its aggregates take from each row, such as `amount` for `sum(amount) > 0`.
    fn terms(&self) -> &[Term];
}

/// The input of an aggregate, with a name for people.
pub type Term = (String, Arc<dyn Expression>);

/// The database around a graph.
pub trait Catalog {
    /// Compiles `expression` over `table` or else over the graph, which it knows as `alias`.
    fn compile(
        &self,
        expression: &str,
        table: Option<&str>,
        alias: &str,
    ) -> Result<Arc<dyn Expression>>;

    /// Reads a table or a view.
    fn table(&self, name: &str) -> Result<TableRows>;

    /// Reads a stored model.
    fn model(&self, name: &str) -> Result<ModelRecord> {
        Err(Error::Invalid(format!("there is no model named {name}")))
    }
}

/// A model as a database holds it.
pub struct ModelRecord {
    /// Its description, as JSON.
    pub description: String,
    /// Its weights, as safetensors.
    pub weights: Vec<u8>,
    /// The names that its tables of nodes have now.
    pub tables: Vec<String>,
}

/// The catalog of a graph that stands alone.
pub struct NoCatalog;

impl Catalog for NoCatalog {
    fn compile(&self, _: &str, _: Option<&str>, _: &str) -> Result<Arc<dyn Expression>> {
        Err(Error::Invalid("PREDICT needs a database".into()))
    }

    fn table(&self, name: &str) -> Result<TableRows> {
        Err(Error::Invalid(format!("there is no table named {name}")))
    }
}

/// The values of one of the graph's columns at `edges`.
pub fn edge_column(graph: &Snapshot, name: &str, edges: &[Edge]) -> Result<ArrayRef> {
    let each = edges.iter();
    Ok(match (name, graph.schema().property(name)) {
        (_, Some(property)) => graph.property(property, each.map(|edge| edge.id))?,
        ("src", _) => graph.names(&Vec::from_iter(each.map(|edge| edge.src))),
        ("dst", _) => graph.names(&Vec::from_iter(each.map(|edge| edge.dst))),
        ("ts", _) => Arc::new(TimestampMicrosecondArray::from_iter_values(
            each.map(|edge| edge.ts.0),
        )),
        _ => return Err(Error::Invalid(format!("the graph has no property {name}"))),
    })
}

/// The value of `expression` for each of `edges`, or for each of `groups` of them.
pub fn evaluate_on_edges(
    expression: &dyn Expression,
    graph: &Snapshot,
    edges: &[Edge],
    groups: &[Range<usize>],
) -> Result<ArrayRef> {
    let columns = expression.columns().iter();
    let columns = columns.map(|name| edge_column(graph, name, edges));
    expression.evaluate(columns.collect::<Result<_>>()?, edges.len(), groups)
}
