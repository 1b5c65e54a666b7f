//! `EVALUATE` says when the model has learned from its edges, and only then.

use std::path::Path;
use std::sync::Arc;

use libtest_mimic::Trial;
use tidegraph_core::TimeRange;
use tidegraph_learning::{Evaluation, Model};

use crate::conformance::chat::{ChatGraph, chat_messages};
use crate::conformance::fixture::{Event, TestGraph, forum, options, range_of, recording_monitor};

pub fn trials() -> Vec<Trial> {
    trials![seen_edges:
        trained_and_validated_edges_are_counted,
        a_label_model_says_so_too,
        the_data_is_recognised_in_any_graph,
        other_data_of_the_same_times_is_not_reported,
        stored_models_report_by_fingerprint_or_by_time,
    ]
}

/// The notice about seen edges, if an evaluation gives one.
fn notice(fixture: &TestGraph, model: &Arc<Model>, range: Option<TimeRange>) -> Option<String> {
    let (monitor, notices) = recording_monitor();
    let evaluation = Evaluation::new(model.clone(), fixture.graph.clone(), range, options(""));
    evaluation.unwrap().run(&monitor).unwrap();
    notices.try_iter().find(|it| it.contains("the model was"))
}

/// The start of the notice for all of `events`, counted by a scan.
fn expected(model: &Model, events: &[Event]) -> String {
    let [trained, validated] = ["train", "validation"].map(|part| {
        let range = range_of(model, part).unwrap();
        events.iter().filter(|it| range.contains(it.2)).count()
    });
    let total = events.len();
    format!(
        "the model was trained on {trained} and validated on {validated} of these {total} edges"
    )
}

fn trained_and_validated_edges_are_counted() {
    let events = forum(900);
    let fixture = TestGraph::of(&events);
    let model = fixture.train("pulse", "");
    let said = |range| notice(&fixture, &model, range);
    let all = said(Some(TimeRange::ALL)).unwrap();
    assert!(all.starts_with(&expected(&model, &events)), "{all}");
    let test = range_of(&model, "test").unwrap();
    assert!(all.contains(&test.start.to_string()), "{all}");
    let validation = said(range_of(&model, "validation")).unwrap();
    assert!(validation.starts_with("the model was validated on"));
    let one_time = said(Some(TimeRange::at(events[123].2))).unwrap();
    assert!(one_time.starts_with("the model was trained on"));
    assert_eq!([said(None), said(Some(test))], [None, None]);
}

fn a_label_model_says_so_too() {
    let chat = ChatGraph::of(&chat_messages(1000));
    let model = chat.train("pulse", "label = paid");
    let said = notice(&chat.0, &model, range_of(&model, "train")).unwrap();
    assert!(said.starts_with("the model was trained on"), "{said}");
    assert_eq!(notice(&chat.0, &model, None), None);
}

fn the_data_is_recognised_in_any_graph() {
    let events = forum(900);
    let file = TestGraph::of(&events).train("pulse", "").export().unwrap();
    let reversed = Vec::from_iter(events.iter().rev().copied());
    let replies = Vec::from_iter(events.iter().filter(|it| it.0 != it.1).copied());
    for copy in [&reversed[..], &replies, &events[600..]] {
        let fixture = TestGraph::of(copy);
        let model = Arc::new(Model::import(&file, &fixture.graph).unwrap());
        let said = notice(&fixture, &model, Some(TimeRange::ALL)).unwrap();
        assert!(said.starts_with(&expected(&model, copy)), "{said}");
    }
}

fn other_data_of_the_same_times_is_not_reported() {
    let events = forum(900);
    let model = TestGraph::of(&events).train("pulse", "");
    // The same nodes at the same times, and the same first edge, but paired otherwise.
    let mut other = events.clone();
    for (event, source) in other[1..].iter_mut().zip(events.iter().rev()) {
        (event.0, event.1) = (source.0, source.1);
    }
    let said = notice(&TestGraph::of(&other), &model, Some(TimeRange::ALL));
    assert_eq!(said, None);
}

/// Both were trained on this graph, the first by a release that stored no fingerprint.
fn stored_models_report_by_fingerprint_or_by_time() {
    let events = forum(900);
    let fixture = TestGraph::of(&events);
    for (name, condition) in [
        ("pulse-1", "if this graph holds its training data, "),
        ("edgebank-1-fingerprint", ""),
    ] {
        let path = format!("tests/formats/{name}.safetensors");
        let file = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
        let model = Arc::new(Model::import(&file, &fixture.graph).unwrap());
        let said = notice(&fixture, &model, Some(TimeRange::ALL)).unwrap();
        let start = format!("{condition}{}", expected(&model, &events));
        assert!(said.starts_with(&start), "{said}");
    }
}
