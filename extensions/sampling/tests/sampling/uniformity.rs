//! Every valid choice is equally likely, whether it is found by trial or by counting.

use std::collections::BTreeMap;
use std::fmt::Debug;

use tidegraph_core::{Span, TimeRange};
use tidegraph_sampling::{SampleKind, SamplerOptions, Sampling};
use tidegraph_storage::Snapshot;

use crate::graphs::{Graphs, Row, only, rows, sample_all};

/// Pearson's test, with a bound that a fair source passes all but a few times in a million.
fn assert_uniform<T: Ord + Debug>(draws: impl IntoIterator<Item = T>, choices: usize) {
    let mut counts = BTreeMap::new();
    for draw in draws {
        *counts.entry(draw).or_insert(0.0) += 1.0;
    }
    assert_eq!(counts.len(), choices, "{counts:?}");
    let expected = counts.values().sum::<f64>() / choices as f64;
    assert!(expected >= 100.0, "too few draws to tell");
    let squares = counts.values().map(|count| (count - expected).powi(2));
    let freedom = (choices - 1) as f64;
    let bound = freedom + 5.0 * (2.0 * freedom).sqrt() + 12.0;
    assert!(squares.sum::<f64>() / expected < bound, "{counts:?}");
}

/// The rows of one batch under each of many seeds.
fn by_seed(
    graph: &Snapshot,
    strategy: &str,
    options: SamplerOptions,
    batch: usize,
) -> Vec<Vec<Row>> {
    let sample = |seed| {
        let options = SamplerOptions {
            seed,
            ..options.clone()
        };
        let sampling = Sampling::new(graph, TimeRange::ALL, &strategy.parse().unwrap(), &options);
        rows(graph, &sampling.unwrap().sample(batch))
    };
    (0..6000).map(sample).collect()
}

#[test]
fn replaced_endpoints_are_uniform_for_a_small_and_a_large_hub() {
    let graphs = Graphs::new();
    for linked in [2, 30, 45] {
        // At each time node 0 writes to the first few of 50 others, who are all in the pool.
        let ring = (1..=50).map(|node| (node, node % 50 + 1, 0));
        let hub = (1..=3000).flat_map(|ts| (1..=linked).map(move |node| (0, node, ts)));
        let edges = Vec::from_iter(ring.chain(hub));
        let graph = graphs.plain(edges.iter().copied());
        let free = 50 - linked as usize;
        for strategy in ["dins", "random"] {
            let (rows, _) = sample_all(&graph, strategy, &only(SampleKind::Receiver));
            assert_uniform(rows[50..].iter().map(|row| row.triple.1), free);
        }
        let reversed = graphs.plain(edges.iter().map(|&(src, dst, ts)| (dst, src, ts)));
        let (rows, _) = sample_all(&reversed, "dins", &only(SampleKind::Sender));
        assert_uniform(rows[50..].iter().map(|row| row.triple.0), free);
    }
}

#[test]
fn sets_of_later_times_are_uniform_for_a_rare_and_a_crowded_pair() {
    let graphs = Graphs::new();
    // Six of the times after the first edge are free, which gives 15 sets of two.
    for spacing in [1, 4, 40] {
        let last = 6 * spacing;
        let taken = (0..=last).filter(|ts| *ts == 0 || ts % spacing != 0);
        let graph = graphs.plain(taken.map(|ts| (1, 2, ts)).chain([(3, 4, 1), (3, 4, last)]));
        let options = SamplerOptions {
            batch_size: 1,
            temporal_samples: 2,
            ..only(SampleKind::Temporal)
        };
        let sets = by_seed(&graph, "dins", options, 0).into_iter();
        let times = sets.map(|rows| [rows[0].triple.2, rows[1].triple.2]);
        assert_uniform(times.map(|[a, b]| (a.min(b), a.max(b))), 15);
    }
}

#[test]
fn many_later_times_are_uniform() {
    let graphs = Graphs::new();
    let graph = graphs.plain([(1, 2, 0), (1, 2, 7), (1, 2, 8), (1, 2, 100)]);
    let options = SamplerOptions {
        batch_size: 1,
        temporal_samples: 30,
        temporal_horizon: Some(Span(60)),
        ..only(SampleKind::Temporal)
    };
    let rows = by_seed(&graph, "dins", options, 0).concat();
    assert_uniform(rows.iter().map(|row| row.triple.2), 58);
}

#[test]
fn loops_are_uniform_over_the_nodes_yet_to_loop() {
    let graphs = Graphs::new();
    let chatter = (1..=4000).map(|ts| (ts as u32 % 10, 10, ts));
    let graph = graphs.plain(chatter.chain([(3, 3, 0), (4, 4, 1), (5, 5, 5000)]));
    let (rows, _) = sample_all(&graph, "dins", &only(SampleKind::Loop));
    assert_uniform(rows[1..=4000].iter().map(|row| row.triple.0), 9);
}

#[test]
fn past_pairs_are_uniform_whether_plenty_or_few() {
    let graphs = Graphs::new();
    for pairs in [3, 6, 40] {
        let past = (0..pairs).map(|node| (node, node + 1, 0));
        let graph = graphs.plain(past.chain([(0, 1, 1), (7, 7, 1), (8, 8, 1)]));
        let options = SamplerOptions {
            batch_size: 3,
            ..SamplerOptions::default()
        };
        let batches = by_seed(&graph, "historical", options, 1);
        for anchor in [pairs, pairs + 2].map(u64::from) {
            let own = batches.iter().flatten().filter(|row| row.anchor == anchor);
            let pair = |row: &Row| (row.kind == SampleKind::Historical).then_some(row.triple.0);
            // With two pairs for three edges, a fill-in is as likely as either pair.
            assert_uniform(own.map(pair), (pairs as usize - 1).max(3));
        }
    }
}
