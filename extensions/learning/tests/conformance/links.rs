//! What every registered model must do. Most points are faults of public implementations.

use std::sync::Arc;

use libtest_mimic::Trial;
use tidegraph_core::{Monitor, Span, Timestamp};
use tidegraph_learning::Model;
use tidegraph_storage::{Access, NodeId, Side, Store};

use crate::conformance::fixture::{
    Event, START, STEP, TestGraph, assert_close, assert_refused, copy, forum, metadata_value,
    noise, range_of,
};

const EDGES: usize = 600;

pub fn trials(kinds: &[&'static str]) -> Vec<Trial> {
    let checks = named![
        fn(&'static str);
        later_and_simultaneous_edges_change_no_score,
        order_number_and_batching_change_no_score,
        the_epoch_of_the_clock_changes_no_score,
        a_reopened_or_imported_model_scores_the_same,
        random_edges_cannot_be_predicted,
        structure_is_learned_and_passes_one_sigmoid,
        a_hub_is_read_at_its_newest_edges,
        the_order_of_inserts_changes_no_score,
        unseen_and_not_yet_seen_nodes_score_alike,
        the_seed_decides_the_weights,
        no_edge_inside_the_lead_changes_a_score,
        a_step_that_reaches_into_the_lead_is_not_read,
        test_edges_do_not_affect_training,
        every_strategy_trains,
        recommend_ranks_every_receiver,
        recommend_keeps_to_possible_edges,
        embeddings_are_given_or_refused,
    ];
    let for_kind = |kind: &'static str| {
        checks.map(|(name, check)| {
            crate::conformance::trial(format!("conformance::links::{kind}::{name}"), move || {
                check(kind)
            })
        })
    };
    kinds.iter().copied().flat_map(for_kind).collect()
}

/// The networks' matrix products round differently in batches of different sizes.
fn tolerance(kind: &str) -> f64 {
    if matches!(kind, "pulse" | "edgebank") {
        0.0
    } else {
        1e-5
    }
}

fn has_weights(kind: &str) -> bool {
    kind != "edgebank"
}

fn trained(kind: &str, options: &str) -> (Vec<Event>, TestGraph, Arc<Model>) {
    let events = forum(EDGES);
    let fixture = TestGraph::of(&events);
    let model = fixture.train(kind, options);
    (events, fixture, model)
}

/// Edges from all over the graph, and as many links that are none.
fn queries(events: &[Event]) -> Vec<Event> {
    let others = events.iter().rev();
    let pairs = events.iter().zip(others).step_by(5);
    pairs
        .flat_map(|(edge, other)| [*edge, (edge.0, other.1, edge.2)])
        .collect()
}

fn at(events: &[Event], ts: Timestamp) -> Vec<Event> {
    events
        .iter()
        .map(|(src, dst, _)| (*src, *dst, ts))
        .collect()
}

fn before(events: &[Event], ts: Timestamp) -> Vec<Event> {
    events
        .iter()
        .copied()
        .filter(|event| event.2 < ts)
        .collect()
}

fn later_and_simultaneous_edges_change_no_score(kind: &'static str) {
    let (events, fixture, model) = trained(kind, "");
    for cut in [130, 380, 560] {
        let ts = events[cut].2;
        let asked = at(&events[cut - 20..cut + 20], ts);
        let past = TestGraph::of(&before(&events, ts));
        assert_close(
            &fixture.score(&model, &asked),
            &past.score(&copy(&model), &asked),
            tolerance(kind),
        );
    }
}

fn order_number_and_batching_change_no_score(kind: &'static str) {
    let (events, fixture, model) = trained(kind, "");
    let mut asked = queries(&events);
    let mut together = fixture.score(&model, &asked);
    for size in [1, 7] {
        let apart = asked
            .chunks(size)
            .flat_map(|some| fixture.score(&model, some));
        assert_close(&Vec::from_iter(apart), &together, tolerance(kind));
    }
    asked.reverse();
    together.reverse();
    assert_close(
        &fixture.score(&model, &asked.repeat(3)),
        &together.repeat(3),
        tolerance(kind),
    );
    assert!(fixture.score(&model, &[]).is_empty());
}

fn the_epoch_of_the_clock_changes_no_score(kind: &'static str) {
    let (events, fixture, model) = trained(kind, "");
    for weeks in [2800, -2800] {
        let shifted = Vec::from_iter(
            events
                .iter()
                .map(|(src, dst, ts)| (*src, *dst, *ts + Span::WEEK * weeks)),
        );
        let other = TestGraph::of(&shifted);
        let scores = other.score(&other.train(kind, ""), &queries(&shifted));
        assert_close(
            &scores,
            &fixture.score(&model, &queries(&events)),
            tolerance(kind),
        );
    }
}

fn a_reopened_or_imported_model_scores_the_same(kind: &'static str) {
    let (events, fixture, model) = trained(kind, "lead = 1 hour");
    let expected = fixture.score(&model, &queries(&events));
    let TestGraph {
        graph,
        store,
        folder,
    } = fixture;
    let stored = tidegraph_storage::NewModel {
        graph: "g",
        tables: &[],
        description: &model.description(),
        weights: &model.weights().unwrap(),
    };
    (store.put_model("m", false, stored, &Default::default())).unwrap();
    drop((graph, store));
    let store = Store::open(folder.path(), Access::ReadOnly).unwrap();
    let weights = store.weights_at(&store.latest().unwrap(), "m");
    let (stored, weights) = (
        store.latest().unwrap().model("m").unwrap(),
        weights.unwrap().unwrap(),
    );
    let fixture = TestGraph {
        graph: store.snapshot("g").unwrap(),
        store,
        folder,
    };
    let loaded = Model::load(&stored.description, &weights).unwrap();
    let imported = Model::import(&model.export().unwrap(), &fixture.graph).unwrap();
    for copy in [loaded, imported] {
        assert_eq!(fixture.score(&copy, &queries(&events)), expected);
        assert_eq!(metadata_value(&copy, "kind").unwrap(), kind);
    }
}

fn random_edges_cannot_be_predicted(kind: &'static str) {
    let fixture = TestGraph::of(&noise(3000));
    let model = fixture.train(kind, "negatives = random; split = 40/10/50; epochs = 2");
    let auc = fixture.evaluate(&model, "negatives = random").values("auc")[0];
    assert!((auc - 0.5).abs() < 0.04, "{auc}");
}

fn structure_is_learned_and_passes_one_sigmoid(kind: &'static str) {
    let fixture = TestGraph::of(&forum(2000));
    let model = fixture.train(kind, "negatives = random; epochs = 5");
    let auc = fixture.evaluate(&model, "negatives = random").values("auc")[0];
    assert!(auc > if has_weights(kind) { 0.75 } else { 0.55 }, "{auc}");
    // A second sigmoid would hold every score between 0.5 and 0.732.
    let scores = fixture
        .evaluate(&model, "negatives = random; detail = true")
        .values("score");
    assert!(scores.iter().all(|score| (0.0..=1.0).contains(score)));
    assert!(scores.iter().any(|score| *score < 0.4) && scores.iter().any(|score| *score > 0.75));
}

fn a_hub_is_read_at_its_newest_edges(kind: &'static str) {
    let (mut events, _, model) = trained(kind, "");
    let end = events[EDGES - 1].2;
    events.extend((1..500).map(|index| (1000 + index, 0, end + STEP * index as i64)));
    let last = end + STEP * 500;
    let score_after = |sender: u64, ts: Timestamp| {
        let fixture = TestGraph::of(&[&events[..], &[(sender, 0, ts)]].concat());
        fixture.score(
            &copy(&model),
            &[(5000, 0, last + STEP), (5001, 0, last + STEP)],
        )
    };
    let scores = score_after(5000, last);
    assert_ne!(scores[0], scores[1]);
    if has_weights(kind) {
        // Only the hub's own history tells a stranger when its newest edge came.
        assert_ne!(scores[1], score_after(5000, last - STEP * 2)[1]);
    }
}

fn the_order_of_inserts_changes_no_score(kind: &'static str) {
    let reads_features = has_weights(kind);
    let options = if reads_features {
        "features = weight"
    } else {
        ""
    };
    let (events, fixture, model) = trained(kind, options);
    let mut stats = Vec::from_iter(events.chunk_by(|left, right| left.2 == right.2));
    stats.sort_by_key(|tied| (tied[0].2.0 / STEP.0 * 7919) % 101);
    let cut = stats.len() * 9 / 10;
    let scrambled = TestGraph::build(
        &[&stats[..cut].concat(), &stats[cut..].concat()],
        false,
        1.0,
    );
    let (asked, expected) = (queries(&events), fixture.score(&model, &queries(&events)));
    assert_close(
        &scrambled.score(&copy(&model), &asked),
        &expected,
        tolerance(kind),
    );
    if reads_features {
        assert_ne!(
            TestGraph::build(&[&events], false, -1.0).score(&copy(&model), &asked),
            expected
        );
    }
}

fn unseen_and_not_yet_seen_nodes_score_alike(kind: &'static str) {
    let (mut events, _, model) = trained(kind, "");
    let ts = events[EDGES - 1].2 + STEP;
    events.extend([(700, 0, ts), (700, 700, ts), (1, 701, ts + STEP)]);
    let (fixture, model) = (TestGraph::of(&events), copy(&model));
    let ask = |one, two| {
        fixture.score(
            &model,
            &[(one, 0, ts), (0, one, ts), (one, one, ts), (one, two, ts)],
        )
    };
    assert!(
        ask(900, 901)
            .iter()
            .all(|score| (0.0..=1.0).contains(score))
    );
    assert_close(&ask(700, 701), &ask(900, 901), tolerance(kind));
    let extremes = [Timestamp::MIN, START, Timestamp::MAX].map(|ts| (0, 1, ts));
    assert!(
        fixture
            .score(&model, &extremes)
            .iter()
            .all(|score| (0.0..=1.0).contains(score))
    );
}

fn the_seed_decides_the_weights(kind: &'static str) {
    let (_, fixture, model) = trained(kind, "seed = 4; epochs = 2");
    let weights = |options| fixture.train(kind, options).weights().unwrap();
    assert!(weights("seed = 4; epochs = 2") == model.weights().unwrap());
    assert_eq!(
        weights("seed = 5; epochs = 2") != model.weights().unwrap(),
        has_weights(kind)
    );
}

fn no_edge_inside_the_lead_changes_a_score(kind: &'static str) {
    let (events, fixture, model) = trained(kind, "lead = 1 day");
    let ts = events[550].2;
    let asked = at(&events[400..560], ts);
    let scores = fixture.score(&model, &asked);
    let known = TestGraph::of(&before(&events, ts - Span::DAY));
    assert_close(
        &known.score(&copy(&model), &asked),
        &scores,
        tolerance(kind),
    );
    let less = TestGraph::of(&before(&events, ts - Span::HOUR * 30));
    assert_ne!(less.score(&copy(&model), &asked), scores);
    let best = |fixture: &TestGraph| {
        let best = copy(&model)
            .recommend(
                &fixture.graph,
                fixture.node(1),
                ts,
                1000,
                &Monitor::default(),
            )
            .unwrap();
        Vec::from_iter(best.into_iter().map(|(_, score)| score))
    };
    assert_close(&best(&known), &best(&fixture), tolerance(kind));
}

/// An edge at 9:50 is stored at 9:00, yet lies inside a lead of 20 minutes before 10:00.
fn a_step_that_reaches_into_the_lead_is_not_read(kind: &'static str) {
    let (events, lead) = (forum(EDGES), Span::MINUTE * 20);
    let fixture = TestGraph::coarse(&events, Span::HOUR);
    let model = fixture.train(kind, &format!("lead = {lead}"));
    let late = |event: &&Event| event.2 >= event.2.floor(Span::HOUR) + Span::MINUTE * 40;
    for (_, _, inside) in events[300..].iter().filter(late).take(4) {
        let ts = inside.floor(Span::HOUR) + Span::HOUR;
        let asked = at(&events[280..340], ts);
        let known = TestGraph::coarse(&before(&events, ts - lead), Span::HOUR);
        let scores = known.score(&copy(&model), &asked);
        assert_close(&fixture.score(&model, &asked), &scores, tolerance(kind));
    }
}

fn test_edges_do_not_affect_training(kind: &'static str) {
    let events = forum(EDGES);
    let (validate_from, test_from) = (events[400].2, events[520].2);
    let options = format!("validate_from = {validate_from}; test_from = {test_from}; epochs = 2");
    let model = TestGraph::of(&events).train(kind, &options);
    // Each known edge recurs in the test range, where offset and temporal negatives would meet it.
    let mut changed = before(&events, test_from);
    let echoes = events[300..520]
        .iter()
        .map(|(src, dst, ts)| (*src, *dst, *ts + Span::HOUR * 12));
    changed.extend(echoes.filter(|echo| echo.2 >= test_from));
    let other = TestGraph::of(&changed).train(kind, &options);
    assert!(other.weights().unwrap() == model.weights().unwrap());
    assert_eq!(
        metadata_value(&other, "val_ap"),
        metadata_value(&model, "val_ap")
    );

    let once = format!("validate_from = {validate_from}; test_from = {test_from}");
    changed.retain(|event| event.2 <= validate_from || event.2 >= test_from);
    let [first, second] =
        [&events, &changed].map(|events| TestGraph::of(events).train(kind, &once));
    assert!(first.weights().unwrap() == second.weights().unwrap());
    assert_eq!(range_of(&first, "train").unwrap().end, validate_from);
}

fn every_strategy_trains(kind: &'static str) {
    let fixture = TestGraph::of(&forum(300));
    for negatives in [
        "historical",
        "inductive",
        "random + historical",
        "dins-temporal",
        "dins-sender",
    ] {
        let trained = fixture
            .try_train(
                kind,
                &format!("negatives = {negatives}"),
                &Monitor::default(),
            )
            .unwrap();
        assert_eq!(trained.epochs.num_rows(), usize::from(has_weights(kind)));
        assert_eq!(
            metadata_value(&trained.model, "val_ap").is_some(),
            has_weights(kind)
        );
        let ranking = fixture.evaluate(
            &Arc::new(trained.model),
            "negatives = ranking; per_edge = 5",
        );
        assert!(ranking.values("mrr")[0] >= 1.0 / 6.0);
    }
}

fn recommend_ranks_every_receiver(kind: &'static str) {
    // Trained against receivers alone, a model has one head, so score() is an oracle.
    let (events, fixture, model) = trained(kind, "negatives = random");
    let (node, ts) = (events[399].1, events[400].2);
    let mut seen = Vec::from_iter(
        before(&events, ts)
            .iter()
            .flat_map(|event| [event.0, event.1]),
    );
    seen.sort_unstable();
    seen.dedup();
    seen.retain(|other| *other != node);
    let ranked = model
        .recommend(
            &fixture.graph,
            fixture.node(node),
            ts,
            usize::MAX,
            &Monitor::default(),
        )
        .unwrap();
    let (mut names, scores): (Vec<u64>, Vec<f64>) = ranked
        .iter()
        .map(|(other, score)| (fixture.graph.name(*other).parse::<u64>().unwrap(), *score))
        .unzip();
    let asked = Vec::from_iter(names.iter().map(|other| (node, *other, ts)));
    assert_close(&scores, &fixture.score(&model, &asked), tolerance(kind));
    assert!(scores.is_sorted_by(|left, right| left >= right));
    names.sort_unstable();
    assert_eq!(names, seen);
    let best = |node, ts, k| {
        model
            .recommend(&fixture.graph, node, ts, k, &Monitor::default())
            .unwrap()
    };
    assert_eq!(best(fixture.node(node), ts, 5), ranked[..5]);
    assert_eq!(best(NodeId::UNSEEN, ts, 3).len(), 3);
    assert!(
        best(fixture.node(node), ts, 0).is_empty() && best(fixture.node(node), START, 5).is_empty()
    );
}

fn recommend_keeps_to_possible_edges(kind: &'static str) {
    let fixture = TestGraph::build(&[&forum(300)], true, 1.0);
    let (model, graph) = (fixture.train(kind, ""), &fixture.graph);
    for (side, other) in [(Side::Src, Side::Dst), (Side::Dst, Side::Src)] {
        let best = model
            .recommend(
                graph,
                graph.node(side, "0").unwrap(),
                graph.now(),
                1000,
                &Monitor::default(),
            )
            .unwrap();
        assert!(best.len() > 10 && best.iter().all(|(node, _)| graph.side(*node) == other));
    }
}

fn embeddings_are_given_or_refused(kind: &'static str) {
    let (events, fixture, model) = trained(kind, "");
    let nodes = [fixture.node(0), NodeId::UNSEEN].map(|node| (node, events[500].2));
    let embedded = model.embed(&fixture.graph, &nodes, &Monitor::default());
    match model.embedding_width() {
        Ok(width) => {
            let (values, _) = embedded.unwrap();
            assert_eq!(values.len(), 2 * width);
            assert_ne!(values[..width], values[width..]);
        }
        Err(_) => assert_refused(embedded, "pairs of nodes"),
    }
}
