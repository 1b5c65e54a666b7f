//! TDGNN against the naive version: scoring, training and live use.

use std::sync::Arc;

use libtest_mimic::Trial;
use parking_lot::Mutex;
use tidegraph_core::{Monitor, Span};
use tidegraph_learning::architecture::StateCache;

use super::naive_tdgnn::Naive;
use crate::conformance::chat::{
    ChatGraph, HORIZON, Message, OWN, Row, WIDTH, WINDOW, chat_messages, kept,
};
use crate::conformance::fixture::{
    ResultTable, assert_close, assert_refused, copy, metadata_value,
};

pub fn trials() -> Vec<Trial> {
    trials![tdgnn:
        scores_are_those_of_one_message_at_a_time,
        in_edges_find_their_message_in_any_order_of_rows,
        training_has_no_update_delay_at_any_batch_size,
        a_long_stream_scores_the_same_from_any_checkpoint,
        a_large_query_in_no_order_replays_at_most_twice,
        inserted_and_late_messages_reach_the_states,
        a_replay_can_be_cancelled_and_resumed,
        a_later_process_starts_from_the_state_cache_while_it_is_valid,
        defaults_are_as_documented,
    ]
}

fn scores_are_those_of_one_message_at_a_time() {
    let messages = chat_messages(400);
    let chat = ChatGraph::of(&messages);
    for options in [
        format!("{OWN}; batch_size = 1"),
        format!("{WINDOW}; difference = false; heads = 4; neighbors = 2"),
        format!("{HORIZON}; batch_size = 1000; undersample = 3"),
        format!("{OWN}; neighbors = 0; activity = false; decoders = 1"),
        format!("{OWN}; activity = false; features = "),
    ] {
        let model = chat.train("tdgnn", &options);
        let (naive, scores) = (Naive::of(&model), chat.detail(&model).values("score"));
        assert!(scores.len() > 280);
        assert_close(&scores, &naive.scores(&messages)[..scores.len()], 1e-5);

        let last = kept(&messages).last().unwrap();
        let asked = chat.nodes(&[(last.author, last.ts + Span::DAY)]);
        let (state, _) = (model.embed(&chat.0.graph, &asked, &Monitor::default())).unwrap();
        let state = Vec::from_iter(state.into_iter().map(f64::from));
        assert_close(&state, naive.states(&messages).last().unwrap(), 1e-4);
    }
}

fn in_edges_find_their_message_in_any_order_of_rows() {
    let (mut messages, mut written) = (chat_messages(400), std::collections::HashSet::new());
    messages.retain(|it| it.embedding.is_none() || written.insert((it.author, it.ts)));
    let model = ChatGraph::of(&messages).train("tdgnn", OWN);
    let expected = Naive::of(&model).scores(&messages);
    let ranks: [fn(&Row) -> u64; 3] = [
        |(_, neighbor)| u64::from(neighbor.is_none()),
        |(_, neighbor)| u64::from(neighbor.is_some()),
        |(message, neighbor)| neighbor.map_or(message.author, |(viewer, _)| viewer),
    ];
    for rank in ranks {
        let scores = ChatGraph::sorted(&messages, rank).scores(&copy(&model), &messages);
        assert_close(&scores, &expected, 1e-5);
    }
}

/// With weights that do not move, an epoch's loss is that of the naive scores.
fn training_has_no_update_delay_at_any_batch_size() {
    let messages = chat_messages(400);
    let chat = ChatGraph::of(&messages);
    for size in [1, 7, 64, 100_000] {
        let options = format!(
            "{OWN}; batch_size = {size}; split = 100/0/0; learning_rate = 1e-30; dropout = 0; \
             precision = f32; undersample = 0; cost_sensitive = false; decoders = 1"
        );
        let trained = chat.try_train("tdgnn", &options).unwrap();
        let scores = Naive::of(&trained.model).scores(&messages);
        let losses = kept(&messages).zip(&scores).map(|(message, score)| {
            -(if message.paid { *score } else { 1.0 - score }).ln() / scores.len() as f64
        });
        assert_close(
            &ResultTable(trained.epochs).values("loss"),
            &[losses.sum()],
            2e-6,
        );
    }
}

fn a_long_stream_scores_the_same_from_any_checkpoint() {
    let messages = chat_messages(9000);
    let chat = ChatGraph::of(&messages);
    let model = chat.train("tdgnn", &format!("{OWN}; split = 5/5/90"));
    let at_once = chat.scores(&copy(&model), &messages);
    let samples = Vec::from_iter(kept(&messages).cloned());
    let ask = |first: usize| {
        for index in (first..90).step_by(3).map(|n| n * 7919 % samples.len()) {
            let alone = chat.scores(&model, &samples[index..=index]);
            assert_close(&alone, &at_once[index..=index], 1e-5);
        }
    };
    std::thread::scope(|scope| {
        for first in 0..3 {
            scope.spawn(move || ask(first));
        }
    });
}

fn a_large_query_in_no_order_replays_at_most_twice() {
    let messages = chat_messages(3000);
    let mut chat = ChatGraph::of(&messages);
    let trained = chat.train("tdgnn", &format!("{OWN}; split = 10/10/80"));
    let model = copy(&trained);
    let call = |first| Vec::from_iter(messages[..2900].iter().skip(first).step_by(5).cloned());
    chat.scores(&model, &messages[2990..]);
    chat.scores(&model, &messages[..2950]);
    let asked = Vec::from_iter(kept(&call(1)).map(|it| (it.author, it.ts)));
    let (asked, monitor) = (chat.nodes(&asked), Monitor::default());
    monitor.cancel();
    let scores = model
        .probabilities(&chat.0.graph, &asked, &monitor)
        .unwrap();
    let expected = |chat: &ChatGraph, first| chat.scores(&copy(&trained), &call(first));
    assert_close(
        &Vec::from_iter(scores.into_iter().flatten()),
        &expected(&chat, 1),
        1e-5,
    );

    let before = expected(&chat, 2);
    chat.insert(&messages[1500..1600]);
    assert_ne!(expected(&chat, 2), before);
    assert_close(&chat.scores(&model, &call(2)), &expected(&chat, 2), 1e-5);
}

fn inserted_and_late_messages_reach_the_states() {
    let all = chat_messages(330);
    let mut messages = all[..300].to_vec();
    let mut chat = ChatGraph::of(&messages);
    let model = chat.train("tdgnn", HORIZON);
    let naive = Naive::of(&model);
    for (number, message) in all[300..].iter().enumerate() {
        let lateness = Span::SECOND * [0, 0, 0, 3, 0, 200][number % 6];
        let message = Message {
            ts: message.ts - lateness,
            paid: number % 4 == 1,
            ..message.clone()
        };
        chat.insert(std::slice::from_ref(&message));
        messages.push(message);
        messages.sort_by_key(|message| message.ts);
        let scored = Vec::from_iter(kept(&messages).zip(naive.scores(&messages)));
        for (asked, _) in scored.iter().rev().take(12) {
            let is_same = |it: &Message| (it.author, it.ts) == (asked.author, asked.ts);
            let (_, expected) = scored.iter().rfind(|it| is_same(it.0)).unwrap();
            let asked = std::slice::from_ref(*asked);
            assert_close(&chat.scores(&model, asked), &[*expected], 1e-5);
        }
    }
}

fn a_replay_can_be_cancelled_and_resumed() {
    let messages = chat_messages(400);
    let chat = ChatGraph::of(&messages);
    let last = kept(&messages).last().unwrap();
    let asked = chat.nodes(&[(last.author, last.ts)]);
    for kind in ["tdgnn", "tgn"] {
        let trained = chat.train(kind, OWN);
        let (model, monitor) = (copy(&trained), Monitor::default());
        monitor.cancel();
        let ask = || model.probabilities(&chat.0.graph, &asked, &monitor);
        assert_refused(ask(), "cancelled");
        monitor.reset();
        let expected = chat.scores(&trained, std::slice::from_ref(last));
        assert_close(&[ask().unwrap()[0].unwrap()], &expected, 1e-5);
        // The state is kept, so the same question needs no replay that could be stopped.
        monitor.cancel();
        assert!(ask().is_ok());
    }
}

#[derive(Clone, Default)]
pub struct SharedCache(Arc<Mutex<Option<Vec<u8>>>>);

impl StateCache for SharedCache {
    fn fetch(&self) -> Option<Vec<u8>> {
        self.0.lock().clone()
    }

    fn put(&self, bytes: &[u8]) {
        *self.0.lock() = Some(bytes.to_vec());
    }
}

fn a_later_process_starts_from_the_state_cache_while_it_is_valid() {
    let mut all = chat_messages(9100);
    (all[2000].author, all[2000].embedding) = (5000, Some([0.0; WIDTH]));
    let (mut chat, cache) = (ChatGraph::of(&all[..9000]), SharedCache::default());
    let model = chat.train("tdgnn", &format!("{OWN}; split = 5/5/90"));
    let reopened = || {
        let model = copy(&model);
        model.set_state_cache(cache.clone());
        model
    };
    chat.scores(&reopened(), &all[8900..9000]);
    let stored = cache.fetch().unwrap();
    chat.insert(&all[9000..]);
    let expected = chat.scores(&model, &all[8900..]);
    assert_close(&chat.scores(&reopened(), &all[8900..]), &expected, 1e-5);
    assert_eq!(cache.fetch().unwrap(), stored);

    // A viewer who has not written since the checkpoint needs no replay, so none can be cancelled.
    let (asked, monitor) = (chat.nodes(&[(5000, all[9000].ts)]), Monitor::default());
    monitor.cancel();
    assert!(
        reopened()
            .probabilities(&chat.0.graph, &asked, &monitor)
            .is_ok()
    );

    chat.insert(&Vec::from_iter(all[100..].iter().step_by(50).cloned()));
    let expected = chat.scores(&model, &all[4000..]);
    assert_close(
        &chat.scores(&reopened(), &all[8900..]),
        &expected[kept(&all[4000..8900]).count()..],
        1e-5,
    );
    assert_ne!(cache.fetch().unwrap(), stored);
    cache.put(b"not a checkpoint");
    assert_close(&chat.scores(&reopened(), &all[4000..]), &expected, 1e-5);
}

fn defaults_are_as_documented() {
    let messages = chat_messages(400);
    let (chat, options) = (ChatGraph::of(&messages), "label = paid; split = 100/0/0");
    let (options, all) = (
        crate::conformance::fixture::options(options),
        tidegraph_core::TimeRange::ALL,
    );
    let trained =
        tidegraph_learning::train("tdgnn", &chat.0.graph, all, options, &Monitor::default());
    let model = trained.unwrap().model;
    let batch_size = kept(&messages).count().div_ceil(16).to_string();
    for (name, value) in [
        ("batch_size", &*batch_size),
        ("features", "embedding"),
        ("epochs", "20"),
        ("dim", "128"),
        ("decoders", "15"),
        ("undersample", "1.0"),
    ] {
        assert_eq!(
            metadata_value(&model, name).as_deref(),
            Some(value),
            "{name}"
        );
    }
    assert_eq!(metadata_value(&model, "negatives"), None);
}
