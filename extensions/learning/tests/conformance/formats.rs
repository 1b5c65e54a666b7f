//! Checks that a model which an earlier release stored still gives the same scores.

use std::path::Path;
use std::sync::Arc;

use tidegraph_learning::Model;

use super::chat::{ChatGraph, chat_messages};
use super::fixture::{STEP, TestGraph, assert_close, forum};

/// Checks the model `name` of `tests/formats`, whose kind is the start of its name. If its files are
/// missing, they are written and the test fails. Never rewrite files that were released.
fn check_fixture(
    name: &str,
    fixture: &TestGraph,
    options: &str,
    tolerance: f64,
    scores: impl Fn(&Model) -> Vec<f64>,
) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let [file, listed] =
        ["safetensors", "json"].map(|ending| folder.join(format!("{name}.{ending}")));
    if !file.exists() {
        let model: Arc<Model> = fixture.train(name.split('-').next().unwrap(), options);
        std::fs::write(&file, model.export().unwrap()).unwrap();
        std::fs::write(&listed, serde_json::to_vec(&scores(&model)).unwrap()).unwrap();
        panic!("commit the new files of {name}");
    }
    let model = Model::import(&std::fs::read(file).unwrap(), &fixture.graph).unwrap();
    let expected: Vec<f64> = serde_json::from_slice(&std::fs::read(listed).unwrap()).unwrap();
    assert_close(&scores(&model), &expected, tolerance);
}

pub fn check_link_fixture(name: &str, options: &str, tolerance: f64) {
    let events = forum(900);
    let fixture = TestGraph::of(&events);
    let pairs = events.iter().zip(&events[3..]).step_by(23);
    let links = pairs.flat_map(|(edge, next)| [*edge, (edge.0, next.1, next.2 + STEP)]);
    let links = Vec::from_iter(links);
    let scores = |model: &Model| fixture.score(model, &links);
    check_fixture(name, &fixture, options, tolerance, scores);
}

pub fn check_label_fixture(name: &str, options: &str, tolerance: f64) {
    let messages = chat_messages(600);
    let (chat, options) = (ChatGraph::of(&messages), format!("label = paid; {options}"));
    let samples = Vec::from_iter(messages.iter().step_by(9).cloned());
    let scores = |model: &Model| chat.scores(model, &samples);
    check_fixture(name, &chat.0, &options, tolerance, scores);
}
