//! Core numbers, by Batagelj and Zaversnik's peeling in linear time.

use std::sync::Arc;

use arrow::array::Int64Array;
use serde::Deserialize;

use crate::algorithm::{Algorithm, Batches, one_batch};
use crate::error::Result;
use crate::graph::{Adjacency, EdgeList, Lists, Orientation, Weight, Window};

#[derive(Deserialize)]
pub struct Cores {}

impl Algorithm for Cores {
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let edges = EdgeList::new(window, &Weight::NONE)?;
        let neighbors = Adjacency::new(&edges, Orientation::Undirected).neighbors;
        let nodes = 0..neighbors.nodes() as u32;
        let mut degrees = Vec::from_iter(nodes.clone().map(|node| neighbors[node].len() as u32));
        // The nodes in order of their remaining degree, and where those of each degree start.
        let by_degree = Lists::new(degrees.len(), degrees.iter().copied().zip(nodes));
        let Lists {
            offsets: mut starts,
            items: mut order,
        } = by_degree;
        let mut positions = vec![0; order.len()];
        (0..)
            .zip(&order)
            .for_each(|(position, node)| positions[*node as usize] = position);
        for next in 0..order.len() {
            window.monitor.check()?;
            let core = degrees[order[next] as usize];
            for neighbor in neighbors[order[next]].iter().map(|it| *it as usize) {
                if degrees[neighbor] > core {
                    // It becomes the first node of its degree, and then the last of the degree below.
                    let start = &mut starts[degrees[neighbor] as usize];
                    let first = order[*start as usize] as usize;
                    order.swap(*start as usize, positions[neighbor]);
                    positions.swap(first, neighbor);
                    *start += 1;
                    degrees[neighbor] -= 1;
                }
            }
        }
        let cores = Int64Array::from_iter_values(degrees.into_iter().map(i64::from));
        one_batch(window.node_rows(&edges.nodes, [("core", Arc::new(cores))])?)
    }

    fn memory(&self) -> (usize, usize) {
        (16, 64)
    }
}
