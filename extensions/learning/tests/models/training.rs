//! The trainer: splits, early stopping, cancellation and refusals.

use std::sync::{Arc, OnceLock};

use libtest_mimic::Trial;
use tidegraph_core::{Event, Monitor, TimeRange};
use tidegraph_learning::Error;

use crate::world::{
    START, STEP, Table, World, assert_refused, fact, forum, listening, noise, options, range_of,
};

pub fn trials() -> Vec<Trial> {
    trials![training:
        splits_are_cut_between_timestamps,
        times_place_the_cuts,
        the_best_epoch_is_kept_and_patience_ends_training,
        validation_is_an_evaluation_of_its_range,
        without_validation_the_last_epoch_is_kept,
        the_loss_is_a_sum_over_kinds_or_samples,
        dins_teaches_when,
        a_network_learns_from_a_small_graph_by_default,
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
        Vec::from_iter((0..100).map(|place| (place, place + 1, START + STEP * (place as i64 / 8))));
    let world = World::of(&events);
    let sizes = |options| {
        let model = world.train("edgebank", options);
        ["train", "validation", "test"]
            .map(|part| range_of(&model, part).map(|range| world.graph.count(range)))
    };
    assert_eq!(sizes(""), [Some(72), Some(16), Some(12)]);
    assert_eq!(sizes("split = 40/0/60"), [Some(40), None, Some(60)]);
    assert_eq!(sizes("split = 80/20/0"), [Some(80), Some(20), None]);
    assert_eq!(sizes("split = 100/0/0"), [Some(100), None, None]);
    let three_moments = World::of(&events[..24]).train("edgebank", "");
    for part in ["train", "validation", "test"] {
        let range = range_of(&three_moments, part).unwrap();
        assert_eq!(world.graph.count(range), 8);
    }
    let moment = World::of(&events[..8]);
    assert_refused(
        moment.try_train("pulse", "", &Monitor::default()),
        "too few different times",
    );
    assert_eq!(
        fact(&moment.train("pulse", "split = 100/0/0"), "epochs").unwrap(),
        "1"
    );
}

fn times_place_the_cuts() {
    let events =
        Vec::from_iter((0..100).map(|place| (place, place + 1, START + STEP * place as i64)));
    let world = World::of(&events);
    let sizes = |options: String| {
        let model = world.train("edgebank", &options);
        ["train", "validation", "test"]
            .map(|part| range_of(&model, part).map_or(0, |range| world.graph.count(range)))
    };
    let [early, late] = [20, 85].map(|place| events[place].2);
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
            world.try_train("edgebank", &options, &Monitor::default()),
            words,
        );
    }
}

fn the_best_epoch_is_kept_and_patience_ends_training() {
    let world = World::of(&noise(600));
    let (monitor, notices) = listening();
    let trained = world
        .try_train(
            "pulse",
            "negatives = random; epochs = 40; patience = 2",
            &monitor,
        )
        .unwrap();
    let epochs = Table(trained.epochs);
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
    let shorter = world.train(
        "pulse",
        &format!("negatives = random; epochs = {}", best + 1),
    );
    assert!(shorter.weights().unwrap() == trained.model.weights().unwrap());
    assert!(notices.try_recv().unwrap().starts_with("training on "));
}

fn validation_is_an_evaluation_of_its_range() {
    let world = World::of(&forum(900));
    for negatives in ["dins", "random", "historical"] {
        let model = world.train(
            "pulse",
            &format!("negatives = {negatives}; split = 70/30/0"),
        );
        let range = range_of(&model, "validation");
        let summary = world
            .try_evaluate(&model, range, &format!("negatives = {negatives}"))
            .unwrap();
        assert_eq!(
            fact(&model, "val_ap").unwrap(),
            summary.values("ap").last().unwrap().to_string()
        );
    }
}

fn without_validation_the_last_epoch_is_kept() {
    let world = World::of(&forum(300));
    let trained = world
        .try_train(
            "pulse",
            "split = 100/0/0; epochs = 3; patience = 1",
            &Monitor::default(),
        )
        .unwrap();
    let epochs = Table(trained.epochs);
    assert_eq!(epochs.values("best"), [0.0, 0.0, 1.0]);
    assert_eq!(epochs.numbers("val_ap"), [None; 3]);
}

fn the_loss_is_a_sum_over_kinds_or_samples() {
    // A model that has learned nothing says about one half, which costs ln 2 whatever the label.
    let world = World::of(&forum(1000));
    for (options, units) in [
        ("loss = kinds; without = enhancement", 5.0),
        ("loss = kinds; negatives = historical", 2.0),
        ("loss = kinds; negatives = random; per_edge = 3", 2.0),
        ("loss = samples; negatives = random; per_edge = 3", 4.0),
    ] {
        let trained = world.try_train(
            "pulse",
            &format!("{options}; learning_rate = 1e-9"),
            &Monitor::default(),
        );
        let loss = Table(trained.unwrap().epochs).values("loss")[0];
        assert!(
            (loss / 2f64.ln() / units - 1.0).abs() < 0.12,
            "{options}: {loss}"
        );
    }
}

fn dins_teaches_when() {
    let world = World::of(&forum(3000));
    let [dins, random] = ["dins", "random"].map(|negatives| {
        let model = world.train("pulse", &format!("negatives = {negatives}; epochs = 3"));
        world.evaluate(&model, "").at("overall", "auc").unwrap()
    });
    assert!(dins > 0.8 && dins > random + 0.05, "{dins} and {random}");
}

fn a_network_learns_from_a_small_graph_by_default() {
    let (world, monitor) = (World::of(&forum(1400)), Monitor::default());
    let train = |given: &str| {
        let given = options(&format!(
            "dim = 16; time_dim = 8; negatives = random; epochs = 4{given}"
        ));
        let trained =
            tidegraph_learning::train("tgn", &world.graph, TimeRange::ALL, given, &monitor);
        Arc::new(trained.unwrap().model)
    };
    let (usual, one_batch) = (train(""), train("; batch_size = 1000"));
    assert_eq!(fact(&usual, "batch_size").unwrap(), "62");
    let [usual, one_batch] = [usual, one_batch]
        .map(|model| world.evaluate(&model, "negatives = random").values("auc")[0]);
    assert!(usual > one_batch + 0.03, "{usual} and {one_batch}");
}

fn cancelling_keeps_the_best_finished_epoch() {
    let world = World::of(&forum(600));
    let (inner, notices) = listening();
    let stopped = world
        .try_train("pulse", "epochs = 9", &cancelling_at("epoch 3", inner))
        .unwrap();
    assert_eq!(stopped.epochs.num_rows(), 2);
    assert!(
        stopped.model.weights().unwrap() == world.train("pulse", "epochs = 2").weights().unwrap()
    );
    assert!(
        notices
            .try_iter()
            .any(|notice| notice.contains("stopped in epoch 3"))
    );
    let at_once = world.try_train(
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
    let world = World::of(&forum(300));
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
        ("device = cuda:99", "there is no cuda:99"),
    ] {
        assert_refused(
            world.try_train("pulse", options, &Monitor::default()),
            words,
        );
    }
    assert_refused(
        world.try_train("puls", "", &Monitor::default()),
        "did you mean pulse",
    );
}
