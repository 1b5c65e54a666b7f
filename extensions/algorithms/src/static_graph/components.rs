//! Weakly and strongly connected components.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::Int64Array;
use serde::Deserialize;
use tidegraph_storage::NodeId;

use crate::algorithm::{Algorithm, Batches, one_batch};
use crate::error::Result;
use crate::graph::{EdgeList, Lists, Weight, Window};

#[derive(Deserialize)]
pub struct Components {
    #[serde(default)]
    strong: bool,
}

impl Algorithm for Components {
    fn run(&mut self, window: &Window) -> Result<Batches> {
        let edges = EdgeList::new(window, &Weight::NONE)?;
        let labels = match self.strong {
            true => strong(&edges, window)?,
            false => weak(&edges, window)?,
        };
        let numbers = numbered_by_size(&labels, &edges.nodes, window);
        let numbers = Int64Array::from_iter_values(numbers.into_iter().map(i64::from));
        one_batch(window.node_rows(&edges.nodes, [("component", Arc::new(numbers))])?)
    }

    fn memory(&self) -> (usize, usize) {
        (if self.strong { 12 } else { 8 }, 64)
    }
}

/// Numbers the groups from 0, largest first, and those of one size by their least id.
/// Labels are below the number of nodes.
pub fn numbered_by_size(labels: &[u32], nodes: &[NodeId], window: &Window) -> Vec<u32> {
    let members = Lists::new(
        labels.len(),
        labels.iter().copied().zip(nodes.iter().copied()),
    );
    let size = |label: &u32| members.range(*label).len();
    let mut order = Vec::from_iter((0..labels.len() as u32).filter(|label| size(label) > 0));
    order.sort_unstable_by_key(|label| Reverse(size(label)));
    for tied in order.chunk_by_mut(|a, b| size(a) == size(b)) {
        tied.sort_by_cached_key(|label| {
            members[*label].iter().map(|it| window.sort_key(*it)).min()
        });
    }
    let mut numbers = vec![0; labels.len()];
    (0..)
        .zip(order)
        .for_each(|(number, label)| numbers[label as usize] = number);
    labels
        .iter()
        .map(|label| numbers[*label as usize])
        .collect()
}

/// Union-find with path halving. The root of a set is its first node.
fn weak(edges: &EdgeList, window: &Window) -> Result<Vec<u32>> {
    let mut parents = Vec::from_iter(0..edges.nodes.len() as u32);
    let root = |parents: &mut [u32], mut node: u32| {
        while parents[node as usize] != node {
            let grandparent = parents[parents[node as usize] as usize];
            parents[node as usize] = grandparent;
            node = grandparent;
        }
        node
    };
    for ends in edges.ends.chunks(1 << 20) {
        window.monitor.check()?;
        for [a, b] in ends {
            if parents[*a as usize] != parents[*b as usize] {
                let (a, b) = (root(&mut parents, *a), root(&mut parents, *b));
                parents[a.max(b) as usize] = a.min(b);
            }
        }
    }
    // A parent comes before its child, so one pass in order reaches every root.
    (0..parents.len()).for_each(|node| parents[node] = parents[parents[node] as usize]);
    Ok(parents)
}

/// Tarjan's algorithm, without recursion.
fn strong(edges: &EdgeList, window: &Window) -> Result<Vec<u32>> {
    const FINISHED: u32 = u32::MAX;
    let count = edges.nodes.len();
    let outgoing = Lists::new(count, edges.ends.iter().map(|[src, dst]| (*src, *dst)));
    // For each node, the earliest visit that it leads back to, or 0 before its own.
    let (mut lowest, mut labels) = (vec![0; count], vec![0; count]);
    let (mut open, mut path, mut visits) = (Vec::new(), Vec::new(), 0);
    for start in 0..count as u32 {
        let mut entering = Some(start).filter(|_| lowest[start as usize] == 0);
        loop {
            if let Some(node) = entering.take() {
                window.monitor.check()?;
                visits += 1;
                lowest[node as usize] = visits;
                open.push(node);
                path.push((node, visits, &outgoing[node]));
            }
            let Some((node, visit, rest)) = path.last_mut() else {
                break;
            };
            match rest.first().map(|next| (*next, lowest[*next as usize])) {
                Some((next, 0)) => entering = Some(next),
                Some((_, reached)) => {
                    lowest[*node as usize] = lowest[*node as usize].min(reached);
                    *rest = &rest[1..];
                }
                None => {
                    while lowest[*node as usize] == *visit
                        && let Some(member) = open.pop()
                    {
                        (lowest[member as usize], labels[member as usize]) = (FINISHED, *node);
                    }
                    path.pop();
                }
            }
        }
    }
    Ok(labels)
}
