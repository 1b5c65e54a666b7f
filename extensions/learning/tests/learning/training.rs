//! The trainer: splits, early stopping, cancellation and refusals.

use std::sync::{Arc, OnceLock};

use libtest_mimic::Trial;
use tidegraph_core::{Event, Monitor};
use tidegraph_learning::Error;

use crate::conformance::fixture::{
    ResultTable, START, STEP, TestGraph, assert_refused, forum, metadata_value, noise, range_of,
    recording_monitor,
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
    assert_eq!(
        (epochs.values("edges")[0], epochs.values("samples")[0]),
        (420.0, 840.0)
    );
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

fn bad_options_are_refused() {
    let fixture = TestGraph::of(&forum(300));
    for (options, words) in [
        ("epoch = 3", "did you mean epochs"),
        ("negatives = dinz", "did you mean dins"),
        ("epochs = 0", "epochs"),
        ("patience = 0", "patience"),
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
