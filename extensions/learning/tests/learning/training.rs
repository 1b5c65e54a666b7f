//! The trainer: splits, early stopping, cancellation and refusals.

use std::sync::{Arc, OnceLock};

use libtest_mimic::Trial;
use tidegraph_core::{Event, Monitor, TimeRange};
use tidegraph_learning::{Error, Trained, train};

use crate::conformance::fixture::{
    ResultTable, START, STEP, TestGraph, assert_refused, forum, metadata_value, noise, options,
    range_of, recording_monitor,
};

pub fn trials() -> Vec<Trial> {
    trials![training:
        splits_are_cut_between_timestamps,
        times_set_the_split,
        the_best_epoch_is_kept_and_patience_ends_training,
        validation_is_an_evaluation_of_its_range,
        without_validation_the_last_epoch_is_kept,
        the_loss_is_a_sum_over_kinds_or_samples,
        dins_beats_random_negatives_on_timing,
        pulse_trains_on_the_cpu_in_f32_at_any_precision,
        cancelling_keeps_the_best_finished_epoch,
        a_budget_is_spent_on_all_parts_of_the_range,
        a_budget_holds_where_all_edges_share_a_few_times,
        bad_options_are_refused,
    ]
}

/// A monitor that cancels itself when a task with this start first reports progress.
pub fn cancelling_at(task: &'static str, inner: Monitor) -> Monitor {
    let own = Arc::new(OnceLock::<Monitor>::new());
    let handle = own.clone();
    let monitor = Monitor::new(move |event| match event {
        Event::Progress(progress) if progress.task.starts_with(task) => handle.wait().cancel(),
        Event::Progress(_) => {}
        Event::Notice(text) => inner.notice(text),
    });
    own.get_or_init(|| monitor).clone()
}

fn splits_are_cut_between_timestamps() {
    let events =
        Vec::from_iter((0..100).map(|index| (index, index + 1, START + STEP * (index as i64 / 8))));
    let fixture = TestGraph::of(&events);
    let sizes = |options| {
        let model = fixture.train("edgebank", options);
        ["train", "validation", "test"]
            .map(|part| range_of(&model, part).map(|range| fixture.graph.count(range)))
    };
    assert_eq!(sizes(""), [Some(72), Some(16), Some(12)]);
    assert_eq!(sizes("split = 40/0/60"), [Some(40), None, Some(60)]);
    assert_eq!(sizes("split = 80/20/0"), [Some(80), Some(20), None]);
    assert_eq!(sizes("split = 100/0/0"), [Some(100), None, None]);
    let three_moments = TestGraph::of(&events[..24]).train("edgebank", "");
    for part in ["train", "validation", "test"] {
        let range = range_of(&three_moments, part).unwrap();
        assert_eq!(fixture.graph.count(range), 8);
    }
    let moment = TestGraph::of(&events[..8]);
    assert_refused(
        moment.try_train("pulse", "", &Monitor::default()),
        "too few different times",
    );
    assert_eq!(
        metadata_value(&moment.train("pulse", "split = 100/0/0"), "epochs").unwrap(),
        "1"
    );
}

fn times_set_the_split() {
    let events =
        Vec::from_iter((0..100).map(|index| (index, index + 1, START + STEP * index as i64)));
    let fixture = TestGraph::of(&events);
    let sizes = |options: String| {
        let model = fixture.train("edgebank", &options);
        ["train", "validation", "test"]
            .map(|part| range_of(&model, part).map_or(0, |range| fixture.graph.count(range)))
    };
    let [early, late] = [20, 85].map(|index| events[index].2);
    assert_eq!(
        sizes(format!("validate_from = {early}; test_from = {late}")),
        [20, 65, 15]
    );
    assert_eq!(sizes(format!("validate_from = {early}")), [20, 40, 40]);
    assert_eq!(sizes(format!("test_from = {late}")), [70, 15, 15]);
    assert_eq!(
        sizes(format!("validate_from = {late}; test_from = {late}")),
        [85, 0, 15]
    );
    for (options, words) in [
        (
            format!("validate_from = {late}; test_from = {early}"),
            "must not be before",
        ),
        (format!("validate_from = {START}"), "no edge to train on"),
        (
            "validate_from = 2030-01-01".into(),
            "no edge to validate on",
        ),
        ("test_from = 2030-01-01".into(), "no edge to test on"),
        (format!("test_from = {late}; split = 80/10/10"), "either"),
    ] {
        assert_refused(
            fixture.try_train("edgebank", &options, &Monitor::default()),
            words,
        );
    }
}

fn the_best_epoch_is_kept_and_patience_ends_training() {
    let fixture = TestGraph::of(&noise(600));
    let (monitor, notices) = recording_monitor();
    let trained = fixture
        .try_train(
            "pulse",
            "negatives = random; epochs = 40; patience = 2",
            &monitor,
        )
        .unwrap();
    let epochs = ResultTable(trained.epochs);
    assert_eq!(
        epochs.names(),
        "epoch edges samples seconds loss val_auc val_ap best"
    );
    let aps = epochs.values("val_ap");
    let best = epochs
        .values("best")
        .iter()
        .position(|best| *best == 1.0)
        .unwrap();
    assert!(aps.iter().all(|ap| *ap <= aps[best]));
    assert_eq!(aps.len(), best + 3);
    assert_eq!(epochs.values("edges")[0], 420.0);
    let shorter = fixture.train(
        "pulse",
        &format!("negatives = random; epochs = {}", best + 1),
    );
    assert!(shorter.weights().unwrap() == trained.model.weights().unwrap());
    assert!(notices.try_recv().unwrap().starts_with("training on "));
}

fn validation_is_an_evaluation_of_its_range() {
    let fixture = TestGraph::of(&forum(900));
    for negatives in ["dins", "random", "historical"] {
        let model = fixture.train(
            "pulse",
            &format!("negatives = {negatives}; split = 70/30/0"),
        );
        let range = range_of(&model, "validation");
        let summary = fixture
            .try_evaluate(&model, range, &format!("negatives = {negatives}"))
            .unwrap();
        assert_eq!(
            metadata_value(&model, "val_ap").unwrap(),
            summary.values("ap").last().unwrap().to_string()
        );
    }
}

fn without_validation_the_last_epoch_is_kept() {
    let fixture = TestGraph::of(&forum(300));
    let trained = fixture
        .try_train(
            "pulse",
            "split = 100/0/0; epochs = 3; patience = 1",
            &Monitor::default(),
        )
        .unwrap();
    let epochs = ResultTable(trained.epochs);
    assert_eq!(epochs.values("best"), [0.0, 0.0, 1.0]);
    assert_eq!(epochs.numbers("val_ap"), [None; 3]);
}

fn the_loss_is_a_sum_over_kinds_or_samples() {
    // A model that has learned nothing says about one half, which costs ln 2 whatever the label.
    let fixture = TestGraph::of(&forum(1000));
    for (options, units) in [
        ("loss = kinds; without = enhancement", 5.0),
        ("loss = kinds; negatives = historical", 2.0),
        ("loss = kinds; negatives = random; per_edge = 3", 2.0),
        ("loss = samples; negatives = random; per_edge = 3", 4.0),
    ] {
        let trained = fixture.try_train(
            "pulse",
            &format!("{options}; learning_rate = 1e-9"),
            &Monitor::default(),
        );
        let loss = ResultTable(trained.unwrap().epochs).values("loss")[0];
        assert!(
            (loss / 2f64.ln() / units - 1.0).abs() < 0.12,
            "{options}: {loss}"
        );
    }
}

fn dins_beats_random_negatives_on_timing() {
    let fixture = TestGraph::of(&forum(3000));
    let [dins, random] = ["dins", "random"].map(|negatives| {
        let model = fixture.train("pulse", &format!("negatives = {negatives}; epochs = 3"));
        fixture.evaluate(&model, "").at("overall", "auc").unwrap()
    });
    assert!(dins > 0.8 && dins > random + 0.05, "{dins} and {random}");
}

fn pulse_trains_on_the_cpu_in_f32_at_any_precision() {
    let fixture = TestGraph::of(&forum(300));
    let [default, other] =
        ["", "device = cpu; precision = bf16"].map(|it| fixture.train("pulse", it));
    assert!(default.weights().unwrap() == other.weights().unwrap());
    for (name, value) in [("device", "cpu"), ("precision", "f32")] {
        assert_eq!(metadata_value(&other, name).unwrap(), value);
    }
}

fn cancelling_keeps_the_best_finished_epoch() {
    let fixture = TestGraph::of(&forum(600));
    let (inner, notices) = recording_monitor();
    let stopped = fixture
        .try_train("pulse", "epochs = 9", &cancelling_at("epoch 3", inner))
        .unwrap();
    assert_eq!(stopped.epochs.num_rows(), 2);
    assert!(
        stopped.model.weights().unwrap() == fixture.train("pulse", "epochs = 2").weights().unwrap()
    );
    assert!(
        notices
            .try_iter()
            .any(|notice| notice.contains("stopped in epoch 3"))
    );
    let at_once = fixture.try_train(
        "pulse",
        "epochs = 9",
        &cancelling_at("epoch 1", Monitor::default()),
    );
    assert!(matches!(
        at_once,
        Err(Error::Storage(tidegraph_storage::Error::Cancelled))
    ));
}

fn train_within(fixture: &TestGraph, given: &str) -> Trained {
    let given = options(&format!(
        "dim = 16; batch_size = 50; learning_rate = 0.01; {given}"
    ));
    train(
        "pulse",
        &fixture.graph,
        TimeRange::ALL,
        given,
        &Monitor::default(),
    )
    .unwrap()
}

fn a_budget_is_spent_on_all_parts_of_the_range() {
    // In each half, a sender keeps to one receiver. No node is in both, and only the first has loops.
    let edge = |index: u64| {
        let (src, ts) = (index * 7 % 40, START + STEP * index as i64);
        if index < 4000 {
            (src, src, ts)
        } else {
            (100 + src, 200 + src, ts)
        }
    };
    let events = Vec::from_iter((0..8000).map(edge));
    let fixture = TestGraph::of(&events);
    let trained = train_within(
        &fixture,
        "negatives = random; split = 100/0/0; sample_budget = 32000",
    );
    let edges = ResultTable(trained.epochs).values("edges");
    assert_eq!(edges, [500.0; 4]);
    let model = Arc::new(trained.model);
    for [start, end] in [[3000, 4000], [7000, 7999]] {
        let range = TimeRange::new(events[start].2, events[end].2);
        let ranking =
            fixture.try_evaluate(&model, Some(range), "negatives = ranking; per_edge = 20");
        assert!(ranking.unwrap().values("mrr")[0] > 0.95);
    }
    let whole = train_within(&fixture, "negatives = random; split = 20/0/80; epochs = 1");
    assert_eq!(ResultTable(whole.epochs).values("edges"), [1600.0]);
}

fn a_budget_holds_where_all_edges_share_a_few_times() {
    let events = noise(90_000).into_iter().zip(0..);
    let events = events.map(|((src, dst, _), index)| {
        (
            src * 50 + index % 50,
            dst,
            START + STEP * (index / 15_000) as i64,
        )
    });
    let fixture = TestGraph::of(&Vec::from_iter(events));
    let trained = train_within(&fixture, "split = 50/50/0; sample_budget = 25000");
    let spent: f64 = ResultTable(trained.epochs).values("edges").iter().sum();
    assert!((700.0..1400.0).contains(&spent), "{spent}");
}

fn bad_options_are_refused() {
    let fixture = TestGraph::of(&forum(300));
    for (options, words) in [
        ("epoch = 3", "did you mean epochs"),
        ("negatives = dinz", "did you mean dins"),
        ("epochs = 0", "epochs"),
        ("patience = 0", "patience"),
        ("sample_budget = 0", "sample_budget"),
        ("learning_rate = nan", "learning_rate"),
        ("learning_rate = 1e30", "not finite"),
        ("dim = 0", "dim"),
        ("layers = 1000000", "layers"),
        ("dropout = 1", "dropout"),
        ("batch_size = 0", "batch_size"),
        ("split = 70/20/20", "add up to 100"),
        ("negatives = random; without = receiver", "no negatives"),
        ("without = edge", "edges"),
        ("device = gpu", "is not a device"),
        ("precision = f64", "option precision"),
        ("device = cuda:99", "there is no cuda:99"),
    ] {
        assert_refused(
            fixture.try_train("pulse", options, &Monitor::default()),
            words,
        );
    }
    assert_refused(
        fixture.try_train("puls", "", &Monitor::default()),
        "did you mean pulse",
    );
}
