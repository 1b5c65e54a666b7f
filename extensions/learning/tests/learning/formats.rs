//! Stored models: those of earlier releases still score the same, and bad files are refused.

use libtest_mimic::Trial;
use tidegraph_learning::{Model, metadata_rows};

use crate::conformance::fixture::{TestGraph, assert_refused, forum, metadata_value};
use crate::conformance::formats::{check_label_fixture, check_link_fixture};

pub fn trials() -> Vec<Trial> {
    trials![formats:
        stored_models_score_as_they_did,
        metadata_names_every_option,
        pulse_finds_its_features_by_name,
        bad_files_are_refused,
    ]
}

fn stored_models_score_as_they_did() {
    check_link_fixture("pulse-1", "dim = 8", 1e-12);
    check_link_fixture(
        "pulse-1-walks",
        "dim = 8; negatives = random; features = weight",
        1e-12,
    );
    check_link_fixture("edgebank-1", "", 0.0);
    check_link_fixture("edgebank-1-fingerprint", "", 0.0);
    check_label_fixture("pulse-label-2", "window = 30 seconds; dim = 8", 1e-12);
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
    assert_refused(changed("\"format\":1", "\"format\":99"), "upgrade");
    assert_refused(changed("\"dim\":16", "\"dim\":17"), "hidden.0.weight");
    assert_refused(changed("\"setup\"", "\"other\""), "not valid");
}
