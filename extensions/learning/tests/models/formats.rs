//! Stored models: those of earlier releases still score the same, and bad files are refused.

use std::path::Path;
use std::sync::Arc;

use libtest_mimic::Trial;
use tidegraph_learning::{Model, metadata_rows};

use crate::fixture::{
    STEP, TestGraph, assert_close, assert_refused, forum, link_kinds, metadata_value,
};
use crate::labels::{ChatGraph, chat_messages};

pub fn trials() -> Vec<Trial> {
    trials![formats:
        stored_models_score_as_they_did,
        stored_label_models_score_as_they_did,
        metadata_names_every_option,
        pulse_finds_its_features_by_name,
        bad_files_are_refused,
    ]
}

/// Checks the kept model `name` by its `scores`. One that has no files in `tests/formats` gets them
/// written, and is returned. Never rewrite one that was released.
fn check_fixture(
    name: String,
    fixture: &TestGraph,
    train: impl Fn() -> Arc<Model>,
    scores: impl Fn(&Model) -> Vec<f64>,
) -> Option<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let [file, listed] =
        ["safetensors", "json"].map(|ending| folder.join(format!("{name}.{ending}")));
    let is_new = !file.exists();
    if is_new {
        let model = train();
        std::fs::write(&file, model.export().unwrap()).unwrap();
        std::fs::write(&listed, serde_json::to_vec(&scores(&model)).unwrap()).unwrap();
    }
    let model = Model::import(&std::fs::read(file).unwrap(), &fixture.graph).unwrap();
    let expected: Vec<f64> = serde_json::from_slice(&std::fs::read(listed).unwrap()).unwrap();
    let tolerance = if name == "pulse-1" { 1e-12 } else { 1e-5 };
    assert_close(&scores(&model), &expected, tolerance);
    is_new.then_some(name)
}

fn stored_models_score_as_they_did() {
    let events = forum(900);
    let fixture = TestGraph::of(&events);
    let asked = events.iter().zip(&events[3..]).step_by(23);
    let asked =
        Vec::from_iter(asked.flat_map(|(edge, next)| [*edge, (edge.0, next.1, next.2 + STEP)]));
    let kept = link_kinds().map(|kind| (kind, "1"));
    let kept = kept.chain([("edgebank", "1-fingerprint")]);
    let written = Vec::from_iter(kept.filter_map(|(kind, format)| {
        let train = || fixture.train(kind, if kind == "pulse" { "dim = 8" } else { "" });
        check_fixture(format!("{kind}-{format}"), &fixture, train, |model| {
            fixture.score(model, &asked)
        })
    }));
    assert!(written.is_empty(), "commit the new files of {written:?}");
}

fn stored_label_models_score_as_they_did() {
    let messages = chat_messages(600);
    let (chat, asked) = (
        ChatGraph::of(&messages),
        Vec::from_iter(messages.iter().step_by(9).cloned()),
    );
    let kept = [
        ("tdgnn", "horizon = 1 minute; decoders = 2"),
        ("pulse", "window = 30 seconds; dim = 8"),
        ("tgn", "undersample = 3"),
    ];
    let written = Vec::from_iter(kept.into_iter().filter_map(|(kind, options)| {
        let train = || chat.train(kind, &format!("label = paid; {options}"));
        check_fixture(format!("{kind}-label-2"), &chat.0, train, |model| {
            chat.scores(model, &asked)
        })
    }));
    assert!(written.is_empty(), "commit the new files of {written:?}");
}

fn metadata_names_every_option() {
    let fixture = TestGraph::of(&forum(300));
    let model = fixture.train(
        "pulse",
        "negatives = historical + random; lead = 1 day; without = loop, sender",
    );
    for (name, value) in [
        ("kind", "pulse"),
        ("negatives", "random + historical"),
        ("lead", "1 day"),
        ("without", "loop, sender"),
        ("epochs", "1"),
        ("dim", "16"),
        ("layers", "2"),
        ("temporal_horizon", "1 day"),
    ] {
        assert_eq!(metadata_value(&model, name).as_deref(), Some(value));
    }
    let bank = metadata_rows(&fixture.train("edgebank", "").description()).unwrap();
    let names = Vec::from_iter(bank.iter().map(|(name, _)| name));
    assert_eq!(
        names,
        ["kind", "train_range", "validation_range", "test_range"]
    );
}

fn pulse_finds_its_features_by_name() {
    let events = forum(300);
    let fixture = TestGraph::of(&events);
    let model = fixture.train("pulse", "");
    let renamed = |name: &str| {
        let description = model
            .description()
            .replace("\"src.sent.count\"", &format!("\"{name}\""));
        Model::load(&description, &model.weights().unwrap())
    };
    assert_ne!(
        fixture.score(&renamed("dst.sent.count").unwrap(), &events),
        fixture.score(&model, &events)
    );
    assert_refused(renamed("src.mood"), "src.mood, which this release lacks");
}

fn bad_files_are_refused() {
    let fixture = TestGraph::of(&forum(300));
    let model = fixture.train("pulse", "");
    let (file, weights) = (model.export().unwrap(), model.weights().unwrap());
    for broken in [&[][..], b"src,dst,ts\n1,2,3\n", &file[..file.len() - 4]] {
        assert_refused(
            Model::import(broken, &fixture.graph),
            "not a whole safetensors file",
        );
    }
    assert_refused(
        Model::import(&weights, &fixture.graph),
        "describes no Tidegraph model",
    );
    let changed = |old, new| Model::load(&model.description().replace(old, new), &weights);
    assert_refused(changed("\"format\":1", "\"format\":3"), "upgrade");
    assert_refused(changed("\"dim\":16", "\"dim\":17"), "hidden.0.weight");
    assert_refused(changed("\"setup\"", "\"other\""), "not valid");
}
