//! The edges with their times permuted, which is the null model for motifs.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::Deserialize;
use tidegraph_storage::Edge;

use crate::algorithm::{Algorithm, Batches};
use crate::error::Result;
use crate::graph::Window;

const BATCH_EDGES: usize = 8192;

#[derive(Deserialize)]
pub struct Shuffled {
    #[serde(default)]
    seed: u64,
}

impl Algorithm for Shuffled {
    /// Loops keep their times, so the other edges have the same times between them as before.
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let mut edges = Vec::from_iter(window.graph.edges(window.range));
        for tied in edges.chunk_by_mut(|a, b| a.ts == b.ts) {
            window.monitor.check()?;
            tied.sort_by_cached_key(|edge| [edge.src, edge.dst].map(|it| window.sort_key(it)));
        }
        let mut moved = Vec::from_iter(edges.iter().copied().filter(|it| it.src != it.dst));
        let seed = self.seed ^ moved.first().map_or(0, |first| first.ts.0 as u64);
        moved.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        for (edge, other) in edges.iter_mut().filter(|it| it.src != it.dst).zip(moved) {
            *edge = Edge {
                ts: edge.ts,
                ..other
            };
        }
        let (window, starts) = (window.clone(), (0..edges.len().max(1)).step_by(BATCH_EDGES));
        let rows = move |start: usize| {
            window.edge_rows(edges[start..edges.len().min(start + BATCH_EDGES)].to_vec())
        };
        Ok(Box::new(starts.map(rows)))
    }

    fn memory(&self) -> (usize, usize) {
        (2 * size_of::<Edge>(), 0)
    }

    fn gives_edges(&self) -> bool {
        true
    }
}
