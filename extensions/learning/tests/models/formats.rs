//! Stored models: those of earlier releases still score the same, and bad files are refused.

use std::path::Path;
use std::sync::Arc;

use libtest_mimic::Trial;
use tidegraph_learning::{Model, facts};

use crate::labels::{Room, chatter};
use crate::world::{STEP, World, assert_close, assert_refused, fact, forum, link_kinds};

pub fn trials() -> Vec<Trial> {
    trials![formats:
        kept_models_score_as_they_did,
        kept_label_models_score_as_they_did,
        facts_name_every_option,
        pulse_finds_its_features_by_name,
        bad_files_are_refused,
    ]
}

/// Checks the kept model `name` by its `scores`. One that has no files in `tests/formats` gets them
/// written, and is returned. Never rewrite one that was released.
fn check_kept(
    name: String,
    world: &World,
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
    let model = Model::import(&std::fs::read(file).unwrap(), &world.graph).unwrap();
    let expected: Vec<f64> = serde_json::from_slice(&std::fs::read(listed).unwrap()).unwrap();
    let tolerance = if name == "pulse-1" { 1e-12 } else { 1e-5 };
    assert_close(&scores(&model), &expected, tolerance);
    is_new.then_some(name)
}

fn kept_models_score_as_they_did() {
    let events = forum(900);
    let world = World::of(&events);
    let asked = events.iter().zip(&events[3..]).step_by(23);
    let asked =
        Vec::from_iter(asked.flat_map(|(edge, next)| [*edge, (edge.0, next.1, next.2 + STEP)]));
    let kept = link_kinds().map(|kind| (kind, "1"));
    let kept = kept.chain([("edgebank", "1-fingerprint")]);
    let written = Vec::from_iter(kept.filter_map(|(kind, format)| {
        let train = || world.train(kind, if kind == "pulse" { "dim = 8" } else { "" });
        check_kept(format!("{kind}-{format}"), &world, train, |model| {
            world.score(model, &asked)
        })
    }));
    assert!(written.is_empty(), "commit the new files of {written:?}");
}

fn kept_label_models_score_as_they_did() {
    let messages = chatter(600);
    let (room, asked) = (
        Room::of(&messages),
        Vec::from_iter(messages.iter().step_by(9).cloned()),
    );
    let kept = [
        ("tdgnn", "horizon = 1 minute; decoders = 2"),
        ("pulse", "window = 30 seconds; dim = 8"),
        ("tgn", "undersample = 3"),
    ];
    let written = Vec::from_iter(kept.into_iter().filter_map(|(kind, options)| {
        let train = || room.train(kind, &format!("label = paid; {options}"));
        check_kept(format!("{kind}-label-2"), &room.0, train, |model| {
            room.scores(model, &asked)
        })
    }));
    assert!(written.is_empty(), "commit the new files of {written:?}");
}

fn facts_name_every_option() {
    let world = World::of(&forum(300));
    let model = world.train(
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
        assert_eq!(fact(&model, name).as_deref(), Some(value));
    }
    let bank = facts(&world.train("edgebank", "").description()).unwrap();
    let names = Vec::from_iter(bank.iter().map(|(name, _)| name));
    assert_eq!(
        names,
        ["kind", "train_range", "validation_range", "test_range"]
    );
}

fn pulse_finds_its_features_by_name() {
    let events = forum(300);
    let world = World::of(&events);
    let model = world.train("pulse", "");
    let renamed = |name: &str| {
        let description = model
            .description()
            .replace("\"src.sent.count\"", &format!("\"{name}\""));
        Model::load(&description, &model.weights().unwrap())
    };
    assert_ne!(
        world.score(&renamed("dst.sent.count").unwrap(), &events),
        world.score(&model, &events)
    );
    assert_refused(renamed("src.mood"), "src.mood, which this release lacks");
}

fn bad_files_are_refused() {
    let world = World::of(&forum(300));
    let model = world.train("pulse", "");
    let (file, weights) = (model.export().unwrap(), model.weights().unwrap());
    for broken in [&[][..], b"src,dst,ts\n1,2,3\n", &file[..file.len() - 4]] {
        assert_refused(
            Model::import(broken, &world.graph),
            "not a whole safetensors file",
        );
    }
    assert_refused(
        Model::import(&weights, &world.graph),
        "describes no Tidegraph model",
    );
    let changed = |old, new| Model::load(&model.description().replace(old, new), &weights);
    assert_refused(changed("\"format\":1", "\"format\":3"), "upgrade");
    assert_refused(changed("\"dim\":16", "\"dim\":17"), "hidden.0.weight");
    assert_refused(changed("\"setup\"", "\"other\""), "not valid");
}
