//! `CROSS VALIDATE` against training and evaluating each fold by hand.

use std::sync::Arc;

use arrow::compute::concat_batches;
use libtest_mimic::Trial;
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_learning::{CrossValidation, Error, Periods, Result, train};

use crate::conformance::fixture::{
    ResultTable, START, TestGraph, assert_refused, forum, options, recording_monitor,
};
use crate::training::cancelling_at;

pub fn trials() -> Vec<Trial> {
    trials![cross_validation:
        a_fold_is_a_training_and_an_evaluation,
        strategies_are_ranked_and_ablations_are_not,
        periods_follow_the_calendar,
        offsets_reach_past_a_fold_but_not_past_the_range,
        small_folds_are_skipped,
        samples_that_were_left_out_are_reported,
        a_stopped_run_keeps_its_rows,
        bad_requests_are_refused,
    ]
}

/// A little over three weeks.
fn fixture() -> TestGraph {
    TestGraph::of(&forum(2200))
}

fn cross_validation(
    fixture: &TestGraph,
    kinds: &str,
    by: Periods,
    given: &str,
) -> Result<CrossValidation> {
    let kinds = Vec::from_iter(kinds.split(' ').map(String::from));
    CrossValidation::new(
        &kinds,
        fixture.graph.clone(),
        TimeRange::ALL,
        by,
        options(given),
    )
}

fn emitted(cross_validation: &CrossValidation, monitor: &Monitor) -> Vec<ResultTable> {
    let mut tables = Vec::new();
    let mut keep = |rows| {
        tables.push(ResultTable(rows));
        true
    };
    cross_validation.run(monitor, &mut keep).unwrap();
    tables
}

fn whole(cross_validation: Result<CrossValidation>) -> ResultTable {
    let cross_validation = cross_validation.unwrap();
    let tables = emitted(&cross_validation, &Monitor::default());
    ResultTable(
        concat_batches(
            &cross_validation.schema(),
            tables.iter().map(|table| &table.0),
        )
        .unwrap(),
    )
}

fn a_fold_is_a_training_and_an_evaluation() {
    let testing = "offsets = 2 hours; unseen_nodes = drop";
    check_fold([testing; 2], "auc floor_auc ap");
    let all = ["test_negatives = all; k = 3", "negatives = all; k = 3"];
    check_fold(all, "mrr floor_mrr ndcg_k");
    let tgb = [
        "protocol = tgb; test_per_edge = 8",
        "protocol = tgb; per_edge = 8",
    ];
    check_fold(tgb, "mrr floor_mrr ndcg_k");
}

/// `testing` and `evaluating` ask for the same test, of `CROSS VALIDATE` and of `EVALUATE`.
fn check_fold([testing, evaluating]: [&str; 2], metrics: &str) {
    let (fixture, training) = (fixture(), "epochs = 2; dim = 8; lead = 1 hour; seed = 3");
    let [start, middle, end] = [1, 2, 3].map(|weeks| START + Span::WEEK * weeks);
    let rows = whole(CrossValidation::new(
        &["PULSE".into()],
        fixture.graph.clone(),
        TimeRange::before(end),
        Periods::Week,
        options(&format!("folds = 1; {training}; {testing}")),
    ));
    assert_eq!(
        rows.names(),
        format!(
            "fold train_from train_edges val_edges test_edges model trained_with seed kind {metrics} rank seconds"
        )
    );

    let given = options(&format!("{training}; validate_from = {middle}"));
    let trained = train(
        "pulse",
        &fixture.graph,
        TimeRange::new(start, end),
        given,
        &Monitor::default(),
    );
    let by_hand = fixture.evaluate(
        &Arc::new(trained.unwrap().model),
        &format!("{evaluating}; seed = 3"),
    );
    for column in metrics.split(' ').chain(["kind"]) {
        assert_eq!(rows.texts(column), by_hand.texts(column));
    }
    assert_eq!(rows.values("test_edges"), by_hand.values("positives"));
    assert_eq!(rows.values("train_from")[0], start.0 as f64);
    assert_eq!(
        rows.values("train_edges")[0],
        fixture.graph.count(TimeRange::new(start, middle)) as f64
    );
}

fn strategies_are_ranked_and_ablations_are_not() {
    let given = "negatives = random, historical, dins, dins-loop; repeats = 2; folds = 0; epochs = 1; dim = 8";
    let cross_validation =
        cross_validation(&fixture(), "pulse edgebank", Periods::Week, given).unwrap();
    let tables = emitted(&cross_validation, &Monitor::default());
    let key =
        |table: &ResultTable| format!("{} {}", table.texts("model")[0], table.texts("seed")[0]);
    assert_eq!(
        Vec::from_iter(tables.iter().map(key)),
        ["pulse 0", "pulse 1", "edgebank 0", "edgebank 1"]
    );
    assert_ne!(tables[0].values("auc"), tables[1].values("auc"));
    for table in tables {
        let (aucs, ranks) = (table.values("auc"), table.numbers("rank"));
        assert_eq!(ranks[21..], [None; 7]);
        for row in 0..21 {
            let better = (row % 7..21)
                .step_by(7)
                .filter(|other| aucs[*other] > aucs[row]);
            assert_eq!(ranks[row], Some(1.0 + better.count() as f64));
        }
    }
}

/// A fold by day is tested on half a day, so its `24h` negatives all lie in the day after.
fn offsets_reach_past_a_fold_but_not_past_the_range() {
    let fixture = fixture();
    let auc = |days| {
        let (kinds, range) = (
            ["edgebank".into()],
            TimeRange::before(START + Span::DAY * days),
        );
        let (graph, given) = (fixture.graph.clone(), options("folds = 0"));
        whole(CrossValidation::new(
            &kinds,
            graph,
            range,
            Periods::Day,
            given,
        ))
        .at("24h", "auc")
    };
    assert_eq!(auc(2), None);
    assert!(auc(3).is_some() && auc(4) == auc(20));
}

fn periods_follow_the_calendar() {
    let day = |text: &str| text.parse::<Timestamp>().unwrap();
    let hours = 0..24 * 75;
    let fixture = TestGraph::of(&Vec::from_iter(hours.map(|hour| {
        (
            hour % 13,
            hour % 7,
            day("2023-12-20") + Span::HOUR * hour as i64,
        )
    })));
    let folds = |by| {
        let rows = whole(cross_validation(
            &fixture,
            "edgebank",
            by,
            "test_negatives = random; min_edges = 5",
        ));
        let days = |column| Vec::from_iter(rows.values(column).iter().map(|edges| edges / 24.0));
        (
            rows.texts("train_from")[0][..10].to_owned(),
            days("train_edges"),
            days("val_edges"),
        )
    };
    assert_eq!(
        folds(Periods::Month),
        (
            "2023-12-01".into(),
            vec![12.0, 31.0, 29.0],
            vec![15.5, 14.5, 1.5]
        )
    );
    let (first, lengths, _) = folds(Periods::Week);
    assert_eq!(
        (first.as_str(), &lengths[..2]),
        ("2023-12-18", &[5.0, 7.0][..])
    );
    assert_eq!(folds(Periods::Day).1, [1.0; 74]);
    let dates = ["2024-01-01", "2024-01-11", "2024-02-29", "2025-01-01"].map(day);
    assert_eq!(
        folds(Periods::Dates(dates.into())),
        ("2024-01-01".into(), vec![10.0, 49.0], vec![24.5, 2.0])
    );
}

fn small_folds_are_skipped() {
    let mut events = forum(1400);
    events.push((1, 2, START - Span::DAY));
    let (monitor, notices) = recording_monitor();
    let tables = emitted(
        &cross_validation(
            &TestGraph::of(&events),
            "edgebank",
            Periods::Week,
            "min_edges = 100",
        )
        .unwrap(),
        &monitor,
    );
    assert_eq!(
        Vec::from_iter(tables.iter().map(|table| table.values("fold")[0])),
        [1.0]
    );
    assert!(
        notices
            .try_recv()
            .unwrap()
            .contains("fold 0, from 2020-12-28 00:00:00, has 1 edges")
    );
}

/// The graph's step is ten minutes, so no temporal negative fits within one.
fn samples_that_were_left_out_are_reported() {
    let given = "epochs = 1; dim = 8; folds = 1; repeats = 2; temporal_horizon = 1 minute";
    let (cross_validation, (monitor, notices)) = (
        cross_validation(&fixture(), "pulse", Periods::Week, given),
        recording_monitor(),
    );
    emitted(&cross_validation.unwrap(), &monitor);
    let said = Vec::from_iter(notices.try_iter().filter(|it| it.contains("left out")));
    assert_eq!(said.len(), 1, "{said:?}");
    assert!(said[0].starts_with("fold 1: ") && said[0].ends_with("at least 10 minutes"));
}

fn a_stopped_run_keeps_its_rows() {
    let cross_validation =
        cross_validation(&fixture(), "pulse", Periods::Week, "epochs = 2; dim = 8").unwrap();
    let mut calls = 0;
    let mut refuse = |_| {
        calls += 1;
        false
    };
    cross_validation
        .run(&Monitor::default(), &mut refuse)
        .unwrap();
    let monitor = Monitor::default();
    let mut cancel = |_| {
        calls += 1;
        monitor.cancel();
        true
    };
    let outcome = cross_validation.run(&monitor, &mut cancel);
    assert!(matches!(
        outcome,
        Err(Error::Storage(tidegraph_storage::Error::Cancelled))
    ));
    assert_eq!(calls, 2);
    let midway = cancelling_at("cross-validating", Monitor::default());
    assert_refused(
        cross_validation.run(&midway, &mut |_| panic!("a model was cut short")),
        "cancelled",
    );
}

fn bad_requests_are_refused() {
    let fixture = fixture();
    for (kinds, options, words) in [
        ("edgebank", "dim = 8", "unknown option dim"),
        ("edgebank pulse", "dim = 0", "dim"),
        ("pulse", "repeat = 2", "did you mean repeats"),
        ("pulse", "split = 80/10/10", "unknown option split"),
        ("pulse", "repeats = 0", "repeats"),
        ("pulse", "folds = 9", "folds 0 to 2"),
        ("pulse", "negatives = dins, DINS", "twice"),
        ("pulse", "min_edges = 5000", "too few edges"),
        ("pulse pulse", "", "only once"),
        ("plse", "", "did you mean pulse"),
    ] {
        assert_refused(
            cross_validation(&fixture, kinds, Periods::Week, options),
            words,
        );
    }
    assert_refused(
        cross_validation(&fixture, "pulse", Periods::Month, ""),
        "two periods",
    );
    assert_refused(
        cross_validation(&fixture, "pulse", Periods::Dates(vec![START, START]), ""),
        "must ascend",
    );
}
