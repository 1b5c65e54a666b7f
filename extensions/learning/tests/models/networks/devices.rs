//! A GPU computes what the CPU does. Skipped where there is none.

use libtest_mimic::Trial;
use tch::{Device, Kind, Tensor};
use tidegraph_core::TimeRange;
use tidegraph_learning::nn::{
    Adam, DeviceChoice, ForwardPass, Init, NeighborLists, ParamSpec, Precision, VarlenBatch,
    Weights, download,
};

use super::learning::learn;
use super::trial;
use super::variants::{Graph, Network, PLAIN, Variant, assert_close, awkward_rows, id_links};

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
    let (mut params, runs) = (ParamSpec::default(), [(2, 3), (3, 1), (7, 2), (1, 4)]);
    let qkv = params.add("qkv", &[27, 3 * 10], Init::FanIn(1));
    let weights = Weights::initial(&params, 0, Device::Cpu);
    let [in_runs, padded] = [VarlenBatch::new, VarlenBatch::padded].map(|arrange| {
        let micro_batch = |pass: &ForwardPass, ()| {
            let sums = arrange(pass, &runs).attend(pass, pass.get(qkv), 2, 0.0);
            pass.backward(&sums, &sums.detach().cos());
            download(&sums)
        };
        let mut sums = Vec::new();
        let mut optimizer = Adam::new(weights.clone(), 0.0, Precision::F32, 0);
        let gradient = optimizer.gradient(|workers| sums = workers.map([()], micro_batch).concat());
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
    let mut params = ParamSpec::default();
    let queries = params.add("probes", &[4, 3, 42], Init::FanIn(1));
    let tables = [("wide", 37), ("narrow", 5)]
        .map(|(name, width)| params.add(name, &[6, width], Init::FanIn(1)));
    let weights = Weights::initial(&params, 0, Device::Cpu);
    for lengths in [[3, 0, 5, 1], [0; 4]] {
        let items = lengths.iter().sum::<usize>() as i64;
        let rows = [2, 5].map(|step| Vec::from_iter((0..items).map(|item| item * step % 6)));
        let run = |attend: fn(NeighborLists, &ForwardPass, &Tensor, &Tensor) -> Tensor| {
            let micro_batch = |pass: &ForwardPass, ()| {
                let parts = [0, 1].map(|i| (pass.get(tables[i]).shallow_clone(), &rows[i][..]));
                let lists = NeighborLists {
                    parts: parts.into(),
                    lengths: &lengths,
                };
                let kept = Tensor::arange(3 * items, (Kind::Float, Device::Cpu)).remainder(4);
                let sums = attend(lists, pass, pass.get(queries), &kept.view([items, 3]));
                pass.backward(&sums, &sums.detach().cos());
                download(&sums)
            };
            let mut sums = Vec::new();
            let mut optimizer = Adam::new(weights.clone(), 0.0, Precision::F32, 0);
            let gradient =
                optimizer.gradient(|workers| sums = workers.map([()], micro_batch).concat());
            [sums, gradient].concat()
        };
        let loops =
            run(|lists, pass, queries, kept| lists.attend_with_loops(pass, queries, 0.7, kept));
        let tensors =
            run(|lists, pass, queries, kept| lists.attend_with_tensors(pass, queries, 0.7, kept));
        assert_close(
            &loops,
            &Vec::from_iter(tensors.into_iter().map(f64::from)),
            1e-5,
        );
    }
}

fn move_to(network: &mut Network, weights: &Weights, device: Device) {
    let file = weights.to_safetensors(None).unwrap();
    network.weights = Weights::from_safetensors(&network.params, &file, device).unwrap();
}

fn trains_and_scores_as_the_cpu_does(variant: &Variant, gpu: Device) {
    let graph = Graph::new(&awkward_rows(80, 15));
    let (asked, batches) = (id_links(&graph.rows), graph.batches(TimeRange::ALL));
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
