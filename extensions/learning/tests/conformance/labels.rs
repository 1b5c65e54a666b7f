//! What every label model must do.

use std::sync::Arc;

use libtest_mimic::Trial;
use tidegraph_core::{Monitor, Span};
use tidegraph_learning::Model;
use tidegraph_learning::device::DeviceChoice;

use crate::conformance::chat::{ChatGraph, HORIZON, Message, OWN, WINDOW, chat_messages, kept};
use crate::conformance::fixture::{TestRng, assert_close, assert_refused, copy};

const MESSAGES: usize = 500;

pub fn trials(kinds: &[&'static str], has_gpu: bool) -> Vec<Trial> {
    let checks = named![
        fn(&'static str);
        later_rows_and_those_of_others_at_the_time_change_no_score,
        payments_change_no_score_without_a_horizon,
        with_a_horizon_only_payments_so_far_change_a_score,
        order_batching_and_inserts_change_no_score,
        test_labels_do_not_affect_training,
        shuffled_labels_cannot_be_predicted,
        a_signal_is_learned_and_scores_are_calibrated,
        a_sample_has_an_embedding,
        a_time_inside_a_step_does_not_see_that_step,
    ];
    let for_kind = |kind: &'static str| {
        let name = format!("conformance::labels::gpu::trains_and_scores_as_the_cpu_does::{kind}");
        let on_gpu =
            crate::conformance::trial(name, move || trains_and_scores_as_the_cpu_does(kind));
        let trials = checks.map(|(name, check)| {
            crate::conformance::trial(format!("conformance::labels::{kind}::{name}"), move || {
                check(kind)
            })
        });
        trials
            .into_iter()
            .chain([on_gpu.with_ignored_flag(!has_gpu)])
    };
    kinds.iter().copied().flat_map(for_kind).collect()
}

fn trained(kind: &str, options: &str) -> (Vec<Message>, ChatGraph, Arc<Model>) {
    let messages = chat_messages(MESSAGES);
    let chat = ChatGraph::of(&messages);
    let model = chat.train(kind, options);
    (messages, chat, model)
}

fn flipped(messages: &[Message], from: usize) -> Vec<Message> {
    let mut messages = messages.to_vec();
    for message in &mut messages[from..] {
        message.paid = !message.paid;
    }
    messages
}

fn later_rows_and_those_of_others_at_the_time_change_no_score(kind: &'static str) {
    let (messages, chat, model) = trained(kind, &format!("{HORIZON}; features = embedding, paid"));
    let scores = chat.detail(&model).values("score");
    let samples = (messages.iter().enumerate()).filter(|(_, it)| it.embedding.is_some());
    let samples = Vec::from_iter(samples.zip(scores).skip(150));
    let is_tied = |index: usize, viewer: u64| {
        let mut tied = messages[..index].iter();
        tied.any(|it| it.author == viewer && it.ts == messages[index].ts)
    };
    let awkward: [&dyn Fn(usize) -> bool; 3] = [
        &|index| {
            messages[index]
                .neighbors
                .iter()
                .any(|it| is_tied(index, it.0))
        },
        &|index| is_tied(index, messages[index].author),
        &|index| is_tied(index + 1, messages[index].author),
    ];
    for is_awkward in awkward {
        let found = samples.iter().find(|((index, _), _)| is_awkward(*index));
        let ((index, sample), score) = found.unwrap();
        let mut seen = messages[..=*index].to_vec();
        seen.retain(|it| it.ts < sample.ts || it.author == sample.author);
        let alone = ChatGraph::of(&seen).scores(&copy(&model), std::slice::from_ref(sample));
        assert_close(&alone, &[*score], 1e-5);
    }
}

fn payments_change_no_score_without_a_horizon(kind: &'static str) {
    for task in [OWN, WINDOW] {
        let (messages, chat, model) =
            trained(kind, &format!("{task}; features = embedding, weight"));
        let scores = ChatGraph::of(&flipped(&messages, 0)).scores(&copy(&model), &messages);
        assert_eq!(scores, chat.scores(&copy(&model), &messages));
    }
}

fn with_a_horizon_only_payments_so_far_change_a_score(kind: &'static str) {
    for inputs in ["", "; features = paid, amount; activity = false"] {
        let (messages, chat, model) = trained(kind, &format!("{HORIZON}{inputs}"));
        // The first flipped message is a tie of its author's message before.
        let is_tie = |pair: &[Message]| {
            (pair[0].author, pair[0].ts) == (pair[1].author, pair[1].ts) && kept(pair).count() == 2
        };
        let from = 201 + messages[200..].windows(2).position(is_tie).unwrap();
        let scores = |chat: &ChatGraph| chat.detail(&copy(&model)).values("score");
        let (old, new) = (
            scores(&chat),
            scores(&ChatGraph::of(&flipped(&messages, from))),
        );
        let before = kept(&messages[..from]).count();
        assert_eq!(old[..before], new[..before]);
        assert_ne!(old[before], new[before]);
    }
}

fn order_batching_and_inserts_change_no_score(kind: &'static str) {
    let (messages, chat, model) = trained(kind, HORIZON);
    let expected = chat.scores(&model, &messages);
    let backwards = Vec::from_iter(messages.iter().rev().cloned());
    let in_sevens = backwards.chunks(7).map(|some| chat.scores(&model, some));
    let in_sevens = Vec::from_iter(in_sevens.flatten().rev());
    assert_close(&in_sevens, &expected, 1e-5);

    let (middle, end) = (messages[250].ts, messages[400].ts);
    let part = |wanted: &dyn Fn(&Message) -> bool| {
        Vec::from_iter(messages.iter().filter(|it| wanted(it)).cloned())
    };
    let (early, late) = (part(&|it| it.ts < middle), part(&|it| it.ts >= end));
    let (mut live, model) = (ChatGraph::of(&early), copy(&model));
    for part in late
        .chunks(30)
        .chain([&*part(&|it| (middle..end).contains(&it.ts))])
    {
        live.insert(part);
        live.scores(&model, part);
    }
    assert_close(&live.scores(&model, &messages), &expected, 1e-5);
}

fn test_labels_do_not_affect_training(kind: &'static str) {
    let messages = chat_messages(MESSAGES);
    let test_from = messages[420].ts;
    let from = messages.partition_point(|message| message.ts < test_from);
    let options = format!("{HORIZON}; test_from = {test_from}; epochs = 2");
    let [honest, other] = [&messages, &flipped(&messages, from)]
        .map(|messages| ChatGraph::of(messages).train(kind, &options));
    assert_eq!(honest.export().unwrap(), other.export().unwrap());
}

fn shuffled_labels_cannot_be_predicted(kind: &'static str) {
    let (mut messages, mut rng) = (chat_messages(3000), TestRng::new(5));
    for index in 1..messages.len() {
        let (paid, other) = (messages[index].paid, rng.below(index + 1));
        messages[index].paid = std::mem::replace(&mut messages[other].paid, paid);
    }
    let chat = ChatGraph::of(&messages);
    let model = chat.train(kind, &format!("{OWN}; split = 30/10/60; epochs = 3"));
    // With about 200 positives, the AUC of noise has a deviation of 0.022.
    assert_close(&chat.0.evaluate(&model, "").values("auc"), &[0.5], 0.07);
}

fn a_signal_is_learned_and_scores_are_calibrated(kind: &'static str) {
    let chat = ChatGraph::of(&chat_messages(3000));
    for balance in ["undersample = 1", "undersample = 3", "undersample = 0"] {
        let model = chat.train(
            kind,
            &format!("{OWN}; {balance}; epochs = 4; split = 70/0/30"),
        );
        let auc = chat.0.evaluate(&model, "").values("auc")[0];
        assert!(auc > 0.85, "{balance}: {auc}");
        let detail = chat.0.evaluate(&model, "detail = true");
        let [expected, found] = ["score", "label"].map(|it| detail.values(it).iter().sum::<f64>());
        assert!(
            (0.65..1.45).contains(&(expected / found)),
            "{balance}: {expected} for {found}"
        );
    }
}

fn a_sample_has_an_embedding(kind: &'static str) {
    let (messages, chat, model) = trained(kind, WINDOW);
    let [first, last] = [kept(&messages).next(), kept(&messages).last()].map(Option::unwrap);
    let asked = chat.nodes(&[
        (first.author, first.ts - Span::SECOND),
        (last.author, last.ts),
        (9999, last.ts),
        (last.author, last.ts + Span::DAY),
        (first.author, first.ts),
    ]);
    let (values, present) = (model.embed(&chat.0.graph, &asked, &Monitor::default())).unwrap();
    assert_eq!(present, [false, true, false, true, true]);
    let values = Vec::from_iter(values.into_iter().map(f64::from));
    let rows = Vec::from_iter(values.chunks(model.embedding_width().unwrap()));
    assert_eq!(rows.len(), 3);
    assert_close(rows[0], rows[1], 1e-5);
    assert_ne!(rows[0], rows[2]);
}

/// A message at 10:04 is stored at 10:00, but had not happened at 10:03.
fn a_time_inside_a_step_does_not_see_that_step(kind: &'static str) {
    let (messages, step) = (chat_messages(600), Span::SECOND * 10);
    let chat = ChatGraph::with_resolution(&messages, Some(step));
    let (model, ts) = (
        chat.train(kind, HORIZON),
        messages[450].ts.floor(step) + Span::SECOND,
    );
    let past = Vec::from_iter(messages.iter().filter(|it| it.ts <= ts).cloned());
    let (past, copy) = (ChatGraph::with_resolution(&past, Some(step)), copy(&model));
    let asked = Vec::from_iter((0..100).map(|viewer| (viewer, ts)));
    let [known, all] = [past.ask(&copy, &asked), chat.ask(&model, &asked)]
        .map(|scores| Vec::from_iter(scores.into_iter().map(|it| it.unwrap_or(-1.0))));
    assert!(known.iter().filter(|score| **score > 0.0).count() > 5);
    assert_close(&known, &all, 1e-5);
    let best = model
        .predict(&chat.0.graph, ts, 100, &Monitor::default())
        .unwrap();
    assert!(best.iter().all(|it| it.last.unwrap().ts + step <= ts));
    let uneven = chat.try_train(kind, "label = paid; horizon = 15 seconds");
    assert_refused(uneven, "not a multiple of the graph's resolution");
}

fn trains_and_scores_as_the_cpu_does(kind: &'static str) {
    let messages = chat_messages(3000);
    let chat = ChatGraph::of(&messages);
    let train = || chat.train(kind, &format!("{OWN}; epochs = 4; device = cuda"));
    let model = train();
    assert!(chat.0.evaluate(&model, "").values("auc")[0] > 0.85);
    let weights = model.weights().unwrap();
    assert_eq!(train().weights().unwrap(), weights);
    let on_cpu = Model::load_on(&model.description(), &weights, Some(DeviceChoice::Cpu)).unwrap();
    let expected = chat.scores(&on_cpu, &messages);
    assert_close(&chat.scores(&model, &messages), &expected, 1e-4);
}
