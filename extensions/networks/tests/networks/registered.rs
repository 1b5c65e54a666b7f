//! The networks through the registry: training with defaults, stored models and errors.

use std::sync::Arc;

use libtest_mimic::Trial;
use tch::{Device, Kind, Tensor};
use tidegraph_core::{Monitor, TimeRange};
use tidegraph_learning::{Error, catch_panics, kinds};
use tidegraph_networks::nn::on_tensor_thread;

use crate::conformance::fixture::{TestGraph, assert_refused, forum, metadata_value, options};
use crate::conformance::formats::{check_label_fixture, check_link_fixture};

pub fn trials() -> Vec<Trial> {
    trials![registered:
        registering_again_changes_nothing,
        errors_name_the_kinds_and_give_no_install_hint,
        stored_models_score_as_they_did,
        a_network_learns_from_a_small_graph_by_default,
        link_models_have_their_own_defaults,
        a_failed_allocation_is_told_from_a_bug,
    ]
}

fn registering_again_changes_nothing() {
    tidegraph_networks::register();
    assert_eq!(
        kinds().join(" "),
        "pulse edgebank tgn tgat dygformer graphmixer tdgnn"
    );
}

fn errors_name_the_kinds_and_give_no_install_hint() {
    let fixture = TestGraph::of(&forum(100));
    let train = |kind| fixture.try_train(kind, "", &Monitor::default());
    assert_refused(train("tng"), "did you mean tgn");
    assert_refused(train("tdgnn"), "label = 'paid'");
    let unknown = train("forest").unwrap_err().to_string();
    assert!(unknown.ends_with("graphmixer, tdgnn"), "{unknown}");
}

fn stored_models_score_as_they_did() {
    for kind in crate::LINK_KINDS {
        check_link_fixture(&format!("{kind}-1"), "", 1e-5);
    }
    check_link_fixture("tgn-1-log-time", "", 1e-5);
    check_label_fixture(
        "tdgnn-label-2",
        "horizon = 1 minute; per_row = true; decoders = 2",
        1e-5,
    );
    check_label_fixture("tgn-label-2", "undersample = 3", 1e-5);
}

fn a_network_learns_from_a_small_graph_by_default() {
    let (fixture, monitor) = (TestGraph::of(&forum(1400)), Monitor::default());
    let train = |given: &str| {
        let given = options(&format!(
            "dim = 16; time_dim = 8; negatives = random; epochs = 4{given}"
        ));
        let trained =
            tidegraph_learning::train("tgn", &fixture.graph, TimeRange::ALL, given, &monitor);
        Arc::new(trained.unwrap().model)
    };
    let (usual, one_batch) = (train(""), train("; batch_size = 1000"));
    assert_eq!(metadata_value(&usual, "batch_size").unwrap(), "62");
    let [usual, one_batch] = [usual, one_batch]
        .map(|model| fixture.evaluate(&model, "negatives = random").values("auc")[0]);
    assert!(usual > one_batch + 0.03, "{usual} and {one_batch}");
}

fn link_models_have_their_own_defaults() {
    let names = ["loss", "time_scale", "directed", "average_weights"];
    let fixture = TestGraph::of(&forum(200));
    for kind in crate::LINK_KINDS {
        let model = fixture.train(kind, "");
        let values = names.map(|name| metadata_value(&model, name).unwrap());
        assert_eq!(values, ["samples", "log", "true", "true"], "{kind}");
    }
    let published = "loss = kinds; time_scale = linear; directed = false; average_weights = false";
    let model = fixture.train("tgn", published);
    let values = names.map(|name| metadata_value(&model, name).unwrap());
    assert_eq!(values, ["kinds", "linear", "false", "false"]);
}

fn a_failed_allocation_is_told_from_a_bug() {
    let failure = |work: fn() -> Tensor| catch_panics(|| Ok(on_tensor_thread(work))).unwrap_err();
    let too_large = failure(|| Tensor::empty([1 << 60], (Kind::Uint8, Device::Cpu)));
    assert!(matches!(too_large, Error::OutOfMemory(_)), "{too_large}");
    let full_gpu = failure(|| panic!("Torch(\"CUDA out of memory. Tried to allocate 2 GiB\")"));
    assert!(matches!(&full_gpu, Error::OutOfMemory(text) if text.contains("GPU")));
    let bug = failure(|| Tensor::from_slice(&[1, 2]) + Tensor::from_slice(&[1, 2, 3]));
    assert!(
        matches!(&bug, Error::Internal(text) if text.len() < 200),
        "{bug}"
    );
}
