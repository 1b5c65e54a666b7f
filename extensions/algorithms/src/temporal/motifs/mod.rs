//! Counts the 36 motifs of three edges on two or three nodes (Paranjape, Benson and Leskovec, 2017).
//!
//! The times of a motif's edges strictly increase, and the last is at most `within` after the first.
//! Stars and two-node motifs are counted at each node, and triangles at each static triangle.
//! No motif is listed, so the time does not depend on how many there are.

mod counting;
mod names;
mod stars;
mod triangles;

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use serde::Deserialize;
use tidegraph_core::Span;

use crate::algorithm::{Algorithm, Batches, one_batch};
use crate::error::{Error, Result};
use crate::graph::{EdgeList, Lists, Window, rows};
use counting::{Counts, Event, NodeCounts};
use names::{MOTIFS, name};

const NODES_PER_BATCH: usize = 1024;

#[derive(Deserialize)]
pub struct Motifs {
    within: Option<Span>,
    /// Counts the motifs that each node is part of.
    #[serde(default)]
    per_node: bool,
}

impl Algorithm for Motifs {
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let within = self.within.unwrap_or(Span::HOUR).0;
        let edges = EdgeList::with_times(window)?;
        let events = (edges.ends.iter().zip(&edges.times)).flat_map(|([src, dst], time)| {
            [
                (*src, Event::new(*time, *dst, false)),
                (*dst, Event::new(*time, *src, true)),
            ]
        });
        let mut events = Lists::new(edges.nodes.len(), events);
        let nodes = { edges }.nodes;
        let per_node = NodeCounts::new(if self.per_node { nodes.len() } else { 0 });
        window.progress("motifs", 0, Some(2))?;
        let mut totals = stars::count(&mut events, within, &per_node, &window.monitor)?;
        window.progress("motifs", 1, Some(2))?;
        totals.add(
            &triangles::count(&events, within, &per_node, &window.monitor)?,
            1,
        );
        // No node's count is larger than these.
        let totals = narrowed(&totals)?;
        if !self.per_node {
            return one_batch(rows(columns(totals.into_iter().enumerate()))?);
        }
        let (window, starts) = (
            window.clone(),
            (0..nodes.len().max(1)).step_by(NODES_PER_BATCH),
        );
        Ok(Box::new(starts.map(move |start| {
            let cells = (start..nodes.len().min(start + NODES_PER_BATCH))
                .flat_map(|node| per_node.of(node).enumerate().map(move |cell| (node, cell)));
            let cells = cells.filter(|(_, (_, count))| *count > 0);
            let (ids, counts): (Vec<_>, Vec<_>) =
                cells.map(|(node, cell)| (nodes[node], cell)).unzip();
            window.node_rows(&ids, columns(counts.into_iter()))
        })))
    }

    fn memory(&self) -> (usize, usize) {
        match self.per_node {
            true => (160, 32 + 8 * MOTIFS),
            false => (64, 32),
        }
    }
}

fn narrowed(counts: &Counts) -> Result<Vec<i64>> {
    let too_many =
        |_| Error::Invalid("a motif's count does not fit 64 bits; make within shorter".into());
    counts
        .0
        .iter()
        .map(|count| i64::try_from(*count).map_err(too_many))
        .collect()
}

fn columns(counts: impl Iterator<Item = (usize, i64)>) -> [(&'static str, ArrayRef); 2] {
    let (names, counts): (Vec<_>, Vec<_>) =
        counts.map(|(motif, count)| (name(motif), count)).unzip();
    [
        ("motif", Arc::new(StringArray::from(names))),
        ("count", Arc::new(Int64Array::from(counts))),
    ]
}
