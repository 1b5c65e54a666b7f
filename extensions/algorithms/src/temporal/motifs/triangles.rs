//! The motifs with an edge on each side of a triangle.
//!
//! The side with the most edges gives the thirds, and is only searched. So two busy nodes cost
//! little in each of the many triangles that they share.

use tidegraph_core::{Cancelled, Monitor};

use super::counting::{Counts, Event, NodeCounts, bounds, for_each_with_partners};
use super::names::{NODES_01, NODES_02, NODES_12};
use crate::graph::{Lists, for_each_triangle, is_forward};

/// A node's edges with one neighbour, as a range of all events.
#[derive(Clone, Copy, Default)]
struct TriangleSide {
    neighbor: u32,
    start: u32,
    end: u32,
}

/// `events` are as [`stars::count`](super::stars::count) leaves them.
pub fn count(
    events: &Lists<Event>,
    within: i64,
    per_node: &NodeCounts,
    monitor: &Monitor,
) -> Result<Counts, Cancelled> {
    let mut forward = Lists {
        offsets: vec![0],
        items: Vec::new(),
    };
    for node in 0..events.nodes() as u32 {
        let mut end = events.range(node).start as u32;
        for group in events[node].chunk_by(|a, b| a.neighbor == b.neighbor) {
            let (neighbor, start) = (group[0].neighbor, end);
            end += group.len() as u32;
            if is_forward(node, neighbor, |it| events.range(it).len()) {
                forward.items.push(TriangleSide {
                    neighbor,
                    start,
                    end,
                });
            }
        }
        forward.offsets.push(forward.items.len() as u32);
    }
    let visit = |totals: &mut Counts, u: u32, [uv, uw, vw]: [&TriangleSide; 3]| {
        let mut sides = [(uv, NODES_01), (uw, NODES_02), (vw, NODES_12)]
            .map(|(side, kind)| (&events.items[side.start as usize..side.end as usize], kind));
        let first = sides
            .iter()
            .fold(i64::MIN, |time, (side, _)| time.max(side[0].time));
        let last = sides.iter().fold(i64::MAX, |time, (side, _)| {
            time.min(side[side.len() - 1].time)
        });
        if first - last > within {
            return;
        }
        sides.sort_unstable_by_key(|(side, _)| side.len());
        let [shortest, middle, (thirds, third_kind)] = sides;
        let mut found = None;
        for ((own, own_kind), (others, other_kind)) in [(shortest, middle), (middle, shortest)] {
            for_each_with_partners(own, others, within, |event, partners, _| {
                let (counts, bounds) = (
                    found.get_or_insert_with(Counts::default),
                    bounds(thirds, event.time, within),
                );
                partners.terms(own_kind ^ event.direction(), other_kind, |term| {
                    counts.add_term(&term, third_kind, thirds, bounds);
                });
            });
            if found.is_none() {
                return;
            }
        }
        if let Some(found) = &found {
            totals.add(found, 1);
            [u, uv.neighbor, uw.neighbor]
                .iter()
                .for_each(|node| per_node.add(*node, found, 1));
        }
    };
    let parts = for_each_triangle(
        &forward,
        |side| side.neighbor,
        monitor,
        Counts::default,
        visit,
    )?;
    let mut totals = Counts::default();
    parts.iter().for_each(|part| totals.add(part, 1));
    Ok(totals)
}
