//! Reads the edges of many nodes, node after node.

use tidegraph_core::{TimeRange, Timestamp};

use super::Snapshot;
use crate::segment::EdgeSegment;
use crate::{Edge, EdgeId, NodeId, Side};

impl Snapshot {
    /// The edges in `range` that have each of the next `nodes` at `side`, each node's in the graph's
    /// order. It stops after the node that brings them to `enough`.
    pub fn grouped_edges(
        &self,
        side: Side,
        nodes: &mut dyn Iterator<Item = NodeId>,
        range: TimeRange,
        enough: usize,
    ) -> Vec<Edge> {
        let segments = self.segments_in(range);
        let segments =
            Vec::from_iter(segments.map(|(ordinal, it)| (ordinal, it, it.positions(range))));
        // Positions are collected first, so that the reads of the edges can overlap.
        let mut edges = Vec::with_capacity(2 * enough);
        while edges.len() < enough
            && let Some(node) = nodes.next()
        {
            for (ordinal, segment, inside) in &segments {
                let lists = segment.lists(node).unwrap_or_default();
                let [mut others, loops] = [lists[side as usize], lists[2]].map(|list| {
                    match inside.len() == segment.ts.len() {
                        true => list,
                        false => {
                            &list[list.partition_point(|it| *it < inside.start)
                                ..list.partition_point(|it| *it < inside.end)]
                        }
                    }
                });
                let edge = |position: &u32| Edge {
                    ts: Timestamp(0),
                    id: EdgeId::new(*ordinal, *position),
                    src: node,
                    dst: node,
                };
                for position in loops {
                    let earlier = others.split_off(..others.partition_point(|it| it < position));
                    edges.extend(
                        earlier
                            .unwrap_or_default()
                            .iter()
                            .chain([position])
                            .map(edge),
                    );
                }
                edges.extend(others.iter().map(edge));
            }
        }
        let all = self.segments();
        for edge in &mut edges {
            edge.ts = all[edge.id.segment as usize].time(edge.id.position);
        }
        for edge in &mut edges {
            let (segment, position) = (&all[edge.id.segment as usize], edge.id.position as usize);
            match side {
                Side::Src => edge.dst = NodeId(segment.dst.get(position)),
                Side::Dst => edge.src = NodeId(segment.src.get(position)),
            }
        }
        let overlap =
            |two: &[(_, &EdgeSegment, _)]| two[0].1.stats.last_ts > two[1].1.stats.first_ts;
        if segments.windows(2).any(overlap) {
            let node = |edge: &Edge| [edge.src, edge.dst][side as usize];
            (edges.chunk_by_mut(|a, b| node(a) == node(b))).for_each(<[Edge]>::sort);
        }
        edges
    }
}
