//! `EVALUATE` against its own detail rows and against the rules for its negatives.

use std::collections::HashSet;
use std::sync::Arc;

use libtest_mimic::Trial;
use tidegraph_core::{Monitor, Span, TimeRange};
use tidegraph_learning::Model;

use crate::conformance::fixture::{
    Event, ResultTable, START, STEP, TestGraph, assert_close, assert_refused, forum, range_of,
};
use crate::metrics::{naive_ap, naive_auc};
use crate::rules::{RULES, rule_scores};

pub fn trials() -> Vec<Trial> {
    trials![evaluation:
        metrics_follow_from_the_detail_rows,
        offsets_follow_their_rules,
        default_offsets_fit_the_grid,
        every_model_gets_the_same_negatives,
        a_constant_scorer_is_at_chance,
        ranks_follow_from_the_detail_rows,
        the_baseline_respects_the_lead,
        unseen_nodes_can_be_dropped,
        inductive_pairs_are_new_since_validation,
        missing_pairs_are_replaced_only_under_dyglib,
        dyglib_takes_means_over_batches_of_200,
        under_dyglib_edgebank_sees_only_earlier_batches,
        a_user_item_graph_gets_no_impossible_negative,
        bad_requests_are_refused,
    ]
}

pub fn setting(kind: &str, options: &str) -> (Vec<Event>, TestGraph, Arc<Model>) {
    let events = forum(1500);
    let fixture = TestGraph::of(&events);
    let model = fixture.train(kind, options);
    (events, fixture, model)
}

/// The samples of one kind.
pub fn of_kind(detail: &ResultTable, kind: &str) -> Vec<Event> {
    let rows = detail.events().into_iter().zip(detail.texts("kind"));
    rows.filter(|(_, other)| other == kind)
        .map(|(event, _)| event)
        .collect()
}

/// The labels and `scores` of the edges and of the negatives of `kind`.
fn against(detail: &ResultTable, scores: &[f64], kind: &str) -> (Vec<bool>, Vec<f64>) {
    let rows = detail
        .texts("kind")
        .into_iter()
        .zip(detail.values("label"))
        .zip(scores);
    let rows =
        rows.filter(|((other, label), _)| *label == 1.0 || other == kind || kind == "overall");
    rows.map(|((_, label), score)| (label == 1.0, *score))
        .unzip()
}

/// EdgeBank by a scan.
fn repeats(events: &[Event], asked: &[Event], lead: Span) -> Vec<f64> {
    let is_repeat = |(src, dst, ts): &Event| {
        events
            .iter()
            .any(|edge| (edge.0, edge.1) == (*src, *dst) && edge.2 < *ts - lead)
    };
    asked
        .iter()
        .map(|event| f64::from(is_repeat(event)))
        .collect()
}

fn metrics_follow_from_the_detail_rows() {
    let seven = "sender receiver loop 6h 12h 24h overall";
    for (kind, options, lead) in [
        ("pulse", "", Span(0)),
        ("edgebank", "lead = 1 day", Span::DAY),
    ] {
        let (events, fixture, model) = setting(kind, options);
        for (negatives, kinds) in [
            ("dins", seven),
            ("random", "random"),
            ("historical", "historical"),
            ("inductive", "inductive"),
        ] {
            let summary = fixture.evaluate(&model, &format!("negatives = {negatives}"));
            let detail =
                fixture.evaluate(&model, &format!("negatives = {negatives}; detail = true"));
            assert_eq!(
                summary.names(),
                "kind positives negatives auc floor_auc ap mrr hits_10 recall_k ndcg_k floor_mrr \
                 floor_recall_k floor_ndcg_k floor_rule"
            );
            assert_eq!(detail.names(), "src dst ts label kind score");
            assert_eq!(summary.texts("kind").join(" "), kinds);
            let scores = detail.values("score");
            let rules = rule_scores(&events, &detail.events(), lead);
            assert_eq!(scores, fixture.score(&model, &detail.events()));
            for (kind, rule) in kinds.split(' ').zip(summary.texts("floor_rule")) {
                let (labels, scores) = against(&detail, &scores, kind);
                let floors =
                    (rules.each_ref()).map(|it| naive_auc(&labels, &against(&detail, it, kind).1));
                let floor = floors[RULES.iter().position(|name| *name == rule).unwrap()];
                assert!(floors.iter().all(|other| *other < floor + 1e-12));
                let positives = labels.iter().filter(|label| **label).count() as f64;
                let expected = [
                    positives,
                    labels.len() as f64 - positives,
                    naive_auc(&labels, &scores),
                    floor,
                    naive_ap(&labels, &scores),
                ];
                let ours = ["positives", "negatives", "auc", "floor_auc", "ap"]
                    .map(|column| summary.at(kind, column).unwrap());
                assert_close(&ours, &expected, 1e-12);
                assert_eq!(summary.at(kind, "mrr"), None);
            }
        }
    }
}

fn offsets_follow_their_rules() {
    let (events, fixture, model) = setting("edgebank", "");
    let offsets = "offsets = 20 minutes, 1 day, 15 minutes, 70 days";
    let range = TimeRange::new(events[1000].2, events[1450].2);
    let evaluate = |more: &str| {
        fixture
            .try_evaluate(&model, Some(range), &format!("{offsets}{more}"))
            .unwrap()
    };
    let (summary, detail) = (evaluate(""), evaluate("; detail = true"));
    let edges = Vec::from_iter(
        events
            .iter()
            .copied()
            .filter(|event| range.contains(event.2)),
    );
    assert_eq!(of_kind(&detail, "edge"), edges);
    for (kind, offset) in [("20m", STEP * 2), ("24h", Span::DAY)] {
        let later = edges
            .iter()
            .map(|(src, dst, ts)| (*src, *dst, *ts + offset));
        let expected = Vec::from_iter(
            later.filter(|event| event.2 <= edges[edges.len() - 1].2 && !events.contains(event)),
        );
        assert!(expected.len() < edges.len());
        assert_eq!(of_kind(&detail, kind), expected);
    }
    for kind in ["15m", "70d"] {
        assert_eq!(summary.at(kind, "negatives"), Some(0.0));
        assert_eq!(
            ["auc", "floor_auc", "ap"].map(|column| summary.at(kind, column)),
            [None; 3]
        );
    }
}

fn default_offsets_fit_the_grid() {
    for (step, kinds, measured) in [
        (Span::DAY, "6h 12h 24h", 1),
        (Span::WEEK, "7d", 1),
        (Span::MINUTE * 7, "364m 721m 1442m", 3),
    ] {
        let events = forum(3000).into_iter();
        let events =
            events.map(|(src, dst, ts)| (src, dst, START + step * ((ts - START).0 / STEP.0)));
        let fixture = TestGraph::of(&Vec::from_iter(events));
        let summary = fixture.evaluate(&fixture.train("edgebank", ""), "");
        let expected = format!("sender receiver loop {kinds} overall");
        assert_eq!(summary.texts("kind").join(" "), expected);
        assert_eq!(
            summary.numbers("auc").iter().flatten().count(),
            4 + measured
        );
    }
}

fn every_model_gets_the_same_negatives() {
    let (_, fixture, bank) = setting("edgebank", "");
    let pulse = fixture.train("pulse", "seed = 9; negatives = random");
    let samples = |model, seed| {
        fixture
            .evaluate(model, &format!("detail = true; seed = {seed}"))
            .events()
    };
    assert_eq!(samples(&bank, 1), samples(&pulse, 1));
    assert_ne!(samples(&bank, 1), samples(&bank, 2));
}

fn a_constant_scorer_is_at_chance() {
    // With a lead longer than the graph, no pair has ever occurred.
    let (_, fixture, model) = setting("edgebank", "lead = 1000 days");
    assert_eq!(fixture.evaluate(&model, "").values("auc"), [0.5; 7]);
    let ranking = fixture.evaluate(&model, "negatives = ranking");
    assert_close(&ranking.values("mrr"), &[1.0 / 51.0], 1e-12);
    assert_eq!(ranking.values("hits_10"), [0.0]);
    assert_eq!(
        ranking.values("negatives")[0],
        100.0 * ranking.values("positives")[0]
    );
}

fn ranks_follow_from_the_detail_rows() {
    let (_, fixture, model) = setting("pulse", "epochs = 3");
    let summary = fixture.evaluate(&model, "negatives = ranking; per_edge = 30");
    let detail = fixture.evaluate(&model, "negatives = ranking; per_edge = 30; detail = true");
    let scores = detail.values("score");
    let (edges, candidates) = scores.split_at(scores.len() / 31);
    let ranks = Vec::from_iter(
        edges
            .iter()
            .zip(candidates.chunks(30))
            .map(|(own, candidates)| {
                let ahead = candidates
                    .iter()
                    .filter(|candidate| *candidate > own)
                    .count();
                let not_behind = candidates
                    .iter()
                    .filter(|candidate| *candidate >= own)
                    .count();
                1.0 + (ahead + not_behind) as f64 / 2.0
            }),
    );
    let mean =
        |of: fn(f64) -> f64| ranks.iter().map(|rank| of(*rank)).sum::<f64>() / ranks.len() as f64;
    assert_close(&summary.values("mrr"), &[mean(f64::recip)], 1e-12);
    assert_close(
        &summary.values("hits_10"),
        &[mean(|rank| f64::from(rank <= 10.0))],
        1e-12,
    );
    assert!(summary.values("mrr")[0] > 0.4);

    // Ranking and recommend() use the second head, and score() the first.
    let (src, dst, ts) = detail
        .events()
        .into_iter()
        .find(|edge| edge.0 != edge.1)
        .unwrap();
    let row = detail
        .events()
        .iter()
        .position(|event| *event == (src, dst, ts))
        .unwrap();
    let all = model
        .recommend(
            &fixture.graph,
            fixture.node(src),
            ts,
            usize::MAX,
            &Monitor::default(),
        )
        .unwrap();
    assert!(all.contains(&(fixture.node(dst), scores[row])));
    assert_ne!(fixture.score(&model, &[(src, dst, ts)]), [scores[row]]);
}

fn the_baseline_respects_the_lead() {
    let (events, fixture, model) = setting("edgebank", "lead = 1 day");
    let detail = fixture.evaluate(&model, "detail = true");
    assert_eq!(
        detail.values("score"),
        repeats(&events, &detail.events(), Span::DAY)
    );
}

fn unseen_nodes_can_be_dropped() {
    let (events, fixture, model) = setting("edgebank", "");
    let [train, test] = ["train", "test"].map(|part| range_of(&model, part).unwrap());
    let trained_on = events.iter().filter(|event| train.contains(event.2));
    let seen: HashSet<u64> = trained_on.flat_map(|event| [event.0, event.1]).collect();
    let is_seen = |event: &Event| seen.contains(&event.0) && seen.contains(&event.1);
    let kept = Vec::from_iter(
        events
            .iter()
            .copied()
            .filter(|event| test.contains(event.2) && is_seen(event)),
    );
    for options in [
        "negatives = dins",
        "negatives = historical",
        "protocol = dyglib",
    ] {
        let detail = fixture.evaluate(
            &model,
            &format!("{options}; unseen_nodes = drop; detail = true"),
        );
        assert!(detail.events().iter().all(is_seen));
        assert_eq!(of_kind(&detail, "edge"), kept);
    }
    assert!(
        !fixture
            .evaluate(&model, "detail = true")
            .events()
            .iter()
            .all(is_seen)
    );
}

fn inductive_pairs_are_new_since_validation() {
    let (events, fixture, model) = setting("edgebank", "split = 40/20/40");
    let since = range_of(&model, "validation").unwrap().end;
    let range = Some(TimeRange::since(events[1300].2));
    let detail = fixture
        .try_evaluate(
            &model,
            range,
            "negatives = inductive; batch_size = 50; detail = true",
        )
        .unwrap();
    let negatives = of_kind(&detail, "inductive");
    assert!(negatives.len() >= 200);
    for (src, dst, ts) in negatives {
        let first = events
            .iter()
            .find(|edge| (edge.0, edge.1) == (src, dst))
            .unwrap()
            .2;
        assert!(since <= first && first < ts);
    }
}

/// EdgeBank scores every pair that has occurred 1, so a 0 marks a random receiver.
fn missing_pairs_are_replaced_only_under_dyglib() {
    let (_, fixture, model) = setting("edgebank", "");
    let scores = |given: &str| {
        let detail = fixture.evaluate(
            &model,
            &format!("negatives = inductive; detail = true{given}"),
        );
        fixture.score(&model, &of_kind(&detail, "inductive"))
    };
    let (own, dyglib) = (scores(""), scores("; protocol = dyglib"));
    assert!(own.iter().all(|score| *score == 1.0) && dyglib.contains(&0.0));
    assert!(own.len() < dyglib.len() && own.len() > dyglib.len() * 3 / 4);
}

fn dyglib_takes_means_over_batches_of_200() {
    let (events, fixture, model) = setting("pulse", "split = 50/15/35");
    let detail = fixture.evaluate(&model, "protocol = dyglib; detail = true");
    let (labels, scores) = against(&detail, &detail.values("score"), "random");
    let with = |label| {
        Vec::from_iter(
            (0..labels.len())
                .filter(|row| labels[*row] == label)
                .map(|row| scores[row]),
        )
    };
    let (edges, negatives) = (with(true), with(false));
    assert!(edges.len() > 400 && edges.len() == negatives.len());
    let mean = |metric: fn(&[bool], &[f64]) -> f64| {
        let batches = edges.chunks(200).zip(negatives.chunks(200));
        let each = batches.map(|(up, down)| {
            metric(
                &[vec![true; up.len()], vec![false; up.len()]].concat(),
                &[up, down].concat(),
            )
        });
        each.sum::<f64>() / 3.0
    };
    let summary = fixture.evaluate(&model, "protocol = dyglib");
    assert_close(
        &[summary.values("auc")[0], summary.values("ap")[0]],
        &[mean(naive_auc), mean(naive_ap)],
        1e-12,
    );

    let many = of_kind(
        &fixture.evaluate(&model, "protocol = dyglib; per_edge = 20; detail = true"),
        "random",
    );
    let drawn: HashSet<u64> = many.iter().map(|event| event.1).collect();
    assert_eq!(drawn, events.iter().map(|event| event.1).collect());
    assert!(many.iter().any(|negative| events.contains(negative)));
}

fn under_dyglib_edgebank_sees_only_earlier_batches() {
    let (events, fixture, model) = setting("edgebank", "split = 50/10/40");
    let detail = fixture.evaluate(&model, "protocol = dyglib; detail = true");
    let (_, scores) = against(&detail, &detail.values("score"), "random");
    let (edges, kinds) = (of_kind(&detail, "edge"), detail.texts("kind"));
    for kind in ["edge", "random"] {
        let links = of_kind(&detail, kind);
        let expected = links.iter().enumerate().map(|(index, link)| {
            let start = edges[index / 200 * 200].2;
            let is_known = |it: &Event| (it.0, it.1) == (link.0, link.1) && it.2 < start;
            f64::from(events.iter().any(is_known))
        });
        let found = scores.iter().zip(&kinds).filter(|(_, it)| *it == kind);
        let found = Vec::from_iter(found.map(|(score, _)| *score));
        assert_eq!(found, Vec::from_iter(expected));
        assert_ne!(found, fixture.score(&model, &links));
    }
}

fn a_user_item_graph_gets_no_impossible_negative() {
    let events = Vec::from_iter(
        forum(800)
            .into_iter()
            .map(|(user, item, ts)| (user, 1000 + item, ts)),
    );
    let fixture = TestGraph::of(&events);
    let model = fixture.train("pulse", "");
    for negatives in [
        "dins",
        "random",
        "historical",
        "inductive",
        "ranking",
        "all",
    ] {
        let detail = fixture.evaluate(&model, &format!("negatives = {negatives}; detail = true"));
        assert!(
            detail
                .events()
                .iter()
                .all(|(user, item, _)| *user < 1000 && *item >= 1000)
        );
    }
    assert_eq!(fixture.evaluate(&model, "").at("loop", "auc"), None);
    let best = |node| {
        model
            .recommend(
                &fixture.graph,
                fixture.node(node),
                fixture.graph.now(),
                500,
                &Monitor::default(),
            )
            .unwrap()
    };
    assert!(
        best(0)
            .iter()
            .all(|(item, _)| fixture.graph.receivers().contains(item.0))
    );
    assert!(!best(0).is_empty() && best(1000).is_empty());
}

fn bad_requests_are_refused() {
    let (_, fixture, model) = setting("edgebank", "");
    for (options, words) in [
        ("negatives = rankin", "did you mean ranking"),
        ("detial = true", "did you mean detail"),
        ("negatives = random; per_edge = 0", "per_edge"),
        ("per_edge = 5", "does not apply"),
        ("negatives = random; offsets = 1 hour", "offsets"),
        ("offsets = 1 day, 24 hours", "twice"),
        ("protocol = dyglib; negatives = dins", "protocol"),
        ("protocol = dyglib; negatives = all", "protocol"),
        ("protocol = tgb; negatives = all", "per_edge as large"),
        ("negatives = all; per_edge = 5", "does not apply"),
        ("negatives = all; k = 0", "at least 1"),
        ("k = 5", "applies only to"),
        ("negatives_from = t; negatives = random", "applies only to"),
        ("negatives_from = t; per_edge = 5", "does not apply"),
        ("negatives_from = t", "no table named t"),
    ] {
        assert_refused(fixture.try_evaluate(&model, None, options), words);
    }
    assert_refused(
        fixture.try_evaluate(&model, Some(TimeRange::before(START)), ""),
        "holds no edges",
    );
    assert_refused(
        fixture.try_evaluate(&fixture.train("edgebank", "split = 100/0/0"), None, ""),
        "no test range",
    );
}
