//! Communities of high modularity, with numbers that carry over from one window to the next.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::Int64Array;
use hashbrown::{HashMap, HashSet};
use serde::Deserialize;
use tidegraph_storage::NodeId;

use super::components::numbered_by_size;
use super::leiden::leiden;
use crate::algorithm::{Algorithm, Batches, one_batch};
use crate::error::{Result, bad_option};
use crate::graph::{Adjacency, EdgeList, Orientation, Weight, Window};

#[derive(Deserialize)]
pub struct Communities {
    resolution: Option<f64>,
    #[serde(default)]
    seed: u64,
    #[serde(default)]
    weight: Weight,
    /// The nodes of the previous window, and the community of each.
    #[serde(skip)]
    previous: (Vec<NodeId>, Vec<i64>),
    /// How many numbers have been given out.
    #[serde(skip)]
    numbered: i64,
}

impl Algorithm for Communities {
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let resolution = self.resolution.unwrap_or(1.0);
        if !(0.0..f64::INFINITY).contains(&resolution) {
            return Err(bad_option("resolution", "it must be a number from 0 up"));
        }
        let edges = EdgeList::new(window, &self.weight)?.sorted_by_id(window);
        let graph = Adjacency::new(&edges, Orientation::Undirected).sorted();
        let nodes = { edges }.nodes;
        let labels = leiden(&graph, resolution, self.seed, window)?;
        let numbers = self.carried_over(&nodes, &numbered_by_size(&labels, &nodes, window));
        let column = Arc::new(Int64Array::from(numbers.clone()));
        let rows = window.node_rows(&nodes, [("community", column)])?;
        self.previous = (nodes, numbers);
        one_batch(rows)
    }

    fn memory(&self) -> (usize, usize) {
        (if self.weight.is_given() { 88 } else { 48 }, 160)
    }

    fn weight_column(&self) -> Option<&str> {
        self.weight.column()
    }
}

impl Communities {
    /// Each node's number. Pairs of an old and a new community are matched in order of the nodes
    /// that they share, and a community without a match gets a number that was never used.
    fn carried_over(&mut self, nodes: &[NodeId], labels: &[u32]) -> Vec<i64> {
        let previous: HashMap<_, _> = self.previous.0.iter().zip(&self.previous.1).collect();
        let mut shared = HashMap::<_, usize>::new();
        for (node, label) in nodes.iter().zip(labels) {
            if let Some(number) = previous.get(node) {
                *shared.entry((*label, **number)).or_default() += 1;
            }
        }
        let mut shared = Vec::from_iter(shared);
        shared.sort_unstable_by_key(|(pair, count)| (Reverse(*count), *pair));
        let mut numbers = vec![None; labels.iter().max().map_or(0, |last| *last as usize + 1)];
        let mut taken = HashSet::new();
        for ((label, number), _) in shared {
            if numbers[label as usize].is_none() && taken.insert(number) {
                numbers[label as usize] = Some(number);
            }
        }
        let mut unused = || {
            self.numbered += 1;
            self.numbered - 1
        };
        let numbers = Vec::from_iter(numbers.into_iter().map(|it| it.unwrap_or_else(&mut unused)));
        labels
            .iter()
            .map(|label| numbers[*label as usize])
            .collect()
    }
}
