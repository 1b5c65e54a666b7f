//! What every label model must do.

use std::sync::Arc;

use libtest_mimic::Trial;
use tidegraph_core::{Monitor, Span};
use tidegraph_learning::nn::DeviceChoice;
use tidegraph_learning::{Model, kinds};

use super::room::{HORIZON, Message, OWN, Room, WINDOW, chatter, kept};
use crate::world::{Dice, assert_close};

const MESSAGES: usize = 500;

pub fn trials() -> Vec<Trial> {
    let checks = named![
        fn(&'static str);
        later_rows_and_those_of_others_at_the_time_change_no_score,
        payments_change_no_score_without_a_horizon,
        with_a_horizon_only_payments_so_far_change_a_score,
        order_batching_and_inserts_change_no_score,
        test_labels_have_no_say_in_training,
        shuffled_labels_cannot_be_predicted,
        a_signal_is_learned_and_scores_are_calibrated,
        a_sample_has_an_embedding,
    ];
    let has_gpu = DeviceChoice::Cuda(0).resolve().is_ok();
    let for_kind = |kind: &'static str| {
        let name = format!("labels::gpu::trains_and_scores_as_the_cpu_does::{kind}");
        let on_gpu = crate::trial(name, move || trains_and_scores_as_the_cpu_does(kind));
        let trials = checks.map(|(name, check)| {
            crate::trial(format!("labels::{kind}::{name}"), move || check(kind))
        });
        trials
            .into_iter()
            .chain([on_gpu.with_ignored_flag(!has_gpu)])
    };
    let with_weights = kinds().into_iter().filter(|kind| *kind != "edgebank");
    with_weights.flat_map(for_kind).collect()
}

/// A model may cache by a snapshot's version, which names a graph only within one database.
pub fn copy(model: &Model) -> Arc<Model> {
    Arc::new(Model::load(&model.description(), &model.weights().unwrap()).unwrap())
}

fn trained(kind: &str, options: &str) -> (Vec<Message>, Room, Arc<Model>) {
    let messages = chatter(MESSAGES);
    let room = Room::of(&messages);
    let model = room.train(kind, options);
    (messages, room, model)
}

fn flipped(messages: &[Message], from: usize) -> Vec<Message> {
    let mut messages = messages.to_vec();
    for message in &mut messages[from..] {
        message.paid = !message.paid;
    }
    messages
}

fn later_rows_and_those_of_others_at_the_time_change_no_score(kind: &'static str) {
    let (messages, room, model) = trained(kind, &format!("{HORIZON}; features = embedding, paid"));
    let scores = room.detail(&model).values("score");
    let samples = (messages.iter().enumerate()).filter(|(_, it)| it.embedding.is_some());
    let samples = Vec::from_iter(samples.zip(scores).skip(150));
    let is_tied = |place: usize, viewer: u64| {
        let mut tied = messages[..place].iter();
        tied.any(|it| it.author == viewer && it.ts == messages[place].ts)
    };
    let awkward: [&dyn Fn(usize) -> bool; 3] = [
        &|place| {
            messages[place]
                .company
                .iter()
                .any(|it| is_tied(place, it.0))
        },
        &|place| is_tied(place, messages[place].author),
        &|place| is_tied(place + 1, messages[place].author),
    ];
    for is_awkward in awkward {
        let found = samples.iter().find(|((place, _), _)| is_awkward(*place));
        let ((place, sample), score) = found.unwrap();
        let mut seen = messages[..=*place].to_vec();
        seen.retain(|it| it.ts < sample.ts || it.author == sample.author);
        let alone = Room::of(&seen).scores(&copy(&model), std::slice::from_ref(sample));
        assert_close(&alone, &[*score], 1e-5);
    }
}

fn payments_change_no_score_without_a_horizon(kind: &'static str) {
    for task in [OWN, WINDOW] {
        let (messages, room, model) =
            trained(kind, &format!("{task}; features = embedding, weight"));
        let scores = Room::of(&flipped(&messages, 0)).scores(&copy(&model), &messages);
        assert_eq!(scores, room.scores(&copy(&model), &messages));
    }
}

fn with_a_horizon_only_payments_so_far_change_a_score(kind: &'static str) {
    for inputs in ["", "; features = paid, amount; activity = false"] {
        let (messages, room, model) = trained(kind, &format!("{HORIZON}{inputs}"));
        // The first flipped message is a tie of its author's message before.
        let is_tie = |pair: &[Message]| {
            (pair[0].author, pair[0].ts) == (pair[1].author, pair[1].ts) && kept(pair).count() == 2
        };
        let from = 201 + messages[200..].windows(2).position(is_tie).unwrap();
        let scores = |room: &Room| room.detail(&copy(&model)).values("score");
        let (old, new) = (scores(&room), scores(&Room::of(&flipped(&messages, from))));
        let before = kept(&messages[..from]).count();
        assert_eq!(old[..before], new[..before]);
        assert_ne!(old[before], new[before]);
    }
}

fn order_batching_and_inserts_change_no_score(kind: &'static str) {
    let (messages, room, model) = trained(kind, HORIZON);
    let expected = room.scores(&model, &messages);
    let backwards = Vec::from_iter(messages.iter().rev().cloned());
    let in_sevens = backwards.chunks(7).map(|some| room.scores(&model, some));
    let in_sevens = Vec::from_iter(in_sevens.flatten().rev());
    assert_close(&in_sevens, &expected, 1e-5);

    let (middle, end) = (messages[250].ts, messages[400].ts);
    let part = |wanted: &dyn Fn(&Message) -> bool| {
        Vec::from_iter(messages.iter().filter(|it| wanted(it)).cloned())
    };
    let (early, late) = (part(&|it| it.ts < middle), part(&|it| it.ts >= end));
    let (mut live, model) = (Room::of(&early), copy(&model));
    for part in late
        .chunks(30)
        .chain([&*part(&|it| (middle..end).contains(&it.ts))])
    {
        live.insert(part);
        live.scores(&model, part);
    }
    assert_close(&live.scores(&model, &messages), &expected, 1e-5);
}

fn test_labels_have_no_say_in_training(kind: &'static str) {
    let messages = chatter(MESSAGES);
    let test_from = messages[420].ts;
    let from = messages.partition_point(|message| message.ts < test_from);
    let options = format!("{HORIZON}; test_from = {test_from}; epochs = 2");
    let [honest, other] = [&messages, &flipped(&messages, from)]
        .map(|messages| Room::of(messages).train(kind, &options));
    assert_eq!(honest.export().unwrap(), other.export().unwrap());
}

fn shuffled_labels_cannot_be_predicted(kind: &'static str) {
    let (mut messages, mut dice) = (chatter(3000), Dice::new(5));
    for place in 1..messages.len() {
        let (paid, other) = (messages[place].paid, dice.below(place + 1));
        messages[place].paid = std::mem::replace(&mut messages[other].paid, paid);
    }
    let room = Room::of(&messages);
    let model = room.train(kind, &format!("{OWN}; split = 30/10/60; epochs = 3"));
    // With about 200 positives, the AUC of noise has a deviation of 0.022.
    assert_close(&room.0.evaluate(&model, "").values("auc"), &[0.5], 0.07);
}

fn a_signal_is_learned_and_scores_are_calibrated(kind: &'static str) {
    let room = Room::of(&chatter(3000));
    for mixture in ["undersample = 1", "undersample = 3", "undersample = 0"] {
        let model = room.train(
            kind,
            &format!("{OWN}; {mixture}; epochs = 4; split = 70/0/30"),
        );
        let auc = room.0.evaluate(&model, "").values("auc")[0];
        assert!(auc > 0.85, "{mixture}: {auc}");
        let detail = room.0.evaluate(&model, "detail = true");
        let [expected, found] = ["score", "label"].map(|it| detail.values(it).iter().sum::<f64>());
        assert!(
            (0.65..1.45).contains(&(expected / found)),
            "{mixture}: {expected} for {found}"
        );
    }
}

fn a_sample_has_an_embedding(kind: &'static str) {
    let (messages, room, model) = trained(kind, WINDOW);
    let [first, last] = [kept(&messages).next(), kept(&messages).last()].map(Option::unwrap);
    let asked = room.nodes(&[
        (first.author, first.ts - Span::SECOND),
        (last.author, last.ts),
        (9999, last.ts),
        (last.author, last.ts + Span::DAY),
        (first.author, first.ts),
    ]);
    let (values, present) = (model.embed(&room.0.graph, &asked, &Monitor::default())).unwrap();
    assert_eq!(present, [false, true, false, true, true]);
    let values = Vec::from_iter(values.into_iter().map(f64::from));
    let rows = Vec::from_iter(values.chunks(model.embedding_width().unwrap()));
    assert_eq!(rows.len(), 3);
    assert_close(rows[0], rows[1], 1e-5);
    assert_ne!(rows[0], rows[2]);
}

fn trains_and_scores_as_the_cpu_does(kind: &'static str) {
    let messages = chatter(3000);
    let room = Room::of(&messages);
    let train = || room.train(kind, &format!("{OWN}; epochs = 4; device = cuda"));
    let model = train();
    assert!(room.0.evaluate(&model, "").values("auc")[0] > 0.85);
    let weights = model.weights().unwrap();
    assert_eq!(train().weights().unwrap(), weights);
    let on_cpu = Model::load_on(&model.description(), &weights, DeviceChoice::Cpu).unwrap();
    let expected = room.scores(&on_cpu, &messages);
    assert_close(&room.scores(&model, &messages), &expected, 1e-4);
}
