//! Reachability, against a search that reads every edge for every hop.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_algorithms::reachable;
use tidegraph_core::{Monitor, TimeRange, Timestamp};
use tidegraph_storage::{Access, EdgeBatch, GraphSchema, NodeId, Snapshot, Store};

/// Random edges with hubs and tied times, after `unreachable` edges between two other nodes.
fn random_graph(edges: i64, nodes: i64, unreachable: i64) -> Snapshot {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(edges as u64);
    let mut below = |bound| rng.random_range(0..bound);
    let padding = (0..unreachable).map(|row| (-1, -2, Timestamp(row % 100)));
    let random = (0..edges).map(|row| {
        let [src, dst] = [(); 2].map(|()| below(nodes) * below(nodes) / nodes);
        (src, dst, Timestamp(row / 4 + below(40)))
    });
    let (folder, monitor) = (tempfile::tempdir().unwrap(), Monitor::default());
    let store = Store::open(folder.path(), Access::ReadWrite).unwrap();
    let append = store.create_graph("g", GraphSchema::default(), &monitor);
    let mut append = append.unwrap();
    let batch = EdgeBatch::from_edges(padding.chain(random));
    append.push(&batch).unwrap();
    append.commit().unwrap();
    store.snapshot("g").unwrap()
}

/// Finds the earliest arrivals by exactly one hop, two hops and so on, each from all the edges.
fn naive_reachable(
    graph: &Snapshot,
    start: NodeId,
    range: TimeRange,
    max_hops: u32,
) -> HashMap<NodeId, (Timestamp, u32)> {
    let mut best = HashMap::new();
    let mut frontier = HashMap::from([(start, Timestamp::MIN)]);
    for hops in 1..=max_hops {
        let mut next = HashMap::new();
        for edge in graph.edges(range) {
            if frontier.get(&edge.src).is_some_and(|ts| *ts < edge.ts) {
                next.entry(edge.dst).or_insert(edge.ts);
            }
        }
        for (node, ts) in &next {
            let known = best.entry(*node).or_insert((*ts, hops));
            *known = (*ts, hops).min(*known);
        }
        frontier = next;
        if frontier.is_empty() {
            break;
        }
    }
    best.remove(&start);
    best
}

/// Small graphs are scanned. Beside many unreachable edges, the index is searched instead.
#[test]
fn reachable_matches_a_naive_search() {
    let middle = TimeRange::new(Timestamp(20), Timestamp(70));
    for (edges, nodes, unreachable) in [(300, 40, 0), (900, 300, 0), (300, 40, 60_000)] {
        let (graph, mut longest) = (random_graph(edges, nodes, unreachable), 0);
        for start in (2..graph.node_bound()).step_by(5).map(NodeId) {
            for range in [TimeRange::ALL, middle] {
                for hops in [0, 1, 2, 3, u32::MAX] {
                    let found = reachable(&graph, start, range, hops, &Monitor::default()).unwrap();
                    let expected = naive_reachable(&graph, start, range, hops);
                    assert_eq!(found.len(), expected.len());
                    for one in found {
                        assert_eq!((one.ts, one.hops), expected[&one.node]);
                        longest = longest.max(one.hops);
                    }
                }
            }
        }
        assert!(longest > 3);
    }
}
