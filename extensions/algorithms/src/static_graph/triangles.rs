//! Each node's triangles and local clustering coefficient.

use std::sync::Arc;

use arrow::array::{Float64Array, Int64Array};
use serde::Deserialize;

use crate::algorithm::{Algorithm, Batches, one_batch};
use crate::error::Result;
use crate::graph::{Adjacency, EdgeList, Weight, Window, for_each_triangle, is_forward};

#[derive(Deserialize)]
pub struct Triangles {}

impl Algorithm for Triangles {
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let mut edges = EdgeList::new(window, &Weight::NONE)?;
        let count = edges.nodes.len();
        // Counting parallel edges too orders the nodes well enough, and needs no adjacency lists.
        let mut degrees = vec![0_u32; count];
        (edges.ends.as_flattened().iter()).for_each(|node| degrees[*node as usize] += 1);
        for ends in &mut edges.ends {
            let is_forward = is_forward(ends[0], ends[1], |node| degrees[node as usize] as usize);
            *ends = [
                ends[usize::from(!is_forward)],
                ends[usize::from(is_forward)],
            ];
        }
        let arcs = edges.ends.iter().map(|[a, b]| (*a, *b, 0));
        let forward = Adjacency::of_arcs(count, arcs, None).neighbors;
        (0..)
            .zip(&mut degrees)
            .for_each(|(node, degree)| *degree = forward[node].len() as u32);
        forward
            .items
            .iter()
            .for_each(|node| degrees[*node as usize] += 1);

        let add = |counts: &mut Vec<i64>, u: u32, [v, w, _]: [&u32; 3]| {
            [u, *v, *w]
                .iter()
                .for_each(|node| counts[*node as usize] += 1);
        };
        let parts = for_each_triangle(&forward, |it| *it, &window.monitor, || vec![0; count], add)?;
        let triangles =
            Vec::from_iter((0..count).map(|node| parts.iter().map(|it| it[node]).sum::<i64>()));
        let clustering = triangles.iter().zip(degrees).map(|(triangles, degree)| {
            let pairs = f64::from(degree) * (f64::from(degree) - 1.0) / 2.0;
            *triangles as f64 / pairs.max(1.0)
        });
        let clustering = Arc::new(Float64Array::from_iter_values(clustering));
        let triangles = Arc::new(Int64Array::from(triangles));
        one_batch(window.node_rows(
            &edges.nodes,
            [("triangles", triangles), ("clustering", clustering)],
        )?)
    }

    fn memory(&self) -> (usize, usize) {
        (12, 56 + 12 * rayon::current_num_threads())
    }
}
