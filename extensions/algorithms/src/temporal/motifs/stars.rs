//! The motifs whose three edges share a node: stars, and those on two nodes.
//!
//! The centre is node 0. A pair is two edges with one neighbour, node 1. Its thirds are all the
//! centre's edges less those with that neighbour, which are counted as two-node motifs instead.

use tidegraph_core::{Cancelled, Monitor};

use super::counting::{Counts, Event, NodeCounts, Term, bounds, for_each_with_partners, number};
use super::names::{NODES_01, NODES_02};
use crate::graph::Lists;

/// Leaves each node's events sorted by neighbour, and those of each neighbour numbered as a list.
pub fn count(
    events: &mut Lists<Event>,
    within: i64,
    per_node: &NodeCounts,
    monitor: &Monitor,
) -> Result<Counts, Cancelled> {
    let parts = events.par_map_mut(|lists| {
        let mut counter = StarCounter {
            within,
            per_node,
            totals: Counts::default(),
            by_time: Vec::new(),
            as_third: Vec::new(),
        };
        for (centre, events) in lists {
            counter.count(centre, events, monitor)?;
        }
        Ok(counter.totals)
    });
    parts
        .into_iter()
        .try_fold(Counts::default(), |mut sum, part| {
            sum.add(&part?, 1);
            Ok(sum)
        })
}

struct StarCounter<'a> {
    within: i64,
    per_node: &'a NodeCounts,
    totals: Counts,
    /// The centre's events.
    by_time: Vec<Event>,
    /// For each prefix of `by_time`, the weights of the terms that end there, by slot and pair.
    as_third: Vec<[[[i64; 2]; 2]; 3]>,
}

impl StarCounter<'_> {
    fn count(
        &mut self,
        centre: u32,
        events: &mut [Event],
        monitor: &Monitor,
    ) -> Result<(), Cancelled> {
        self.by_time.clear();
        self.by_time.extend_from_slice(events);
        number(&mut self.by_time);
        self.as_third.clear();
        events.sort_by_key(|event| event.neighbor);
        for group in events.chunk_by_mut(|a, b| a.neighbor == b.neighbor) {
            number(group);
            let is_close = |two: &[Event]| two[1].time - two[0].time <= self.within;
            if self.by_time.len() > 2 && group.windows(2).any(is_close) {
                monitor.check()?;
                self.count_neighbor(centre, group);
            }
        }
        self.credit_thirds();
        Ok(())
    }

    fn count_neighbor(&mut self, centre: u32, group: &[Event]) {
        let neighbor = group[0].neighbor;
        let [mut stars, mut own_thirds, mut two_nodes] = [(); 3].map(|()| Counts::default());
        if self.per_node.are_wanted() {
            self.as_third
                .resize(self.by_time.len() + 1, Default::default());
        }
        for_each_with_partners(group, group, self.within, |event, partners, in_group| {
            let in_all = bounds(&self.by_time, event.time, self.within);
            partners.terms(NODES_01 ^ event.direction(), NODES_01, |term| {
                stars.add_term(&term, NODES_02, &self.by_time, in_all);
                own_thirds.add_term(&term, NODES_02, group, in_group);
                // Each slot, and each of the two centres, would count the same two-node motifs.
                if term.slot == 0 && centre < neighbor {
                    two_nodes.add_term(&term, NODES_01, group, in_group);
                }
                if let Some(weights) = self.as_third.get_mut(in_all[term.bound]) {
                    weights[term.slot][term.pair[0]][term.pair[1]] += term.weight;
                }
            });
        });
        stars.add(&own_thirds, -1);
        stars.add(&two_nodes, 1);
        self.totals.add(&stars, 1);
        self.per_node.add(centre, &stars, 1);
        self.per_node.add(neighbor, &stars, 1);
        // `credit_thirds` does not know which thirds have the neighbour of their pair.
        self.per_node.add(neighbor, &own_thirds, -1);
    }

    /// Credits each star to the neighbour of its third edge.
    fn credit_thirds(&self) {
        let mut sums = [0; 12];
        for (event, weights) in self.by_time.iter().zip(self.as_third.iter().skip(1)).rev() {
            let weights = weights.as_flattened().as_flattened();
            for (index, (sum, weight)) in sums.iter_mut().zip(weights).enumerate() {
                *sum += weight;
                let term = Term {
                    pair: [index / 2 % 2, index % 2],
                    slot: index / 4,
                    bound: 0,
                    weight: *sum,
                };
                let motif = term.motif(NODES_02 ^ event.direction());
                self.per_node.add_one(event.neighbor, motif, term.weight);
            }
        }
    }
}
