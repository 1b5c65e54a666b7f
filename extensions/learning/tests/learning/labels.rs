//! Samples, labels, splits, metrics and answers, against their definitions.

use arrow::compute::concat_batches;
use libtest_mimic::Trial;
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_learning::{CrossValidation, Periods, auc, average_precision};

use crate::conformance::chat::{ChatGraph, HORIZON, Message, OWN, WINDOW, chat_messages, kept};
use crate::conformance::fixture::{
    ResultTable, START, TestGraph, assert_close, assert_refused, copy, forum, metadata_value,
    options, range_of, recording_monitor,
};

pub fn trials() -> Vec<Trial> {
    trials![labels:
        labels_follow_their_definitions,
        ranges_are_cut_by_samples_and_undersampled,
        a_vector_is_scaled_by_its_signal_strength,
        metrics_follow_from_the_detail,
        the_interval_resamples_nodes_and_not_samples,
        a_score_is_that_of_the_latest_sample_until_it_expires,
        predict_ranks_the_scores,
        cross_validation_skips_folds_with_one_class,
        requests_that_make_no_sense_are_refused,
    ]
}

fn has_paid(messages: &[Message], author: u64, after: Timestamp, until: Timestamp) -> bool {
    let mut own = messages.iter().filter(|it| it.author == author && it.paid);
    own.any(|it| after < it.ts && it.ts <= until)
}

fn labels_follow_their_definitions() {
    let messages = chat_messages(600);
    let (chat, end) = (ChatGraph::of(&messages), messages[500].ts);
    let half = Span::SECOND * 30;
    type Definition<'a> = &'a dyn Fn(&Message) -> Option<bool>;
    let definitions: [(_, Definition); 3] = [
        (OWN, &|it| Some(it.paid)),
        (WINDOW, &|it| {
            Some(has_paid(&messages, it.author, it.ts - half, it.ts))
        }),
        (HORIZON, &|it| {
            let until = it.ts + Span::MINUTE;
            (until < end).then(|| has_paid(&messages, it.author, it.ts, until))
        }),
    ];
    for (task, label) in definitions {
        let (model, range) = (chat.train("pulse", task), Some(TimeRange::before(end)));
        let detail = chat.0.try_evaluate(&model, range, "detail = true").unwrap();
        let expected = kept(&messages)
            .filter(|it| it.ts < end)
            .filter_map(|it| Some(((it.author, it.author, it.ts), f64::from(label(it)?))));
        let found = detail.events().into_iter().zip(detail.values("label"));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
    }
}

fn ranges_are_cut_by_samples_and_undersampled() {
    let mut messages = chat_messages(1000);
    // Most rows of the first half are no samples.
    for message in messages[..500].iter_mut().filter(|it| it.length > 10) {
        (message.embedding, message.neighbors) = (None, Vec::new());
    }
    let (chat, total) = (ChatGraph::of(&messages), kept(&messages).count());
    for (ratio, per_positive) in [("1", Some(1)), ("3", Some(3)), ("0", None), ("1e9", None)] {
        let given = format!("{OWN}; split = 50/25/25; undersample = {ratio}");
        let trained = chat.try_train("pulse", &given).unwrap();
        let range = range_of(&trained.model, "train").unwrap();
        let train = Vec::from_iter(kept(&messages).filter(|it| range.contains(it.ts)));
        assert!(train.len().abs_diff(total / 2) < 5);
        let positives = train.iter().filter(|it| it.paid).count();
        let samples = per_positive.map_or(train.len(), |ratio| positives * (1 + ratio));
        let epochs = ResultTable(trained.epochs);
        assert_eq!(epochs.values("edges"), [train.len() as f64]);
        assert_eq!(epochs.values("samples"), [samples as f64]);
    }
}

/// Where one number of the vector tells who pays, it is worth that number's squared distance. What
/// a payer wrote a minute earlier is worth nothing, and counts as one input.
fn a_vector_is_scaled_by_its_signal_strength() {
    let mut messages = chat_messages(3000);
    for message in &mut messages {
        message.paid = message.embedding.is_some_and(|it| it[0] >= 0.7);
    }
    // Each number is uniform from -1 to 1, so its variance is a third.
    let chat = ChatGraph::of(&messages);
    for (task, strength) in [(OWN, 3.0 * 0.85 * 0.85), (HORIZON, 1.0)] {
        let description = chat.train("pulse", task).description();
        let description: serde_json::Value = serde_json::from_str(&description).unwrap();
        let scales = description["setup"]["label"]["inputs"]["features"][0]["scales"].as_array();
        let variance = |scale: &serde_json::Value| scale[1].as_f64().unwrap().powi(-2) / 3.0;
        let total: f64 = scales.unwrap().iter().map(variance).sum();
        assert_close(&[total / strength], &[1.0], 0.12);
    }
}

/// Precision, recall and F1 of the samples from `threshold` on.
fn hits(detail: &ResultTable, threshold: f64) -> [f64; 3] {
    let rows = Vec::from_iter(
        detail
            .values("label")
            .into_iter()
            .zip(detail.values("score")),
    );
    let called = || rows.iter().filter(|row| row.1 >= threshold);
    let right: f64 = called().map(|row| row.0).sum();
    let (called, positives) = (
        called().count() as f64,
        rows.iter().map(|row| row.0).sum::<f64>(),
    );
    [
        right / called,
        right / positives,
        2.0 * right / (called + positives),
    ]
}

fn metrics_follow_from_the_detail() {
    let messages = chat_messages(2000);
    let chat = ChatGraph::of(&messages);
    let model = chat.train("pulse", &format!("{HORIZON}; epochs = 3"));
    let (row, detail) = (
        chat.0.evaluate(&model, ""),
        chat.0.evaluate(&model, "detail = true"),
    );
    assert_eq!(
        row.names(),
        "kind positives negatives auc auc_low auc_high ap threshold precision recall f1 foreseeable \
         precision_k floor_auc floor_ap floor_precision_k floor_rule"
    );
    assert_eq!(detail.names(), "src dst ts label kind score");
    let at = |column| row.at("label", column).unwrap();
    let labels = Vec::from_iter(detail.values("label").iter().map(|label| *label == 1.0));
    assert_eq!(auc(&labels, &detail.values("score")), Some(at("auc")));
    assert_eq!(
        average_precision(&labels, &detail.values("score")),
        Some(at("ap"))
    );
    assert!(at("auc_low") < at("auc") && at("auc") < at("auc_high"));
    let expected = hits(&detail, at("threshold"));
    assert_close(&["precision", "recall", "f1"].map(at), &expected, 1e-12);

    let validation = range_of(&model, "validation");
    let seen = chat
        .0
        .try_evaluate(&model, validation, "detail = true")
        .unwrap();
    let best = seen
        .values("score")
        .into_iter()
        .map(|from| hits(&seen, from)[2]);
    assert_eq!(hits(&seen, at("threshold"))[2], best.fold(0.0, f64::max));
    let seen = chat.0.try_evaluate(&model, validation, "").unwrap();
    assert_eq!(
        metadata_value(&model, "val_auc"),
        Some(seen.values("auc")[0].to_string())
    );

    let test = range_of(&model, "test").unwrap();
    let payments = Vec::from_iter(messages.iter().filter(|it| it.paid && test.contains(it.ts)));
    let foreseen = payments.iter().filter(|payment| {
        let before = TimeRange::new(payment.ts - Span::MINUTE, payment.ts);
        kept(&messages).any(|it| it.author == payment.author && before.contains(it.ts))
    });
    assert_eq!(
        at("foreseeable"),
        foreseen.count() as f64 / payments.len() as f64
    );
}

/// Ten copies of each message tell no more than one does.
fn the_interval_resamples_nodes_and_not_samples() {
    let messages = chat_messages(1500);
    let model = ChatGraph::of(&messages).train("pulse", &format!("{OWN}; activity = false"));
    let interval = |copies: usize| {
        let repeated = messages.iter().flat_map(|it| vec![it.clone(); copies]);
        let (chat, model) = (ChatGraph::of(&Vec::from_iter(repeated)), copy(&model));
        let row = chat.0.evaluate(&model, "");
        row.values("auc_high")[0] - row.values("auc_low")[0]
    };
    assert_close(&[interval(10) / interval(1)], &[1.0], 0.3);
}

fn a_score_is_that_of_the_latest_sample_until_it_expires() {
    let messages = chat_messages(400);
    let chat = ChatGraph::of(&messages);
    for (task, span) in [(OWN, Span::WEEK), (WINDOW, Span::SECOND * 30)] {
        let model = chat.train("pulse", task);
        let scored = Vec::from_iter(kept(&messages).zip(chat.detail(&model).values("score")));
        let later = [Span(-1), Span(0), Span::SECOND * 30, Span(30_000_001)];
        let asked = messages
            .iter()
            .flat_map(|it| later.map(|delta| (it.author, it.ts + delta)));
        let asked = Vec::from_iter(asked.chain([(9999, messages[50].ts)]));
        let expected = asked.iter().map(|&(author, ts)| {
            let latest = scored
                .iter()
                .rfind(|(it, _)| it.author == author && it.ts <= ts);
            latest.filter(|(it, _)| ts - it.ts <= span).map(|it| it.1)
        });
        assert_eq!(chat.ask(&model, &asked), Vec::from_iter(expected));
    }
}

fn predict_ranks_the_scores() {
    let messages = chat_messages(400);
    let chat = ChatGraph::of(&messages);
    for task in [OWN, WINDOW, HORIZON] {
        let (model, at) = (chat.train("pulse", task), messages[300].ts);
        let asked = Vec::from_iter((0..100).map(|viewer| (viewer, at - Span(1))));
        let scores = (0..).zip(chat.ask(&model, &asked));
        let mut expected = Vec::from_iter(scores.filter_map(|(it, score)| Some((it, score?))));
        expected.sort_by(|left, right| right.1.total_cmp(&left.1));
        for k in [0, 3, 1000] {
            let best = model
                .predict(&chat.0.graph, at, k, &Monitor::default())
                .unwrap();
            let found = best.iter().map(|it| (it.node, it.score));
            let expected = expected.iter().take(k).map(|it| (chat.0.node(it.0), it.1));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
        }
    }
}

fn cross_validation_skips_folds_with_one_class() {
    let mut messages = chat_messages(1600);
    let dates = Periods::Dates([0, 400, 800, 1200].map(|at| messages[at].ts).into());
    (messages[1390..].iter_mut()).for_each(|message| message.paid = false);
    let chat = ChatGraph::of(&messages);
    let cross_validation = |given: &str| {
        let (kinds, graph) = (["pulse".into()], chat.0.graph.clone());
        CrossValidation::new(&kinds, graph, TimeRange::ALL, dates.clone(), options(given))
    };
    assert_refused(
        cross_validation("label = paid; negatives = dins"),
        "applies to links",
    );
    let cross_validation = cross_validation(
        "label = paid; dim = 32; epochs = 15; patience = 15; learning_rate = 0.01",
    );
    let (cross_validation, (monitor, notices), mut batches) =
        (cross_validation.unwrap(), recording_monitor(), Vec::new());
    let mut keep = |batch| {
        batches.push(batch);
        true
    };
    cross_validation.run(&monitor, &mut keep).unwrap();
    let rows = ResultTable(concat_batches(&cross_validation.schema(), &batches).unwrap());
    assert_eq!(rows.values("fold"), [0.0, 1.0]);
    assert_eq!(rows.texts("kind"), ["label"; 2]);
    assert!(rows.values("auc").iter().sum::<f64>() / 2.0 > 0.7);
    let skipped = notices
        .try_iter()
        .filter(|it| it.contains("skipped fold 2"));
    assert_eq!(skipped.count(), 1);
}

fn requests_that_make_no_sense_are_refused() {
    let mut messages = chat_messages(400);
    let chat = ChatGraph::of(&messages);
    for (kind, given, words) in [
        ("edgebank", OWN, "predicts only links"),
        ("pulse", "horizon = 1 minute", "applies only to labels"),
        ("pulse", "label = payed", "did you mean paid"),
        ("pulse", "label = text", "text is TEXT"),
        (
            "pulse",
            "label = amount",
            "but a label is true, false, 0 or 1",
        ),
        (
            "pulse",
            "label = paid; window = 1; horizon = 1",
            "either window or horizon",
        ),
        ("pulse", "label = paid; undersample = -1", "above 0"),
        ("pulse", "label = paid; lead = 1 day", "applies to links"),
        (
            "pulse",
            "label = paid; horizon = 1 day; per_row = true",
            "0 positive and 0 negative",
        ),
        (
            "pulse",
            "label = PAID; features = embedding, Paid",
            "gives the label away",
        ),
        (
            "pulse",
            "label = paid; window = 30; features = amount",
            "gives the label away",
        ),
        (
            "pulse",
            "label = paid; features = currency",
            "gives the label away",
        ),
    ] {
        assert_refused(chat.try_train(kind, given), words);
    }
    let (labels, links) = (chat.train("pulse", OWN), chat.train("pulse", ""));
    assert_eq!(
        metadata_value(&links, "features").as_deref(),
        Some("embedding")
    );
    let (graph, monitor) = (&chat.0.graph, &Monitor::default());
    assert_refused(
        labels.recommend(graph, chat.0.node(0), START, 5, monitor),
        "predict()",
    );
    assert_refused(links.predict(graph, START, 5, monitor), "recommend()");
    assert_refused(
        chat.0.try_evaluate(&labels, None, "negatives = random"),
        "applies to links",
    );
    assert_refused(
        TestGraph::of(&forum(50)).try_evaluate(&labels, None, ""),
        "chat graph",
    );

    (messages[250..].iter_mut()).for_each(|message| message.paid = false);
    let chat = ChatGraph::of(&messages);
    assert_refused(chat.try_train("pulse", OWN), "the validation range");
    let model = chat.train("pulse", "label = paid; split = 40/35/25");
    assert_refused(chat.0.try_evaluate(&model, None, ""), "has 0 positive");
}
