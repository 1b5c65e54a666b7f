//! A GPU computes what the CPU does. Skipped where there is none.

use libtest_mimic::Trial;
use tch::{Device, Kind, Tensor};
use tidegraph_core::TimeRange;
use tidegraph_learning::nn::{
    DeviceChoice, Init, Layout, Learner, Lists, Pass, Precision, Sequences, Weights, download,
};

use super::fixture::{Graph, Network, PLAIN, Variant, assert_close, awkward_rows, questions};
use super::learning::learn;
use super::trial;

pub fn trials() -> Vec<Trial> {
    let gpu = DeviceChoice::Cuda(0).resolve().ok();
    let on_gpu = Variant::all().into_iter().map(|variant| {
        let name = format!("gpu::trains_and_scores_as_the_cpu_does::{}", variant.name);
        let test = move || trains_and_scores_as_the_cpu_does(&variant, gpu.expect("a GPU"));
        trial(name, test).with_ignored_flag(gpu.is_none())
    });
    let name = "devices::attention_for_a_gpu_matches_that_for_a_cpu";
    let anywhere = trial(name, attention_for_a_gpu_matches_that_for_a_cpu);
    let name = "devices::padded_sequences_match_those_in_runs";
    let padded = trial(name, padded_sequences_match_those_in_runs);
    on_gpu.chain([anywhere, padded]).collect()
}

/// Both run here on the CPU: values and gradients.
fn padded_sequences_match_those_in_runs() {
    let (mut layout, runs) = (Layout::default(), [(2, 3), (3, 1), (7, 2), (1, 4)]);
    let qkv = layout.add("qkv", &[27, 3 * 10], Init::FanIn(1));
    let weights = Weights::initial(&layout, 0, Device::Cpu);
    let [in_runs, padded] = [Sequences::new, Sequences::padded].map(|arrange| {
        let piece = |pass: &Pass, ()| {
            let sums = arrange(pass, &runs).attend(pass, pass.get(qkv), 2, 0.0);
            pass.backward(&sums, &sums.detach().cos());
            download(&sums)
        };
        let mut sums = Vec::new();
        let mut learner = Learner::new(weights.clone(), 0.0, Precision::F32, 0);
        let gradient = learner.gradient(|lanes| sums = lanes.map([()], piece).concat());
        [sums, gradient].concat()
    });
    assert_close(
        &in_runs,
        &Vec::from_iter(padded.into_iter().map(f64::from)),
        1e-5,
    );
}

/// Both run here on the CPU: values and gradients, with dropout and with empty lists.
fn attention_for_a_gpu_matches_that_for_a_cpu() {
    let mut layout = Layout::default();
    let probes = layout.add("probes", &[4, 3, 42], Init::FanIn(1));
    let tables = [("wide", 37), ("narrow", 5)]
        .map(|(name, width)| layout.add(name, &[6, width], Init::FanIn(1)));
    let weights = Weights::initial(&layout, 0, Device::Cpu);
    for lengths in [[3, 0, 5, 1], [0; 4]] {
        let items = lengths.iter().sum::<usize>() as i64;
        let rows = [2, 5].map(|step| Vec::from_iter((0..items).map(|item| item * step % 6)));
        let run = |attend: fn(Lists, &Pass, &Tensor, &Tensor) -> Tensor| {
            let piece = |pass: &Pass, ()| {
                let parts = [0, 1].map(|i| (pass.get(tables[i]).shallow_clone(), &rows[i][..]));
                let lists = Lists {
                    parts: parts.into(),
                    lengths: &lengths,
                };
                let kept = Tensor::arange(3 * items, (Kind::Float, Device::Cpu)).remainder(4);
                let sums = attend(lists, pass, pass.get(probes), &kept.view([items, 3]));
                pass.backward(&sums, &sums.detach().cos());
                download(&sums)
            };
            let mut sums = Vec::new();
            let mut learner = Learner::new(weights.clone(), 0.0, Precision::F32, 0);
            let gradient = learner.gradient(|lanes| sums = lanes.map([()], piece).concat());
            [sums, gradient].concat()
        };
        let loops =
            run(|lists, pass, probes, kept| lists.attend_with_loops(pass, probes, 0.7, kept));
        let tensors =
            run(|lists, pass, probes, kept| lists.attend_with_tensors(pass, probes, 0.7, kept));
        assert_close(
            &loops,
            &Vec::from_iter(tensors.into_iter().map(f64::from)),
            1e-5,
        );
    }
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
