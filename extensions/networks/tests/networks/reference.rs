//! The logits that DyGLib gives for small graphs and fixed weights.

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_learning::architecture::{ModelContext, ModelKind, Output};
use tidegraph_learning::nn::Weights;

use super::variants::{BLOCK, FEATURES, Graph, IdLink, PLAIN, Row, assert_close, kind_named};
use crate::conformance::trial;

pub fn trials() -> Vec<Trial> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    let shared = std::env::var_os("TIDEGRAPH_SHARED").map_or_else(beside, PathBuf::from);
    Vec::from(
        ["tgn", "graphmixer", "dygformer"]
            .map(kind_named)
            .map(|kind| {
                let path = shared.join(format!("reference/{}.json", kind.name));
                let is_absent = !path.exists();
                let name = format!("reference::{}", kind.name);
                trial(name, move || gives_the_reference_logits(kind, &path))
                    .with_ignored_flag(is_absent)
            }),
    )
}

fn gives_the_reference_logits(kind: ModelKind, path: &Path) {
    let reference: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let list = |name: &str| reference[name].as_array().unwrap().iter();
    let graph = Graph::new(&Vec::from_iter(list("edges").map(|edge| {
        let (src, dst, ts) = id_link(edge);
        let features = [0, 1].map(|column| edge["features"][column].as_f64());
        Row {
            src,
            dst,
            ts,
            features,
        }
    })));
    let mut options = reference["config"].clone();
    options["features"] = json!(FEATURES);
    let batch_size = options["batch_size"]
        .as_u64()
        .map_or(BLOCK, |size| size as usize);
    let context = ModelContext {
        batch_size,
        ..PLAIN
    };

    let mut fitted = (kind.fit)(&options, &context, &graph.snapshot()).unwrap();
    let unscaled = json!(FEATURES.map(|name| json!({"name": name, "scales": [[0.0, 1.0]]})));
    match fitted.get_mut("features") {
        Some(features) => *features = unscaled,
        None => fitted = unscaled,
    }
    let (model, params) = (kind.build)(&options, &fitted, context).unwrap();
    let file = safetensors_of(&reference["weights"]);
    let weights = Weights::from_safetensors(params, &file).unwrap();

    let links = graph.links(&Vec::from_iter(list("queries").map(id_link)));
    let logits = model.predict(
        &weights,
        &graph.snapshot(),
        &links,
        Output::Score,
        &Monitor::default(),
    );
    let expected = Vec::from_iter(list("queries").map(|query| query["logit"].as_f64().unwrap()));
    assert_close(&logits.unwrap(), &expected, 1e-4);
}

fn id_link(row: &Value) -> IdLink {
    let id = |end: &str| {
        row[end]
            .as_str()
            .unwrap()
            .trim_start_matches('n')
            .parse()
            .unwrap()
    };
    (
        id("src"),
        id("dst"),
        Timestamp::from_seconds(row["ts"].as_i64().unwrap()),
    )
}

fn safetensors_of(weights: &Value) -> Vec<u8> {
    let arrays = Vec::from_iter(weights.as_object().unwrap().iter().map(|(name, array)| {
        let shape: Vec<usize> = serde_json::from_value(array["shape"].clone()).unwrap();
        let values: Vec<f32> = serde_json::from_value(array["values"].clone()).unwrap();
        (name, shape, values)
    }));
    let views = arrays.iter().map(|(name, shape, values)| {
        let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
        (name, view.unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}
