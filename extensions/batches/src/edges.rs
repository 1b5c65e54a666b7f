//! Edges of the graph as arrays.

use tidegraph_storage::{Edge, Snapshot};

use crate::{Features, Result};

/// Edges, as columns.
#[derive(Debug, Clone, PartialEq)]
pub struct Edges {
    /// The senders' node numbers.
    pub src: Vec<i64>,
    /// The receivers' node numbers.
    pub dst: Vec<i64>,
    /// The times, in microseconds since 1970.
    pub ts: Vec<i64>,
    /// Each edge's row in the graph's input, from 0.
    pub row: Vec<i64>,
    /// `[edges, feature width]`
    pub features: Vec<f32>,
}

impl Edges {
    /// The columns of `edges`, which come from `graph`.
    pub fn new(graph: &Snapshot, edges: &[Edge], features: &Features) -> Result<Self> {
        let column = |cell: &dyn Fn(&Edge) -> i64| edges.iter().map(cell).collect();
        let ids = Vec::from_iter(edges.iter().map(|edge| edge.id).enumerate());
        Ok(Self {
            src: column(&|edge| edge.src.0.into()),
            dst: column(&|edge| edge.dst.0.into()),
            ts: column(&|edge| edge.ts.0),
            row: column(&|edge| graph.row_id(edge.id) as i64),
            features: features.table(graph, edges.len(), &ids)?,
        })
    }
}
