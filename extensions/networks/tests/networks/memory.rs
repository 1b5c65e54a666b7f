//! TGN's memory: its checkpoints, its start, and its cost.

use libtest_mimic::Trial;
use tch::Device;
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_learning::architecture::{ModelContext, Output, StateCache};
use tidegraph_learning::device::Precision;
use tidegraph_learning::nn::Weights;

use super::allocations::bytes_allocated;
use super::learning::learn;
use super::naive;
use super::tdgnn::SharedCache;
use super::variants::{Graph, IdLink, PLAIN, Row, Variant, assert_close, awkward_rows, id_links};
use crate::conformance::trial;

pub fn trials() -> Vec<Trial> {
    let tests = [
        (
            "earlier_calls_change_no_score",
            earlier_calls_change_no_score as fn(),
        ),
        (
            "late_edges_and_new_weights_reach_the_memory",
            late_edges_and_new_weights_reach_the_memory,
        ),
        (
            "on_another_graph_it_starts_at_the_first_edge",
            on_another_graph_it_starts_at_the_first_edge,
        ),
        (
            "a_later_process_starts_from_the_stored_memory",
            a_later_process_starts_from_the_stored_memory,
        ),
        ("idle_nodes_cost_nothing", idle_nodes_cost_nothing),
    ];
    Vec::from(tests.map(|(name, test)| trial(format!("memory::{name}"), test)))
}

/// There are more blocks than checkpoints, and threads ask in no order.
fn earlier_calls_change_no_score() {
    let graph = Graph::new(&awkward_rows(2500, 10));
    let context = ModelContext {
        batch_size: 1,
        ..PLAIN
    };
    let asked = Vec::from_iter(id_links(&graph.rows).into_iter().step_by(47));
    let at_once = Variant::tgn()
        .build(&graph, context.clone())
        .logits(&graph, &asked);
    let network = Variant::tgn().build(&graph, context);
    let ask_every_third = |first: usize| {
        for (id_link, expected) in asked.iter().zip(&at_once).skip(first).step_by(3) {
            assert_close(
                &network.logits(&graph, &[*id_link]),
                &[f64::from(*expected)],
                1e-5,
            );
        }
    };
    std::thread::scope(|scope| {
        for first in 0..3 {
            scope.spawn(move || ask_every_third(first));
        }
    });
}

fn late_edges_and_new_weights_reach_the_memory() {
    let rows = awkward_rows(70, 11);
    let mut graph = Graph::new(&rows);
    let context = ModelContext {
        batch_size: 2,
        ..PLAIN
    };
    let mut network = Variant::tgn().with_features().build(&graph, context);
    let times = Vec::from_iter(graph.snapshot().edges(TimeRange::ALL).map(|edge| edge.ts));
    let asked: [IdLink; 3] = [
        (0, 1, times[69].next()),
        (2, 0, times[55]),
        (0, 3, times[20]),
    ];
    for ts in [
        times[69],
        times[69],
        times[60],
        times[30],
        times[0] - Span::DAY,
    ] {
        network.logits(&graph, &asked);
        graph.insert(&[Row { ts, ..rows[7] }]);
        for id_link in asked {
            let expected = naive::logits(&network, &rows, &graph.rows, &[id_link]);
            assert_close(&network.logits(&graph, &[id_link]), &expected, 2e-5);
        }
    }
    network.weights = Weights::initial(network.params.clone(), 5);
    let expected = naive::logits(&network, &rows, &graph.rows, &asked);
    assert_close(&network.logits(&graph, &asked), &expected, 2e-5);
}

fn on_another_graph_it_starts_at_the_first_edge() {
    let graph = Graph::new(&awkward_rows(50, 12));
    let middle = graph.snapshot().edges(TimeRange::ALL).nth(25).unwrap().ts;
    let context = ModelContext {
        train: TimeRange::since(middle),
        ..PLAIN
    };
    let network = Variant::tgn().build(&graph, context);
    let renamed = |row: &Row| Row {
        src: row.src + 1,
        ..*row
    };
    let other = Graph::new(&Vec::from_iter(graph.rows.iter().map(renamed)));
    let asked = id_links(&other.rows[..20]);
    let expected = naive::logits(&network, &graph.rows, &other.rows, &asked);
    assert_close(&network.logits(&other, &asked), &expected, 2e-5);
}

fn a_later_process_starts_from_the_stored_memory() {
    let rows = [14, 15].map(|seed| awkward_rows(2500, seed)).concat();
    let (graph, cache) = (Graph::new(&rows), SharedCache::default());
    let (snapshot, batch_size) = (graph.snapshot(), 100);
    let reopened = || {
        let network = Variant::tgn().with_features();
        let network = network.build(
            &graph,
            ModelContext {
                batch_size,
                ..PLAIN
            },
        );
        network.model.set_state_cache(Box::new(cache.clone()));
        network
    };
    let batches = snapshot.batches(TimeRange::ALL, batch_size);
    let blocks = Vec::from_iter(batches.filter(|batch| batch.len >= batch_size as u64));
    let asked = [
        (0, 1, blocks[blocks.len() - 2].range.end),
        (2, 0, snapshot.now()),
    ];
    // A replay of any block would notice that it is cancelled.
    let without_replay = || {
        let (network, links, monitor) = (reopened(), graph.links(&asked[..1]), Monitor::default());
        monitor.cancel();
        (network.model).predict(&network.weights, &snapshot, &links, Output::Score, &monitor)
    };
    assert!(without_replay().is_err());
    let expected = reopened().logits(&graph, &asked);
    assert_eq!(without_replay().unwrap(), expected[..1]);
    assert_eq!(reopened().logits(&graph, &asked), expected);
    cache.put(b"not a checkpoint");
    assert_eq!(reopened().logits(&graph, &asked), expected);
}

/// A step's tensor work sees only what was assembled for it, so equal assembly is equal work.
fn idle_nodes_cost_nothing() {
    let mut graph = Graph::new(&awkward_rows(80, 13));
    let train = TimeRange::since(Timestamp(1));
    let (network, batches) = (
        Variant::tgn().build(&graph, ModelContext { train, ..PLAIN }),
        graph.batches(train),
    );
    let epoch = |graph: &Graph| {
        let optimizer = learn(&network, graph, &batches, 1e-2, Precision::F32);
        let (graph, batches) = (graph.snapshot(), Box::new(batches.clone().into_iter()));
        let assemble = || {
            network
                .model
                .steps(&graph, batches, Device::Cpu)
                .for_each(drop)
        };
        (
            bytes_allocated(assemble),
            optimizer.weights().to_host().values().to_vec(),
        )
    };
    let (bytes, weights) = epoch(&graph);
    graph.insert(&Vec::from_iter((50..500_050).map(|pair| Row {
        src: 2 * pair,
        dst: 2 * pair + 1,
        ts: Timestamp(0),
        features: [None; 2],
    })));
    assert!(graph.snapshot().node_bound() > 1_000_000);
    let (crowded_bytes, crowded_weights) = epoch(&graph);
    assert_eq!(crowded_weights, weights);
    assert!(
        crowded_bytes < bytes + bytes / 20,
        "{crowded_bytes} bytes against {bytes}"
    );
}
