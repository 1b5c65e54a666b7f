//! The Temporal Graph Benchmark's split and negatives, against their rules.

use std::collections::{BTreeMap, BTreeSet};

use libtest_mimic::Trial;
use tidegraph_core::{Monitor, Span};

use crate::conformance::fixture::{Event, START, TestGraph, assert_refused, forum, range_of};
use crate::evaluation::{of_kind, setting};
use crate::ranking::{check_row, shared_lists};

pub fn trials() -> Vec<Trial> {
    trials![tgb:
        edges_at_a_cut_go_to_the_earlier_part,
        up_to_half_of_the_negatives_are_training_receivers,
        draws_are_uniform,
    ]
}

fn edges_at_a_cut_go_to_the_earlier_part() {
    for size in [41, 101, 137, 500, 1201] {
        let events = forum(size);
        let model = TestGraph::of(&events).train("edgebank", "protocol = tgb");
        let [validation, test] = [70, 85].map(|percent| events[(size - 1) * percent / 100].2);
        for (src, dst, ts) in events {
            let part = usize::from(ts > validation) + usize::from(ts > test);
            let range = range_of(&model, ["train", "validation", "test"][part]).unwrap();
            assert!(range.contains(ts), "{src} {dst} {ts} of {size}");
        }
    }
    let train = |events: &[Event], given: &str| {
        TestGraph::of(events).try_train("edgebank", given, &Monitor::default())
    };
    let both = train(&forum(100), "protocol = tgb; split = 80/10/10");
    assert_refused(both, "places the cuts itself");
    let tied = train(&[(1, 2, START); 30], "protocol = tgb");
    assert_refused(tied, "too few different times");
}

fn up_to_half_of_the_negatives_are_training_receivers() {
    let (events, fixture, model) = setting("pulse", "protocol = tgb");
    let train = range_of(&model, "train").unwrap();
    let pool = BTreeSet::from_iter(events.iter().map(|edge| edge.1));
    for (per_edge, part) in [
        (1, "test"),
        (7, "test"),
        (40, "validation"),
        (pool.len(), "test"),
    ] {
        let given = format!("protocol = tgb; per_edge = {per_edge}; part = {part}");
        let detail = fixture.evaluate(&model, &format!("{given}; detail = true"));
        let (links, lists) = (detail.events(), shared_lists(&detail));
        for (edge, negatives) in &lists {
            let (src, _, ts) = links[*edge];
            let negatives = negatives.as_ref().unwrap();
            let drawn = BTreeSet::from_iter(negatives.iter().map(|row| links[*row].1));
            let sent = Vec::from_iter(events.iter().filter(|edge| edge.0 == src));
            let mut valid = pool.clone();
            valid.retain(|dst| !sent.contains(&&(src, *dst, ts)));
            assert!(drawn.len() == negatives.len() && drawn.is_subset(&valid));
            assert_eq!(drawn.len(), per_edge.min(valid.len()));
            let is_trained =
                |dst: &&u64| sent.iter().any(|it| it.1 == **dst && train.contains(it.2));
            let [drawn, valid] = [drawn, valid].map(|it| it.iter().filter(is_trained).count());
            let limit = if per_edge < pool.len() {
                per_edge / 2
            } else {
                per_edge
            };
            assert_eq!(drawn, valid.min(limit));
        }
        let summary = fixture.evaluate(&model, &given);
        check_row(&summary, (&detail, &lists), &events, (10, Span(0)));
    }
}

fn draws_are_uniform() {
    // Node 0 trains on the even receivers up to 10, and then sends only to 2.
    let edge = |index: u64| match index {
        ..20 => (index % 2 + 100 * u64::from(index > 10), index + 1000),
        _ => (0, 1002),
    };
    let events = (0..20_000).map(|it| (edge(it).0, edge(it).1, START + Span::MINUTE * it as i64));
    let fixture = TestGraph::of(&Vec::from_iter(events));
    let model = fixture.train("edgebank", "protocol = tgb");
    let negatives = |seed: u64| {
        let given = format!("protocol = tgb; per_edge = 4; detail = true; seed = {seed}");
        of_kind(&fixture.evaluate(&model, &given), "ranking")
    };
    let mut counts = BTreeMap::<u64, f64>::new();
    for (_, dst, _) in negatives(0) {
        *counts.entry(dst - 1000).or_default() += 1.0;
    }
    assert_eq!(counts.len(), 19);
    for (dst, count) in counts {
        let choices = if dst % 2 == 0 && dst <= 10 { 5.0 } else { 14.0 };
        let expected: f64 = 3000.0 * 2.0 / choices;
        assert!((count - expected).abs() < 4.0 * expected.sqrt(), "{dst}");
    }
    assert!(negatives(0) == negatives(0) && negatives(0) != negatives(1));
}
