//! Core numbers, by peeling one level after another, in linear time.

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
        let cores = Int64Array::from(core_numbers(&neighbors, window)?);
        one_batch(window.node_rows(&edges.nodes, [("core", Arc::new(cores))])?)
    }

    fn memory(&self) -> (usize, usize) {
        (20, 64)
    }
}

/// A node is passed over once for each level up to its own, which is at most its degree.
fn core_numbers(neighbors: &Lists<u32>, window: &Window) -> Result<Vec<i64>> {
    let mut remaining = Vec::from_iter(0..neighbors.nodes() as u32);
    let mut degrees = Vec::from_iter(remaining.iter().map(|it| neighbors[*it].len() as u32));
    let (mut cores, mut queue) = (vec![0; degrees.len()], vec![0; degrees.len() + 1]);
    let (mut core, mut head, mut tail) = (0, 0, 0);
    while !remaining.is_empty() {
        core += 1;
        // A node joins the queue when its degree is `core`. That happens once, as degrees only fall.
        remaining.retain(|node| {
            queue[tail] = *node;
            tail += usize::from(degrees[*node as usize] == core);
            degrees[*node as usize] > core
        });
        while head < tail {
            window.monitor.check()?;
            cores[queue[head] as usize] = core.into();
            for neighbor in &neighbors[queue[head]] {
                let degree = &mut degrees[*neighbor as usize];
                *degree -= 1;
                queue[tail] = *neighbor;
                tail += usize::from(*degree == core);
            }
            head += 1;
        }
    }
    Ok(cores)
}
