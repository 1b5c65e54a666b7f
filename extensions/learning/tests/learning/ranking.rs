//! Ranking among all receivers, among sampled ones and among fixed ones, against naive versions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use libtest_mimic::Trial;
use tidegraph_core::{Event as Report, Monitor, Span, TimeRange, Timestamp};
use tidegraph_learning::{Evaluation, FixedNegatives};

use crate::conformance::fixture::{
    Event, ResultTable, START, TestGraph, TestRng, assert_close, assert_refused, forum, options,
    range_of, recording_monitor,
};
use crate::evaluation::{of_kind, setting};
use crate::rules::{RULES, rule_scores};

pub fn trials() -> Vec<Trial> {
    trials![ranking:
        all_known_receivers_are_ranked,
        an_edge_has_the_same_rank_in_any_batch,
        sampled_rankings_have_the_same_metrics_and_floors,
        fixed_negatives_belong_to_their_edges,
        too_many_detail_rows_are_refused,
        the_validation_range_has_a_name,
        ranking_reports_progress_and_can_be_cancelled,
    ]
}

/// An edge and its negatives, as rows of a detail table. A missed edge has none.
pub type List = (usize, Option<Vec<usize>>);

/// The lists of a detail table whose negatives are shared by the edges of a sender and time.
pub fn shared_lists(detail: &ResultTable) -> Vec<List> {
    let (links, kinds, labels) = (
        detail.events(),
        detail.texts("kind"),
        detail.values("label"),
    );
    let mut negatives: HashMap<_, Vec<usize>> = HashMap::new();
    for row in (0..links.len()).filter(|row| labels[*row] == 0.0) {
        let (src, _, ts) = links[row];
        negatives.entry((src, ts)).or_default().push(row);
    }
    let list = |row: usize| {
        let (src, _, ts) = links[row];
        (
            row,
            (kinds[row] == "edge").then(|| negatives[&(src, ts)].clone()),
        )
    };
    let edges = (0..links.len()).filter(|row| labels[*row] == 1.0);
    edges.map(list).collect()
}

/// MRR, recall and NDCG. A tie takes the mean of the places that it spans in the sorted list.
fn naive_metrics(lists: &[List], scores: &[f64], k: usize) -> [f64; 3] {
    let mut means = [0.0; 3];
    for (edge, negatives) in lists {
        let Some(negatives) = negatives else { continue };
        let mut sorted = Vec::from_iter(negatives.iter().chain([edge]).map(|row| scores[*row]));
        sorted.sort_by(|left, right| right.total_cmp(left));
        let places = (1..).zip(sorted).filter(|(_, it)| *it == scores[*edge]);
        let places = Vec::from_iter(places.map(|(place, _)| f64::from(place)));
        let rank = places.iter().sum::<f64>() / places.len() as f64;
        let found = f64::from(rank <= k as f64);
        let metrics = [1.0 / rank, found, found / (rank + 1.0).log2()];
        for (mean, metric) in means.iter_mut().zip(metrics) {
            *mean += metric / lists.len() as f64;
        }
    }
    means
}

/// Checks every column of the row `summary` against the lists of `detail`.
pub fn check_row(
    summary: &ResultTable,
    (detail, lists): (&ResultTable, &[List]),
    events: &[Event],
    (k, lead): (usize, Span),
) {
    let ours = |columns: [&str; 3]| columns.map(|column| summary.values(column)[0]);
    let expected = naive_metrics(lists, &detail.values("score"), k);
    assert_close(&ours(["mrr", "recall_k", "ndcg_k"]), &expected, 1e-12);
    let negatives = lists.iter().flat_map(|list| &list.1).flatten().count();
    let hits = naive_metrics(lists, &detail.values("score"), 10)[1];
    let expected = [lists.len() as f64, negatives as f64, hits];
    assert_close(
        &ours(["positives", "negatives", "hits_10"]),
        &expected,
        1e-12,
    );

    let rules = rule_scores(events, &detail.events(), lead);
    let floors = Vec::from_iter(rules[..3].iter().map(|it| naive_metrics(lists, it, k)));
    let named = RULES
        .iter()
        .position(|it| *it == summary.texts("floor_rule")[0]);
    let best = floors[named.unwrap()];
    assert!(floors.iter().all(|floor| floor[0] < best[0] + 1e-12));
    let columns = ["floor_mrr", "floor_recall_k", "floor_ndcg_k"];
    assert_close(&ours(columns), &best, 1e-12);
}

/// Users who rate each film once, or else at random. Film numbers are skewed, and grow with time.
fn ratings(edges: usize, may_repeat: bool) -> Vec<Event> {
    let (mut rng, mut events) = (TestRng::new(5), Vec::<Event>::new());
    while events.len() < edges {
        let films = 1 + rng.below(30 + events.len() / 10);
        let user = rng.below(if may_repeat { 400 } else { 25 }) as u64;
        let film = 1000 + rng.below(films) as u64;
        if may_repeat || !events.iter().any(|it| (it.0, it.1) == (user, film)) {
            events.push((user, film, START + Span::HOUR * (events.len() as i64 / 8)));
        }
    }
    events
}

fn naive_candidates(events: &[Event], src: u64, end: Timestamp) -> BTreeSet<u64> {
    let earlier = || events.iter().filter(|edge| edge.2 < end);
    let mut known = BTreeSet::from_iter(earlier().map(|edge| edge.1));
    if earlier().any(|edge| known.contains(&edge.0)) {
        known.extend(earlier().map(|edge| edge.0));
    }
    match earlier().any(|edge| edge.0 == edge.1) {
        true => known.insert(src),
        false => known.remove(&src),
    };
    known
}

fn all_known_receivers_are_ranked() {
    // Within the test range, a film first sends and later loops.
    let mut changing = ratings(700, false);
    (changing[630].0, changing[670].0) = (1000, changing[670].1);
    let mut named_rules = BTreeSet::new();
    for (events, kind, hours) in [
        (forum(700), "pulse", 0),
        (forum(700), "edgebank", 5),
        (ratings(700, false), "edgebank", 0),
        (ratings(700, true), "pulse", 2),
        (changing, "edgebank", 0),
    ] {
        let (fixture, lead) = (TestGraph::of(&events), Span::HOUR * hours);
        let given = if hours > 0 {
            format!("lead = {hours} hours")
        } else {
            String::new()
        };
        let model = fixture.train(kind, &given);
        let detail = fixture.evaluate(&model, "negatives = all; detail = true");
        let (links, lists) = (detail.events(), shared_lists(&detail));
        let test = range_of(&model, "test").unwrap();
        let edges = events.iter().filter(|edge| test.contains(edge.2));
        assert!(edges.eq(lists.iter().map(|list| &links[list.0])));
        for (edge, negatives) in &lists {
            let (src, dst, ts) = links[*edge];
            let mut expected = naive_candidates(&events, src, ts - lead);
            assert_eq!(expected.contains(&dst), negatives.is_some());
            expected.retain(|node| !events.contains(&(src, *node, ts)));
            if let Some(negatives) = negatives {
                let mut found = Vec::from_iter(negatives.iter().map(|row| links[*row].1));
                found.sort_unstable();
                assert_eq!(found, Vec::from_iter(expected));
            }
        }
        let summary = fixture.evaluate(&model, "negatives = all; k = 4");
        check_row(&summary, (&detail, &lists), &events, (4, lead));
        named_rules.extend(summary.texts("floor_rule"));

        let (monitor, notices) = recording_monitor();
        let evaluation = Evaluation::new(model, fixture.graph, None, options("negatives = all"));
        evaluation.unwrap().run(&monitor).unwrap();
        let missed = of_kind(&detail, "new_receiver").len();
        let says_so = |notice: String| notice.starts_with(&format!("{missed} of these"));
        assert_eq!(notices.try_iter().any(says_so), missed > 0);
    }
    assert!(named_rules.len() > 1, "{named_rules:?}");
}

fn an_edge_has_the_same_rank_in_any_batch() {
    let events = ratings(700, false);
    // The order of simultaneous edges is part of a graph, so no insert splits them.
    let (first, second) = events.split_at(events.partition_point(|it| it.2 < events[650].2));
    let parts = TestGraph::build(&[second, first], false, 1.0);
    let fixture = TestGraph::of(&events);
    let model = fixture.train("pulse", "");
    let whole = fixture.evaluate(&model, "negatives = all");
    for (fixture, size) in [(&fixture, 1), (&fixture, 3), (&parts, 7)] {
        let cut = fixture.evaluate(&model, &format!("negatives = all; batch_size = {size}"));
        for column in ["positives", "negatives", "mrr", "ndcg_k", "floor_mrr"] {
            assert_close(&cut.values(column), &whole.values(column), 1e-12);
        }
    }
}

fn sampled_rankings_have_the_same_metrics_and_floors() {
    let (events, fixture, model) = setting("pulse", "");
    // With no earlier edges, "lately" has no limit.
    for range in [None, Some(TimeRange::before(events[400].2))] {
        let given = "negatives = ranking; per_edge = 20; k = 3";
        let evaluate = |given: &str| fixture.try_evaluate(&model, range, given).unwrap();
        let detail = evaluate(&format!("{given}; detail = true"));
        let edges = of_kind(&detail, "edge").len();
        let list = |edge: usize| (edge, Some(Vec::from_iter((edges + 20 * edge..).take(20))));
        let lists = Vec::from_iter((0..edges).map(list));
        check_row(&evaluate(given), (&detail, &lists), &events, (3, Span(0)));
    }
}

fn fixed_negatives_belong_to_their_edges() {
    let events = ratings(700, false);
    let fixture = TestGraph::of(&events);
    let model = fixture.train("pulse", "");
    let test = range_of(&model, "test").unwrap();
    let edges = Vec::from_iter(events.iter().filter(|edge| test.contains(edge.2)));
    let listed = |edge: &Event| Vec::from_iter((0..6).map(|step| 1000 + (edge.1 + step * 3) % 20));
    let evaluate = |edges: &[&Event], given: &str| {
        let given = options(&format!("negatives_from = t; {given}"));
        let mut evaluation = Evaluation::new(model.clone(), fixture.graph.clone(), None, given)?;
        evaluation.read_negatives(|_, _, _, _| {
            let mut fixed = FixedNegatives::default();
            for edge in edges {
                let nodes = Vec::from_iter(listed(edge).into_iter().map(|it| fixture.node(it)));
                fixed.add(
                    fixture.node(edge.0),
                    Some(fixture.node(edge.1)),
                    edge.2,
                    &nodes,
                );
            }
            tidegraph_learning::Result::Ok(fixed)
        })?;
        let mut batches = evaluation.run(&Monitor::default())?;
        Ok(ResultTable(batches.remove(0)))
    };
    let (mut links, mut lists) = (Vec::from_iter(edges.iter().copied().copied()), Vec::new());
    for (row, edge) in edges.iter().enumerate() {
        let negatives = listed(edge).into_iter().map(|dst| (edge.0, dst, edge.2));
        let start = links.len();
        links.extend(negatives.filter(|link| !events.contains(link)));
        lists.push((row, Some(Vec::from_iter(start..links.len()))));
    }
    let detail = evaluate(&edges, "detail = true").unwrap();
    assert!(links.len() < 7 * edges.len());
    assert_eq!(detail.events(), links);
    let summary = evaluate(&edges, "k = 2").unwrap();
    check_row(&summary, (&detail, &lists), &events, (2, Span(0)));
    assert_refused(evaluate(&edges[1..], ""), "has no negatives for the edge");
}

fn too_many_detail_rows_are_refused() {
    let events = (0..30_000).map(|it| (it, it + 1, START + Span::MINUTE * it as i64));
    let fixture = TestGraph::of(&Vec::from_iter(events));
    let model = fixture.train("edgebank", "");
    let detail = fixture.try_evaluate(&model, None, "negatives = all; detail = true");
    assert_refused(detail, "over the limit");
}

fn the_validation_range_has_a_name() {
    let (_, fixture, model) = setting("edgebank", "");
    for part in ["validation", "test"] {
        let by_time = fixture.try_evaluate(&model, range_of(&model, part), "");
        let by_name = fixture.evaluate(&model, &format!("part = {part}"));
        assert_eq!(by_name, by_time.unwrap());
    }
    let both = fixture.try_evaluate(&model, Some(TimeRange::ALL), "part = test");
    assert_refused(both, "either part or");
    let model = fixture.train("edgebank", "split = 80/0/20");
    let absent = fixture.try_evaluate(&model, None, "part = validation");
    assert_refused(absent, "no validation range");
}

fn ranking_reports_progress_and_can_be_cancelled() {
    let (_, fixture, model) = setting("edgebank", "");
    let given = options("negatives = all; batch_size = 10");
    let evaluation = Evaluation::new(model, fixture.graph.clone(), None, given).unwrap();
    let (sender, reports) = std::sync::mpsc::channel();
    let own = Arc::new(std::sync::OnceLock::<Monitor>::new());
    let to_cancel = own.clone();
    let monitor = own.get_or_init(|| {
        Monitor::new(move |report| {
            if let Report::Progress(progress) = report {
                sender.send(progress.done).unwrap();
                if progress.done == 30 {
                    to_cancel.get().unwrap().cancel();
                }
            }
        })
    });
    assert_refused(evaluation.run(monitor), "cancelled");
    assert_eq!(Vec::from_iter(reports.try_iter()), [10, 20, 30]);
}
