//! Random graphs, inserted in several commits and reopened, against the oracle.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tidegraph_core::{Span, Timestamp};
use tidegraph_storage::{GraphSchema, IdType, SegmentConfig, Store};

use crate::fixtures::{Database, InputEdge, TINY, create, insert, random_edges, with_properties};
use crate::oracle::check;

#[derive(Debug, Clone, Copy)]
enum Ids {
    Integers,
    Texts,
}

impl Ids {
    fn name(self, node: i64) -> String {
        match (self, node) {
            (Self::Integers, 1) => i64::MIN.to_string(),
            (Self::Integers, 2) => i64::MAX.to_string(),
            (Self::Integers, _) => (node - 5).to_string(),
            (Self::Texts, 0) => "007".to_owned(),
            (Self::Texts, 1) => "7".to_owned(),
            (Self::Texts, 2) => String::new(),
            (Self::Texts, 3) => "\0".to_owned(),
            // These share prefixes, and lie on both sides of the 12 bytes that Arrow holds inline.
            (Self::Texts, _) => format!("{}{node}", "ü".repeat(node as usize % 9 * 2 / 3 + 2)),
        }
    }
}

fn inserts(ids: Ids) -> impl Strategy<Value = Vec<Vec<InputEdge>>> {
    let origins = [
        0,
        -20,
        Timestamp::STORABLE.start.0 + 10,
        1_600_000_000_000_000,
    ];
    let shape = (
        select(&[2i64, 6, 40, 2000]),
        select(&[1i64, 8, 200]),
        select(origins.to_vec()),
        1..4i64,
    );
    shape.prop_flat_map(move |(nodes, times, origin, step)| {
        let edge = (0..nodes, 0..nodes, 0..times).prop_map(move |(src, dst, tick)| InputEdge {
            src: ids.name(src),
            dst: ids.name(dst),
            ts: Timestamp(origin + tick * step),
        });
        let sizes = select(&[1usize, 4, 60]);
        vec(sizes.prop_flat_map(move |n| vec(edge.clone(), 0..=n)), 1..9)
    })
}

prop_compose! {
    fn graph()(ids in select(&[Ids::Integers, Ids::Texts]))(
        ids in Just(ids),
        inserts in inserts(ids),
        bipartite in prop::bool::weighted(0.25),
        resolution in prop::option::weighted(0.25, 1..6i64),
        has_properties in any::<bool>(),
    ) -> (GraphSchema, Vec<Vec<InputEdge>>) {
        let schema = GraphSchema {
            ids: Some(match ids { Ids::Integers => IdType::BigInt, Ids::Texts => IdType::Text }),
            resolution: resolution.map(Span),
            bipartite,
            properties: if has_properties { with_properties().properties } else { Vec::new() },
        };
        (schema, inserts)
    }
}

/// Inserts into `g`, and checks what the graph says has changed since each earlier commit.
fn insert_all(store: &Store, inserts: &[Vec<InputEdge>]) {
    let mut versions = Vec::new();
    for (done, edges) in inserts.iter().enumerate() {
        versions.push(store.snapshot("g").unwrap().version());
        assert_eq!(insert(store, "g", edges).unwrap(), edges.len() as u64);
        let graph = store.snapshot("g").unwrap();
        let step = graph.schema().resolution.unwrap_or(Span(1));
        assert_eq!(graph.changed_since(graph.version()), None);
        for (since, version) in versions.iter().enumerate() {
            let added = inserts[since..=done].iter().flatten();
            let earliest = added.map(|edge| edge.ts.floor(step)).min();
            assert_eq!(graph.changed_since(*version), earliest);
        }
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 120,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn look_ups_match_a_list(
        (schema, inserts) in graph(),
        sizes in select(vec![SegmentConfig::default(), TINY, TINY]),
    ) {
        let database = Database::new();
        let (before, after) = inserts.split_at(inserts.len() / 2);
        let store = database.writer().with_segment_config(sizes);
        create(&store, "g", &schema, &[]);
        insert_all(&store, before);
        check(&store.snapshot("g").unwrap(), &before.concat(), 4);
        drop(store);

        let store = database.writer().with_segment_config(sizes);
        insert_all(&store, after);
        check(&store.snapshot("g").unwrap(), &inserts.concat(), 20);
        drop(store);

        let graph = database.reader().snapshot("g").unwrap();
        prop_assert_eq!(graph.schema(), &schema);
        check(&graph, &inserts.concat(), 6);
    }
}

/// Large enough for several blocks, pages, property chunks and fences, and for the parallel build.
#[test]
fn look_ups_match_a_list_in_large_segments() {
    for (nodes, schema) in [(12, GraphSchema::default()), (9000, with_properties())] {
        let (database, edges) = (Database::new(), random_edges(60_000, nodes));
        let store = database.writer();
        // The later inserts have early times and stay separate segments, the last with few nodes.
        let late = [&edges[100..10_000], &edges[20..100], &edges[..20]];
        create(&store, "g", &schema, &edges[10_000..]);
        for edges in late {
            insert(&store, "g", edges).unwrap();
        }
        drop(store);
        let arrived = [&edges[10_000..], &late.concat()].concat();
        check(&database.writer().snapshot("g").unwrap(), &arrived, 5);
    }
}

#[test]
fn the_first_edges_decide_the_type_of_ids() {
    let database = Database::new();
    let store = database.writer();
    let edge = |src: &str| InputEdge {
        src: src.to_owned(),
        dst: "9007199254740993".to_owned(),
        ts: Timestamp(0),
    };
    for (id, expected) in [
        ("-7", IdType::BigInt),
        ("007", IdType::Text),
        ("+7", IdType::Text),
        ("-0", IdType::Text),
        ("9223372036854775808", IdType::Text),
    ] {
        create(&store, id, &GraphSchema::default(), &[edge(id)]);
        let graph = store.snapshot(id).unwrap();
        assert_eq!(graph.schema().ids, Some(expected));
        check(&graph, &[edge(id)], 1);
    }
    let error = insert(&store, "-7", &[edge("1"), edge("x")]).unwrap_err();
    assert!(error.to_string().contains("'x' is not a plainly written"));
    check(&store.snapshot("-7").unwrap(), &[edge("-7")], 1);
}
