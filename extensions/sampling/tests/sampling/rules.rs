//! Random graphs with ties, loops, parallel edges and late inserts, against the oracle.

use std::collections::BTreeSet;

use proptest::collection::{btree_set, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_sampling::{Cap, Error, SampleKind, SampleRange, SamplerOptions, Samples, Sampling};
use tidegraph_storage::{GraphSchema, NodeId, Snapshot};

use crate::graphs::{Graphs, ITEM, Row, Triple, id, rows, sample_all};
use crate::oracle::Oracle;

const STRATEGIES: [&str; 4] = ["dins", "random", "historical", "inductive"];
const EVERYTHING: &str = "dins + random + historical + inductive";

#[derive(Debug, Clone, Copy)]
enum Shape {
    Any,
    NoLoops,
    UsersAndItems,
    Bipartite,
}

#[derive(Debug, Clone)]
struct Case {
    /// In order of arrival.
    edges: Vec<Triple>,
    schema: GraphSchema,
    range: std::ops::Range<i64>,
    nodes: Option<BTreeSet<u32>>,
    inductive_since: Option<i64>,
    options: SamplerOptions,
}

fn edges(shape: Shape) -> impl Strategy<Value = Vec<Triple>> {
    let config = (select(&[1u32, 2, 4, 12]), select(&[1i64, 6, 60]), 1..4i64);
    config.prop_flat_map(move |(nodes, times, step)| {
        let edge = (0..nodes, 0..nodes, 0..times).prop_map(move |(src, dst, tick)| {
            let dst = match shape {
                Shape::Any => dst,
                Shape::NoLoops => dst + u32::from(src == dst),
                Shape::UsersAndItems => dst + 12,
                Shape::Bipartite => dst + ITEM,
            };
            (src, dst, tick * step - 7)
        });
        vec(edge, 1..90)
    })
}

prop_compose! {
    fn options()(
        batch_size in prop_oneof![1..12usize, Just(1000)],
        seed: u64,
        temporal_samples in select(&[0, 1, 5, 5, 30]),
        horizon in select(&[1, 7, 40, 1000]),
        cap in select(&[Cap::Range, Cap::Range, Cap::Batch]),
        with_edges: bool,
        per_edge in 1..4usize,
    ) -> SamplerOptions {
        let (temporal_horizon, without) = (Some(Span(horizon)), Vec::new());
        SamplerOptions {
            batch_size, seed, temporal_samples, temporal_horizon, cap, without, with_edges, per_edge,
        }
    }
}

prop_compose! {
    fn case()(
        shape in select(&[Shape::Any, Shape::Any, Shape::NoLoops, Shape::UsersAndItems, Shape::Bipartite]),
    )(
        shape in Just(shape),
        edges in edges(shape),
        resolution in option::weighted(0.3, 1..5i64),
        range in prop_oneof![Just(-100..1000), (-10..10i64, 0..80i64).prop_map(|(a, b)| a..b)],
        hidden in option::weighted(0.3, btree_set(0..14u32, 0..4)),
        inductive_since in option::weighted(0.3, -10..30i64),
        options in options(),
    ) -> Case {
        let schema = GraphSchema {
            resolution: resolution.map(Span),
            bipartite: matches!(shape, Shape::Bipartite),
            ..GraphSchema::default()
        };
        let all = BTreeSet::from_iter(edges.iter().flat_map(|edge| [edge.0, edge.1]));
        let nodes = hidden.map(|hidden| &all - &hidden);
        Case { edges, schema, range, nodes, inductive_since, options }
    }
}

impl Case {
    fn oracle(&self) -> Oracle {
        let resolution = self.schema.resolution.map(|step| step.0);
        let floor = |ts: i64| ts - ts.rem_euclid(resolution.unwrap_or(1));
        let mut edges = Vec::from_iter(self.edges.iter().map(|e| (e.0, e.1, floor(e.2))));
        edges.retain(|edge| edge.2 < self.range.end);
        edges.sort_by_key(|edge| edge.2);
        Oracle {
            edges,
            resolution,
            range: self.range.clone(),
            nodes: self.nodes.clone(),
            inductive_since: self.inductive_since.unwrap_or(self.range.start),
            options: self.options.clone(),
        }
    }

    fn sampling(&self, graph: &Snapshot, strategy: &str) -> Result<Sampling, Error> {
        let node_ids = |nodes: &BTreeSet<u32>| {
            let all = 0..graph.node_bound();
            all.filter(|node| nodes.contains(&id(graph, NodeId(*node))))
                .collect()
        };
        let scope = SampleRange {
            range: TimeRange::new(Timestamp(self.range.start), Timestamp(self.range.end)),
            nodes: self.nodes.as_ref().map(node_ids),
            inductive_since: self.inductive_since.map(Timestamp),
        };
        Sampling::new(graph, scope, &strategy.parse().unwrap(), &self.options)
    }

    /// The rows of each batch. An empty range has none.
    fn rows(&self, graph: &Snapshot, strategy: &str) -> Vec<Vec<Row>> {
        match self.sampling(graph, strategy) {
            Err(Error::EmptyRange(_)) => Vec::new(),
            sampling => Vec::from_iter(sampling.unwrap().stream().map(|each| rows(graph, &each))),
        }
    }
}

fn for_all<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let mut runner = TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let outcome = runner.run(&strategy, |value| {
        check(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn every_strategy_follows_its_rules() {
    let graphs = Graphs::fragmented();
    for_all(600, case(), |case| {
        let graph = graphs.insert(case.schema.clone(), [&case.edges[..]]);
        let oracle = case.oracle();
        let expected = oracle.batches();
        for strategy in STRATEGIES {
            let sampling = case.sampling(&graph, strategy);
            if oracle.in_range().next().is_none() {
                assert!(matches!(sampling, Err(Error::EmptyRange(_))));
                continue;
            }
            let found = Vec::from_iter(sampling.unwrap().stream());
            assert_eq!(found.len(), expected.len());
            for ((number, samples), edges) in (0..).zip(&found).zip(&expected) {
                let (batch, first, last) = (samples.batch, edges[0], edges[edges.len() - 1]);
                assert_eq!((batch.number, batch.offset), (number, first.0));
                assert_eq!(batch.len, edges.len() as u64);
                let times = (batch.range.start.0, batch.range.end.0);
                assert_eq!(times, (first.1.2, last.1.2 + 1));
                let missing = oracle.check(strategy, edges, &rows(&graph, samples));
                assert_eq!(samples.left_out, missing);
            }
        }
    });
}

#[test]
fn samples_do_not_depend_on_how_the_edges_arrived() {
    let (whole, fragmented) = (Graphs::new(), Graphs::fragmented());
    for_all(200, (case(), 10..40usize), |(case, insert)| {
        let split = fragmented.insert(case.schema.clone(), case.edges.chunks(insert));
        // In time order, the nodes get other numbers too.
        let sorted = whole.insert(case.schema.clone(), [&case.oracle().edges[..]]);
        assert_eq!(
            case.rows(&split, EVERYTHING),
            case.rows(&sorted, EVERYTHING)
        );
    });
}

/// Loops, reversed edges, times off the grid and new nodes, from 0 on.
fn later_edges() -> impl Strategy<Value = Vec<Triple>> {
    let edge = (0..30u32, 0..30u32, any::<bool>(), 0..50i64);
    let edge = edge.prop_map(|(src, dst, is_loop, ts)| (src, if is_loop { src } else { dst }, ts));
    vec(edge, 1..30)
}

#[test]
fn later_edges_change_no_sample() {
    let (whole, fragmented) = (Graphs::new(), Graphs::fragmented());
    let cases = (case(), later_edges(), 0..90usize, any::<bool>());
    for_all(300, cases, |(mut case, mut later, index, is_fragmented)| {
        // A multiple of every resolution, so that no later edge is floored into the range.
        case.range.end = case.range.end.min(180) / 12 * 12;
        let earlier = case.oracle().edges;
        let expected = case.rows(
            &whole.insert(case.schema.clone(), [&earlier[..]]),
            EVERYTHING,
        );
        later.iter_mut().for_each(|edge| edge.2 += case.range.end);
        let (first, last) = case.edges.split_at(index.min(case.edges.len()));
        let graphs = if is_fragmented { &fragmented } else { &whole };
        for inserts in [
            [first, &later, last],
            [&later, first, last],
            [first, last, &later],
        ] {
            let graph = graphs.insert(case.schema.clone(), inserts);
            assert_eq!(case.rows(&graph, EVERYTHING), expected);
        }
    });
}

#[test]
fn leaving_kinds_out_changes_no_other_row() {
    let graphs = Graphs::new();
    let kinds = subsequence(&SampleKind::ALL, 1..4);
    for_all(150, (case(), kinds), |(mut case, without)| {
        let graph = graphs.insert(case.schema.clone(), [&case.edges[..]]);
        let mut expected = case.rows(&graph, EVERYTHING);
        for rows in &mut expected {
            rows.retain(|row| !without.contains(&row.kind));
        }
        case.options.without = without;
        assert_eq!(case.rows(&graph, EVERYTHING), expected);
    });
}

fn busy_graph(graphs: &Graphs) -> Snapshot {
    graphs.plain((0..3000).map(|n: u32| (n * n % 97, n * 7 % 61, i64::from(n / 3))))
}

fn small_batches() -> SamplerOptions {
    SamplerOptions {
        batch_size: 50,
        ..SamplerOptions::default()
    }
}

#[test]
fn an_ablation_is_dins_without_its_kinds() {
    let graphs = Graphs::new();
    let graph = busy_graph(&graphs);
    let (all, _) = sample_all(&graph, "dins", &small_batches());
    for (name, dropped) in [
        (
            "dins-temporal",
            &[SampleKind::Temporal, SampleKind::Enhancement][..],
        ),
        ("dins-loop", &[SampleKind::Loop]),
        ("dins-sender", &[SampleKind::Sender]),
        ("dins-enhancement", &[SampleKind::Enhancement]),
    ] {
        let expected = all.iter().filter(|row| !dropped.contains(&row.kind));
        let (found, _) = sample_all(&graph, name, &small_batches());
        assert!(found.len() < all.len() && found.iter().eq(expected));
    }
}

#[test]
fn a_sum_of_strategies_has_the_rows_of_its_parts() {
    let graphs = Graphs::new();
    let graph = busy_graph(&graphs);
    let sample = |strategy| sample_all(&graph, strategy, &small_batches()).0;
    let mut parts = STRATEGIES.map(sample).concat();
    let mut mixed = sample(EVERYTHING);
    parts.sort();
    mixed.sort();
    assert!(mixed == parts);
}

#[test]
fn samples_depend_on_the_seed_and_not_on_threads_or_order() {
    let graphs = Graphs::new();
    let graph = busy_graph(&graphs);
    let sampling = |seed| {
        let options = SamplerOptions {
            seed,
            ..small_batches()
        };
        let strategy = EVERYTHING.parse().unwrap();
        Sampling::new(&graph, TimeRange::ALL, &strategy, &options).unwrap()
    };
    let on_threads = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.unwrap();
        pool.install(|| Vec::from_iter(sampling(seed).stream()))
    };
    let expected = on_threads(1, 0);
    assert!(on_threads(2, 0) == expected);
    assert!(on_threads(2, 1).iter().zip(&expected).all(|(a, b)| a != b));
    let (sampling, mut reused) = (sampling(0), Samples::default());
    for (number, expected) in expected.iter().enumerate().rev() {
        sampling.sample_into(number, &mut reused);
        assert!(reused == *expected);
    }
}

/// Published results rest on these. A release that changes them says so in the changelog.
#[test]
fn the_samples_of_a_seed_are_those_of_earlier_releases() {
    let graphs = Graphs::new();
    let (rows, _) = sample_all(&busy_graph(&graphs), EVERYTHING, &small_batches());
    let words = rows
        .iter()
        .flat_map(|Row { triple, .. }| [triple.0.into(), triple.1.into(), triple.2]);
    let fingerprint = words.fold(0i64, |sum, word| {
        sum.wrapping_mul(1_000_003).wrapping_add(word)
    });
    assert_eq!(
        (rows.len(), fingerprint),
        (31_701, -953_046_690_897_739_190)
    );
}
