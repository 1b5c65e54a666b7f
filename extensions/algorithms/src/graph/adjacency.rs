//! A window as a static graph, in which parallel edges are one.

use super::{EdgeList, Lists};

/// Whose list an edge is in.
#[derive(Clone, Copy)]
pub enum Orientation {
    Outgoing,
    Incoming,
    Undirected,
}

/// Each node's distinct neighbours, in ascending order.
pub struct Adjacency {
    pub neighbors: Lists<u32>,
    /// One for each of `neighbors.items`. `None` means that each is 1.
    pub weights: Option<Vec<f64>>,
}

impl Adjacency {
    pub fn new(edges: &EdgeList, orientation: Orientation) -> Self {
        let (nodes, ends) = (edges.nodes.len(), edges.ends.iter().enumerate());
        let weights = edges.weights.as_deref();
        match orientation {
            Orientation::Outgoing => {
                Self::of_arcs(nodes, ends.map(|(at, [a, b])| (*a, *b, at)), weights)
            }
            Orientation::Incoming => {
                Self::of_arcs(nodes, ends.map(|(at, [a, b])| (*b, *a, at)), weights)
            }
            Orientation::Undirected => {
                let arcs = ends.flat_map(|(at, [a, b])| [(*a, *b, at), (*b, *a, at)]);
                Self::of_arcs(nodes, arcs, weights)
            }
        }
    }

    /// An arc is a node, its neighbour, and an index in `weights`.
    pub fn of_arcs(
        nodes: usize,
        arcs: impl Iterator<Item = (u32, u32, usize)> + Clone,
        weights: Option<&[f64]>,
    ) -> Self {
        let Some(weights) = weights else {
            let lists = Lists::new(nodes, arcs.map(|(node, neighbor, _)| (node, neighbor)));
            let neighbors = lists.shortened(|list| {
                list.sort_unstable();
                merge_adjacent(list, |kept, next| *kept == next)
            });
            return Self {
                neighbors,
                weights: None,
            };
        };
        let arcs = arcs.map(|(node, neighbor, at)| (node, (neighbor, weights[at])));
        let Lists { offsets, items } = Lists::new(nodes, arcs).shortened(|list| {
            // Weights are added in ascending order, so that the order of arrival changes no sum.
            list.sort_unstable_by_key(|(neighbor, weight)| (*neighbor, weight.to_bits()));
            merge_adjacent(list, |kept, next| {
                kept.1 += if kept.0 == next.0 { next.1 } else { 0.0 };
                kept.0 == next.0
            })
        });
        let (items, weights) = items.into_iter().unzip();
        Self {
            neighbors: Lists { offsets, items },
            weights: Some(weights),
        }
    }

    pub fn nodes(&self) -> usize {
        self.neighbors.nodes()
    }

    /// The neighbours of `node`, each with its weight.
    #[inline]
    pub fn of(&self, node: u32) -> impl Iterator<Item = (usize, f64)> + '_ {
        let range = self.neighbors.range(node);
        let weights = self.weights.as_ref().map(|all| &all[range.clone()]);
        let neighbors = self.neighbors.items[range].iter().enumerate();
        neighbors.map(move |(at, neighbor)| (*neighbor as usize, weights.map_or(1.0, |it| it[at])))
    }
}

/// Moves to the front the items that `absorbs` does not merge into the one before, and counts them.
fn merge_adjacent<T: Copy>(list: &mut [T], absorbs: impl Fn(&mut T, T) -> bool) -> usize {
    let mut kept = list.len().min(1);
    for index in 1..list.len() {
        let next = list[index];
        let is_absorbed = absorbs(&mut list[kept - 1], next);
        list[kept] = next;
        kept += usize::from(!is_absorbed);
    }
    kept
}
