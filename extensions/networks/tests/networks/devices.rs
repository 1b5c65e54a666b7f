//! A GPU computes what the CPU does. Skipped where there is none.

use libtest_mimic::Trial;
use tch::{Device, Kind, Tensor};
use tidegraph_core::TimeRange;
use tidegraph_learning::architecture::ModelContext;
use tidegraph_learning::device::{DeviceChoice, DeviceOptions, Precision};
use tidegraph_learning::nn::{Init, ParamSpec, Weights};
use tidegraph_networks::nn::{
    ForwardPass, NeighborLists, TensorAdam, VarlenBatch, download, resolve_device,
};

use super::learning::learn;
use super::variants::{Graph, PLAIN, TestNetwork, Variant, assert_close, awkward_rows, id_links};
use crate::conformance::trial;

/// The GPU that `device = 'auto'` chooses, with its precision.
pub fn gpu() -> Option<DeviceOptions> {
    let chosen = resolve_device(DeviceOptions::default()).unwrap();
    (chosen.device != DeviceChoice::Cpu).then_some(chosen)
}

pub fn trials() -> Vec<Trial> {
    let gpu = gpu();
    let on_gpu = Variant::all().into_iter().map(|variant| {
        let name = format!("gpu::trains_and_scores_as_the_cpu_does::{}", variant.name);
        let test = move || trains_and_scores_as_the_cpu_does(&variant, gpu.expect("a GPU"));
        trial(name, test).with_ignored_flag(gpu.is_none())
    });
    let name = "devices::attention_for_a_gpu_matches_that_for_a_cpu";
    let anywhere = trial(name.into(), attention_for_a_gpu_matches_that_for_a_cpu);
    let name = "devices::padded_sequences_match_those_in_runs";
    let padded = trial(name.into(), padded_sequences_match_those_in_runs);
    on_gpu.chain([anywhere, padded]).collect()
}

/// Both run here on the CPU: values and gradients.
fn padded_sequences_match_those_in_runs() {
    let (mut params, runs) = (ParamSpec::default(), [(2, 3), (3, 1), (7, 2), (1, 4)]);
    let qkv = params.add("qkv", &[27, 3 * 10], Init::FanIn(1));
    let weights = Weights::initial(params.clone(), 0);
    let [in_runs, padded] = [VarlenBatch::new, VarlenBatch::padded].map(|arrange| {
        let micro_batch = |pass: &ForwardPass, ()| {
            let sums = arrange(pass, &runs).attend(pass, pass.get(qkv), 2, 0.0);
            pass.backward(&sums, &sums.detach().cos());
            download(&sums)
        };
        let mut sums = Vec::new();
        let mut optimizer = TensorAdam::new(&weights, DeviceOptions::CPU, 0.0, 0);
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
    let weights = Weights::initial(params.clone(), 0);
    for lengths in [[3, 0, 5, 1], [0; 4]] {
        let items = lengths.iter().sum::<usize>() as i64;
        let rows = [2, 5].map(|step| Vec::from_iter((0..items).map(|item| item * step % 6)));
        let run = |attend: fn(NeighborLists, &ForwardPass, &Tensor, &Tensor) -> Tensor| {
            let micro_batch = |pass: &ForwardPass, ()| {
                let parts = [0, 1].map(|i| (pass.get(tables[i]).shallow_clone(), &rows[i][..]));
                let lists = NeighborLists {
                    parts: parts.into(),
                    lengths: &lengths,
                    queries: &[2, 0, 2, 1],
                };
                let kept = Tensor::arange(3 * items, (Kind::Float, Device::Cpu)).remainder(4);
                let sums = attend(lists, pass, pass.get(queries), &kept.view([items, 3]));
                pass.backward(&sums, &sums.detach().cos());
                download(&sums)
            };
            let mut sums = Vec::new();
            let mut optimizer = TensorAdam::new(&weights, DeviceOptions::CPU, 0.0, 0);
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

fn trains_and_scores_as_the_cpu_does(variant: &Variant, gpu: DeviceOptions) {
    let graph = Graph::new(&awkward_rows(80, 15));
    let (asked, batches) = (id_links(&graph.rows), graph.batches(TimeRange::ALL));
    let build = |compute| variant.build(&graph, ModelContext { compute, ..PLAIN });
    let loss = |it: &TestNetwork| learn(it, &graph, &batches, 0.0, Precision::F32).take_loss();
    let initial_loss = loss(&build(DeviceOptions::CPU));
    for devices in [[gpu, DeviceOptions::CPU], [DeviceOptions::CPU, gpu]] {
        let [mut trainer, mut scorer] = devices.map(build);
        assert!((loss(&trainer) / initial_loss - 1.0).abs() < 1e-4);
        let optimizer = learn(&trainer, &graph, &batches, 1e-2, devices[0].precision);
        [trainer.weights, scorer.weights] = [(); 2].map(|()| optimizer.weights().to_host());
        assert!(loss(&trainer) < initial_loss);
        let expected = Vec::from_iter(trainer.logits(&graph, &asked).into_iter().map(f64::from));
        assert_close(&scorer.logits(&graph, &asked), &expected, 1e-4);
    }
}
