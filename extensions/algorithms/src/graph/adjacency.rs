//! A window as a static graph, in which parallel edges are one.

use super::{EdgeList, Lists};

/// Whose list an edge is in.
#[derive(Clone, Copy)]
pub enum Orientation {
    Outgoing,
    Incoming,
    Undirected,
}

/// Each node's distinct neighbours. They ascend if there are weights, or once [`Self::sorted`].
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
                let arcs = ends.map(|(at, [a, b])| (*a.max(b), *a.min(b), at));
                Self::of_arcs(nodes, arcs, weights).symmetric()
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
            return Self {
                neighbors: lists.shortened(
                    || vec![0; nodes.div_ceil(64)],
                    |seen, list| keep_distinct(seen, list),
                ),
                weights: None,
            };
        };
        let arcs = arcs.map(|(node, neighbor, at)| (node, (neighbor, weights[at])));
        let merge = |(): &mut (), list: &mut [(u32, f64)]| {
            // Weights are added in ascending order, so that the order of arrival changes no sum.
            list.sort_unstable_by_key(|(neighbor, weight)| (*neighbor, weight.to_bits()));
            add_up_parallel(list)
        };
        Self::weighted(Lists::new(nodes, arcs).shortened(|| (), merge))
    }

    fn weighted(Lists { offsets, items }: Lists<(u32, f64)>) -> Self {
        let (items, weights) = items.into_iter().unzip();
        Self {
            neighbors: Lists { offsets, items },
            weights: Some(weights),
        }
    }

    /// Adds the reverse of each arc. As arcs lead to lower numbers, lists that ascend still do.
    fn symmetric(self) -> Self {
        let (nodes, lists) = (self.nodes(), &self.neighbors);
        let arcs = (0..nodes as u32).flat_map(|node| {
            (lists.range(node).zip(&lists[node]))
                .flat_map(move |(at, other)| [(node, *other, at), (*other, node, at)])
        });
        match &self.weights {
            Some(weights) => Self::weighted(Lists::new(
                nodes,
                arcs.map(|(a, b, at)| (a, (b, weights[at]))),
            )),
            None => Self {
                neighbors: Lists::new(nodes, arcs.map(|(a, b, _)| (a, b))),
                weights: None,
            },
        }
    }

    /// Puts each list in ascending order, for an algorithm whose result depends on that.
    pub fn sorted(mut self) -> Self {
        if self.weights.is_none() {
            (self.neighbors).par_map_mut(|lists| lists.for_each(|(_, list)| list.sort_unstable()));
        }
        self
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

/// Moves the first of each number to the front, and counts them. `seen` has a bit for each node,
/// and is clear before and after.
fn keep_distinct(seen: &mut [u64], list: &mut [u32]) -> usize {
    let mut kept = 0;
    for index in 0..list.len() {
        let node = list[index];
        let (word, bit) = (&mut seen[node as usize / 64], 1 << (node % 64));
        list[kept] = node;
        kept += usize::from(*word & bit == 0);
        *word |= bit;
    }
    (list[..kept].iter()).for_each(|node| seen[*node as usize / 64] = 0);
    kept
}

/// Moves each neighbour of a sorted list to the front, with the sum of its weights, and counts them.
fn add_up_parallel(list: &mut [(u32, f64)]) -> usize {
    let mut kept = list.len().min(1);
    for index in 1..list.len() {
        let (next, last) = (list[index], &mut list[kept - 1]);
        let is_parallel = last.0 == next.0;
        last.1 += if is_parallel { next.1 } else { 0.0 };
        list[kept] = next;
        kept += usize::from(!is_parallel);
    }
    kept
}
