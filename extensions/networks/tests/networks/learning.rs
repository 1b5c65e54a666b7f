//! What a training step computes: its loss, its gradient and its update.

use libtest_mimic::Trial;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use safetensors::SafeTensors;
use serde_json::json;
use tch::nn::OptimizerConfig;
use tch::{Device, Kind, Tensor};
use tidegraph_core::{Monitor, Span, TimeRange};
use tidegraph_learning::architecture::{ModelContext, Output};
use tidegraph_learning::device::{DeviceOptions, Precision};
use tidegraph_learning::nn::{Adam, Init, ParamSpec, Weights};
use tidegraph_learning::{Example, ExampleBatch};
use tidegraph_networks::Steps;
use tidegraph_networks::nn::{DeviceWeights, TensorAdam, Workers, download, torch_options};
use tidegraph_storage::Snapshot;

use super::variants::{BLOCK, Graph, PLAIN, TestNetwork, Variant, assert_close, awkward_rows};
use crate::conformance::trial;

pub fn trials() -> Vec<Trial> {
    let tests = [
        (
            "every_weight_gets_a_gradient",
            every_weight_gets_a_gradient as fn(&Variant),
        ),
        (
            "training_sees_what_scoring_sees",
            training_sees_what_scoring_sees,
        ),
        (
            "gradients_match_finite_differences",
            gradients_match_finite_differences,
        ),
        (
            "wide_gradients_agree_across_precisions",
            wide_gradients_agree_across_precisions,
        ),
        (
            "the_second_head_leaves_the_encoder_alone",
            the_ranking_head_sends_no_gradient_to_the_encoder,
        ),
    ];
    let of_variant = |variant: Variant| {
        tests.map(|(name, test)| {
            let variant = variant.clone();
            trial(format!("learning::{name}::{}", variant.name), move || {
                test(&variant)
            })
        })
    };
    let general = [
        trial(
            "learning::both_adams_match_libtorch".into(),
            both_adams_match_libtorch,
        ),
        trial(
            "learning::dropout_keeps_the_mean".into(),
            dropout_keeps_the_mean,
        ),
    ];
    Variant::all()
        .into_iter()
        .flat_map(of_variant)
        .chain(general)
        .collect()
}

fn steps<'a>(network: &'a TestNetwork, graph: &'a Snapshot, batches: &[ExampleBatch]) -> Steps<'a> {
    let batches = Box::new(Vec::from(batches).into_iter());
    let (_, device) = torch_options(network.context.compute);
    network.model.steps(graph, batches, device)
}

fn optimizer(network: &TestNetwork, rate: f64, precision: Precision) -> TensorAdam {
    let device = network.context.compute.device;
    TensorAdam::new(
        &network.weights,
        DeviceOptions { device, precision },
        rate,
        0,
    )
}

/// An optimiser that has run an epoch.
pub fn learn(
    network: &TestNetwork,
    graph: &Graph,
    batches: &[ExampleBatch],
    rate: f64,
    precision: Precision,
) -> TensorAdam {
    let mut optimizer = optimizer(network, rate, precision);
    for step in steps(network, &graph.snapshot(), batches) {
        optimizer.step(step.unwrap());
    }
    optimizer
}

/// The loss of `examples` by their scores.
fn loss(network: &TestNetwork, weights: &Weights, graph: &Snapshot, examples: &[Example]) -> f64 {
    let links = Vec::from_iter(examples.iter().map(|example| example.link));
    let logits = network
        .model
        .predict(weights, graph, &links, Output::Score, &Monitor::default())
        .unwrap();
    let losses = examples
        .iter()
        .zip(logits)
        .map(|(Example { target, .. }, logit)| {
            let wrongness = f64::from(logit * (1.0 - 2.0 * target.label));
            f64::from(target.weights[0]) * wrongness.exp().ln_1p()
        });
    losses.sum()
}

/// The values of each parameter in `weights`, by name.
fn by_name(weights: &Weights) -> Vec<(String, Vec<f32>)> {
    let file = weights.to_safetensors().unwrap();
    let mut tensors = SafeTensors::deserialize(&file).unwrap().tensors();
    tensors.sort_by(|left, right| left.0.cmp(&right.0));
    let values = tensors.into_iter();
    Vec::from_iter(values.map(|(name, view)| (name, bytemuck::pod_collect_to_vec(view.data()))))
}

fn is_frozen(variant: &Variant, name: &str) -> bool {
    variant.kind.name == "graphmixer" && name.contains("time.")
}

fn every_weight_gets_a_gradient(variant: &Variant) {
    let graph = Graph::new(&awkward_rows(60, 6));
    let context = ModelContext {
        has_ranking_head: true,
        ..PLAIN
    };
    let network = variant
        .clone()
        .with(json!({"dropout": 0.1}))
        .build(&graph, context);
    for precision in [Precision::F32, Precision::Bf16] {
        let optimizer = learn(
            &network,
            &graph,
            &graph.batches(TimeRange::ALL),
            1e-3,
            precision,
        );
        for (name, size) in optimizer.max_squared_gradients() {
            assert_eq!(size > 0.0, !is_frozen(variant, &name), "{name} has {size}");
        }
    }
}

/// With weights that stand still, an epoch's loss must be that of the scores. For TGN that holds
/// only if each example, however late it is dated, meets the memory of its own time.
fn training_sees_what_scoring_sees(variant: &Variant) {
    let graph = Graph::new(&awkward_rows(90, 7));
    let snapshot = graph.snapshot();
    let times = Vec::from_iter(snapshot.edges(TimeRange::ALL).map(|edge| edge.ts));
    for lead in [None, Some(Span::DAY)] {
        let train = TimeRange::new(times[13], times[75]);
        let network = variant.build(
            &graph,
            ModelContext {
                train,
                lead,
                ..PLAIN
            },
        );
        let batches = graph.batches(train);
        let all = Vec::from_iter(batches.iter().flat_map(|batch| batch.examples.clone()));
        let expected = loss(&network, &network.weights, &snapshot, &all);
        for _epoch in 0..2 {
            let actual = learn(&network, &graph, &batches, 0.0, Precision::F32).take_loss();
            assert!(
                (actual / expected - 1.0).abs() < 2e-6,
                "{actual} should be {expected}"
            );
        }
    }
}

/// A graph with edges `delta` apart, and examples that all see the memory after its first block. The
/// gradient of their one step is that of their scores, with nothing cut off.
fn one_step(delta: Span, copies: usize) -> (Graph, ExampleBatch) {
    let mut rows = awkward_rows(2 * BLOCK - 1, 8);
    for (row, number) in rows.iter_mut().zip(0..) {
        row.ts.0 = delta.0 * number;
    }
    let graph = Graph::new(&rows);
    let mut batch = graph.batches(TimeRange::ALL).remove(1);
    batch
        .examples
        .retain(|example| example.link.ts < graph.snapshot().now());
    batch.examples = batch.examples.repeat(copies);
    for (example, number) in batch.examples.iter_mut().zip(0..) {
        example.link.ts.0 += delta.0 / 100 * number;
    }
    (graph, batch)
}

fn gradient(
    network: &TestNetwork,
    graph: &Snapshot,
    batch: &ExampleBatch,
    precision: Precision,
) -> Vec<f32> {
    let step = steps(network, graph, std::slice::from_ref(batch))
        .next()
        .unwrap();
    optimizer(network, 0.0, precision).gradient(step.unwrap())
}

fn gradients_match_finite_differences(variant: &Variant) {
    let (graph, batch) = one_step(Span(100_000), 1);
    let (network, snapshot) = (variant.build(&graph, PLAIN), graph.snapshot());
    let weights_of = |values: &[f32]| Weights::new(network.params.clone().into(), values.to_vec());
    let gradient = gradient(&network, &snapshot, &batch, Precision::F32);
    let indices = Vec::from_iter((0..gradient.len()).map(|index| index as f32));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    for (name, indices) in by_name(&weights_of(&indices)) {
        let mut direction = vec![0.0; gradient.len()];
        for index in indices.iter().filter(|_| !is_frozen(variant, &name)) {
            direction[*index as usize] = random.random_range(-1.0..1.0_f32);
        }
        let loss_at = |step: f32| {
            let values = network.weights.values().iter().zip(&direction);
            let moved = Vec::from_iter(values.map(|(value, change)| value + step * change));
            loss(&network, &weights_of(&moved), &snapshot, &batch.examples)
        };
        let products = gradient
            .iter()
            .zip(&direction)
            .map(|(a, b)| f64::from(a * b));
        let actual: f64 = products.sum();
        let fits = |(from, to): (f32, f32)| {
            let length = f64::from(to - from);
            let slope = (loss_at(to) - loss_at(from)) / length;
            (slope - actual).abs() < 0.01 * actual.abs() + 1e-7 / length
        };
        // A long step can cross the kink of a ReLU, and a short one drowns in rounding.
        let spans = [
            (-1e-2, 1e-2),
            (-1e-3, 1e-3),
            (0.0, 1e-3),
            (-1e-3, 0.0),
            (-1e-4, 1e-4),
        ];
        assert!(spans.into_iter().any(fits), "{name} has slope {actual}");
    }
}

/// At the papers' widths f32 and bf16 products both take routes that small ones do not.
fn wide_gradients_agree_across_precisions(variant: &Variant) {
    let (graph, batch) = one_step(Span::HOUR, 20);
    let wide = variant
        .clone()
        .with(json!({"dim": 172, "time_dim": 100, "channel_dim": 50}));
    let (network, graph) = (wide.build(&graph, PLAIN), graph.snapshot());
    let [exact, rough] = [Precision::F32, Precision::Bf16]
        .map(|precision| Tensor::from_slice(&gradient(&network, &graph, &batch, precision)));
    let error = ((&rough - &exact).norm() / exact.norm()).double_value(&[]);
    assert!(
        error > 0.0 && error < 0.15,
        "the gradients differ by {error}"
    );
}

fn the_ranking_head_sends_no_gradient_to_the_encoder(variant: &Variant) {
    let graph = Graph::new(&awkward_rows(40, 9));
    let context = ModelContext {
        has_ranking_head: true,
        ..PLAIN
    };
    let network = variant.build(&graph, context);
    let mut batches = graph.batches(TimeRange::ALL);
    for example in batches.iter_mut().flat_map(|batch| &mut batch.examples) {
        example.target.weights[0] = 0.0;
    }
    for (name, size) in
        learn(&network, &graph, &batches, 1e-3, Precision::F32).max_squared_gradients()
    {
        assert_eq!(size > 0.0, name.starts_with("second."), "{name} has {size}");
    }
}

fn both_adams_match_libtorch() {
    let mut params = ParamSpec::default();
    let parameter = params.add("x", &[50], Init::FanIn(1));
    let weights = Weights::initial(params.clone(), 0);
    let store = tch::nn::VarStore::new(Device::Cpu);
    let theirs = store
        .root()
        .var_copy("x", &Tensor::from_slice(weights.values()));
    let mut adam = tch::nn::Adam::default().build(&store, 0.05).unwrap();
    let mut optimizer = TensorAdam::new(&weights, DeviceOptions::CPU, 0.05, 0);
    let loss = |x: &Tensor| (x * 3.0).sin().sum(Kind::Float);
    let (mut on_host, mut values) = (Adam::new(&params, 0.05), weights.values().to_vec());
    for _ in 0..20 {
        let gradient = Vec::from_iter(values.iter().map(|x| 9.0 * (x * 3.0).cos()));
        on_host.step(&mut values, &gradient);
        adam.backward_step(&(loss(&theirs) * 3.0));
        optimizer.step(|workers| {
            drop(workers.map(0..3, |pass, _| loss(pass.get(parameter)).backward()))
        });
    }
    let expected = Vec::from_iter(download(&theirs).into_iter().map(f64::from));
    assert_close(optimizer.weights().to_host().values(), &expected, 1e-5);
    assert_close(&values, &expected, 1e-5);
}

fn dropout_keeps_the_mean() {
    let mut params = ParamSpec::default();
    params.add("x", &[1], Init::Constant(0.0));
    let weights = Weights::initial(params.clone(), 0);
    let ones = || Tensor::ones([1000, 700], (Kind::Float, Device::Cpu));
    let kept = Workers::infer(DeviceWeights::of(&weights, DeviceOptions::CPU), |workers| {
        workers.map([()], |pass, ()| pass.dropout(ones(), 0.25))
    });
    assert!(kept[0].equal(&ones()));

    let mut masks = Vec::new();
    let mut optimizer = TensorAdam::new(&weights, DeviceOptions::CPU, 0.0, 0);
    optimizer.step(|workers| masks = workers.map(0..2, |pass, _| pass.dropout(ones(), 0.25)));
    let mean = |x: &Tensor| x.mean(Kind::Double).double_value(&[]);
    assert!((mean(&masks[0].eq(0.0)) - 0.25).abs() < 0.005);
    assert!((mean(&masks[0]) - 1.0).abs() < 0.01);
    assert!(
        (mean(&(&masks[0] * &masks[1])) - 1.0).abs() < 0.01,
        "masks are independent"
    );
}
