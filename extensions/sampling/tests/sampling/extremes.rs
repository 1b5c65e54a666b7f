//! Graphs that leave few choices or none. At these sizes a quadratic sampler would not finish.

use std::collections::BTreeSet;

use tidegraph_core::{Span, Timestamp};
use tidegraph_sampling::{SampleKind, SamplerOptions};

use crate::graphs::{Graphs, Row, only, sample_all};

const MANY: u32 = 100_000;

fn count(rows: &[Row], kind: SampleKind) -> usize {
    rows.iter().filter(|row| row.kind == kind).count()
}

#[test]
fn one_pair_on_every_time_has_no_negative() {
    let graphs = Graphs::new();
    let graph = graphs.plain((0..MANY).map(|tick| (1, 2, i64::from(tick) * Span::SECOND.0)));
    for batch_size in [1, 1000] {
        let options = SamplerOptions {
            batch_size,
            ..SamplerOptions::default()
        };
        let (rows, left_out) = sample_all(&graph, "dins + historical", &options);
        assert_eq!(count(&rows, SampleKind::Enhancement), rows.len());
        assert_eq!(rows.len(), MANY as usize - batch_size);
        assert_eq!(left_out, 8 * u64::from(MANY));
    }
}

#[test]
fn the_one_free_time_of_a_crowded_pair_is_found() {
    let graphs = Graphs::new();
    let times = (0..i64::from(MANY)).filter(|ts| *ts != 90_000);
    let graph = graphs.plain(times.map(|ts| (1, 2, ts)));
    let (rows, _) = sample_all(&graph, "dins", &only(SampleKind::Temporal));
    assert_eq!(rows.len(), 90_000);
    assert!(rows.iter().all(|row| row.triple == (1, 2, 90_000)));
}

#[test]
fn a_hub_linked_to_nearly_everyone_at_one_time_gets_the_rest() {
    let graphs = Graphs::new();
    let hub = (3..MANY).map(|node| (0, node, 5));
    let graph = graphs.plain(hub.chain([(1, 2, 5), (2, 1, 5)]));
    for strategy in ["dins", "random"] {
        let (rows, left_out) = sample_all(&graph, strategy, &only(SampleKind::Receiver));
        let from_hub = rows.iter().filter(|row| row.triple.0 == 0);
        let receivers = BTreeSet::from_iter(from_hub.map(|row| row.triple.1));
        assert_eq!((receivers, left_out), (BTreeSet::from([1, 2]), 0));
    }
}

#[test]
fn parallel_edges_at_one_time_share_their_few_choices() {
    let graphs = Graphs::new();
    let parallel = (0..MANY).map(|_| (1, 2, 0));
    let graph = graphs.plain(parallel.chain([(2, 1, 1), (2, 1, 3)]));
    let (rows, _) = sample_all(&graph, "dins", &SamplerOptions::default());
    assert_eq!(count(&rows, SampleKind::Temporal), rows.len());
    assert_eq!(rows.len(), 3 * MANY as usize + 1);
}

#[test]
fn a_graph_of_loops_runs_out_of_negative_loops() {
    let graphs = Graphs::new();
    let graph = graphs.plain((0..MANY).map(|n| (n % 1000, n % 1000, i64::from(n))));
    let (rows, left_out) = sample_all(&graph, "dins", &only(SampleKind::Loop));
    assert_eq!((rows.len(), left_out), (999, u64::from(MANY) - 999));
    assert!(rows.iter().all(|r| i64::from(r.triple.0) > r.triple.2));
}

#[test]
fn a_microsecond_grid_over_centuries_is_sampled_whole() {
    let graphs = Graphs::new();
    let century = 36_500 * Span::DAY.0;
    let graph = graphs.plain([(1, 2, -century), (1, 2, 1 - century), (2, 1, century)]);
    let options = SamplerOptions {
        temporal_samples: 1000,
        temporal_horizon: Some(Span(i64::MAX)),
        ..only(SampleKind::Temporal)
    };
    let (rows, left_out) = sample_all(&graph, "dins", &options);
    let times = BTreeSet::from_iter(rows.iter().map(|row| row.triple.2));
    assert_eq!((times.len(), left_out), (2000, 1000));
    assert!((900..1100).contains(&times.range(..0).count()));
    assert_eq!(times.range(2 - century..=century).count(), 2000);
}

#[test]
fn the_default_horizon_reaches_the_next_time_of_a_coarse_grid() {
    let graphs = Graphs::new();
    let week = Span::WEEK.0;
    let graph = graphs.plain([(1, 2, 0), (2, 3, week), (3, 1, 2 * week)]);
    let (rows, _) = sample_all(&graph, "dins", &only(SampleKind::Temporal));
    let triples = Vec::from_iter(rows.iter().map(|row| row.triple));
    assert_eq!(triples, [(1, 2, week), (2, 3, 2 * week)]);
}

/// The grid is found some thousands of edges at a time, and may change between any two of them.
#[test]
fn the_grid_changes_exactly_at_the_first_edge_off_it() {
    let graphs = Graphs::new();
    for index in [4095, 4096, 4097, 9000] {
        let time = |tick: i64| 4 * tick + 2 * i64::from(tick >= index) + i64::from(tick == 9999);
        let graph = graphs.plain((0..10_000).map(|tick| (1, 2, time(tick))));
        let step = |tick| graph.step_before(Timestamp(time(tick) + 1));
        let expected = [4, 2, 2, 1].map(|step| Some(Span(step)));
        assert_eq!([index - 1, index, 9998, 9999].map(step), expected);
    }
}
