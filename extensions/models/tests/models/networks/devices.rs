//! A GPU computes what the CPU does. Skipped where there is none.

use libtest_mimic::Trial;
use tch::Device;
use tidegraph_models::nn::{DeviceChoice, Precision, Weights};
use tidegraph_storage::TimeRange;

use super::fixture::{Graph, Network, PLAIN, Variant, assert_close, awkward_rows, questions};
use super::learning::learn;
use super::trial;

pub fn trials() -> Vec<Trial> {
    let gpu = DeviceChoice::Cuda(0).resolve().ok();
    Vec::from_iter(Variant::all().into_iter().map(|variant| {
        let name = format!("gpu::trains_and_scores_as_the_cpu_does::{}", variant.name);
        let test = move || trains_and_scores_as_the_cpu_does(&variant, gpu.expect("a GPU"));
        trial(name, test).with_ignored_flag(gpu.is_none())
    }))
}

fn move_to(network: &mut Network, weights: &Weights, device: Device) {
    let file = weights.to_safetensors(None).unwrap();
    network.weights = Weights::from_safetensors(&network.layout, &file, device).unwrap();
}

fn trains_and_scores_as_the_cpu_does(variant: &Variant, gpu: Device) {
    let graph = Graph::new(&awkward_rows(80, 15));
    let (asked, batches) = (questions(&graph.rows), graph.batches(TimeRange::ALL));
    let mut network = variant.build(&graph, PLAIN);
    let first = network.weights.clone();
    let still =
        |network: &Network| learn(network, &graph, &batches, 0.0, Precision::F32).take_loss();
    let expected_loss = still(&network);
    for (trainer, scorer) in [(gpu, Device::Cpu), (Device::Cpu, gpu)] {
        move_to(&mut network, &first, trainer);
        assert!((still(&network) / expected_loss - 1.0).abs() < 1e-4);
        let trained = learn(&network, &graph, &batches, 1e-2, Precision::Auto)
            .weights()
            .clone();
        network.weights = trained.clone();
        assert!(still(&network) < expected_loss);
        let expected = Vec::from_iter(network.logits(&graph, &asked).into_iter().map(f64::from));
        move_to(&mut network, &trained, scorer);
        assert_close(&network.logits(&graph, &asked), &expected, 1e-4);
    }
}
