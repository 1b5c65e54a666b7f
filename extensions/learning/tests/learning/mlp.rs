//! The MLP that PULSE trains, against a naive forward pass and finite differences.

use libtest_mimic::Trial;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::Timestamp;
use tidegraph_learning::nn::{Mlp, ParamSpec, Weights};
use tidegraph_learning::{Example, Link, Objective, RankingList, Target, ranking_backward};
use tidegraph_storage::NodeId;

use crate::conformance::fixture::assert_close;

const INPUTS: usize = 7;
const ROWS: usize = 11;

pub fn trials() -> Vec<Trial> {
    trials![mlp:
        the_loss_and_the_gradient_match_a_naive_version,
        the_ranking_gradient_matches_a_naive_version,
        the_gradient_follows_the_dropout_mask,
        dropout_drops_its_rate_and_keeps_the_mean,
    ]
}

fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn loss_and_gradient(
    mlp: &Mlp,
    weights: (&ParamSpec, &[f32]),
    rows: &[f32],
    targets: &[Target],
    seed: u64,
) -> (f64, Vec<f32>) {
    let mut gradient = vec![0.0; weights.1.len()];
    let backward = |logits: &mut [f32]| Objective::Logistic.backward(logits, targets);
    let loss = mlp.add_gradient(weights, rows, &mut random(seed), &mut gradient, backward);
    (loss, gradient)
}

fn setting(dropout: f64) -> (Mlp, Weights, Vec<f32>, Vec<Target>) {
    let (mut params, mut random) = (ParamSpec::default(), random(1));
    let mlp = Mlp::new(&mut params, "", INPUTS, &[37, 5], 1, dropout);
    let rows = Vec::from_iter((0..ROWS * INPUTS).map(|_| random.random_range(-3.0..3.0)));
    let targets = Vec::from_iter((0..ROWS).map(|row| Target {
        label: (row % 2) as f32,
        weights: [random.random(), 0.0],
    }));
    (mlp, Weights::initial(params, 2), rows, targets)
}

/// The loss, one row at a time and in f64.
fn naive_loss(params: &ParamSpec, weights: &[f64], rows: &[f32], targets: &[Target]) -> f64 {
    let mut loss = 0.0;
    for (row, target) in rows.chunks(INPUTS).zip(targets) {
        let mut x = Vec::from_iter(row.iter().map(|value| f64::from(*value)));
        for layer in params.entries().chunks(2) {
            let [matrix, biases] = [0, 1].map(|part| &weights[layer[part].range.clone()]);
            let floor = if layer[0].name == "out.weight" {
                f64::MIN
            } else {
                0.0
            };
            let dot = |row: &[f64]| row.iter().zip(&x).map(|(a, b)| a * b).sum::<f64>();
            let outputs = matrix.chunks(x.len()).zip(biases);
            x = Vec::from_iter(outputs.map(|(row, bias)| (dot(row) + bias).max(floor)));
        }
        loss += naive_logistic_loss(x[0], target);
    }
    loss
}

fn naive_logistic_loss(logit: f64, target: &Target) -> f64 {
    let positive = 1.0 / (1.0 + (-logit).exp());
    let right = 1.0 - (f64::from(target.label) - positive).abs();
    -f64::from(target.weights[0]) * right.ln()
}

/// Checks `gradient` against finite differences of `loss` around `values`.
fn assert_slopes(gradient: &[f32], values: &[f32], loss: impl Fn(&[f64]) -> f64) {
    let moved = |index: usize, step: f64| {
        let mut moved = Vec::from_iter(values.iter().map(|value| f64::from(*value)));
        moved[index] += step;
        loss(&moved)
    };
    let slopes = (0..values.len()).map(|at| (moved(at, 1e-7) - moved(at, -1e-7)) / 2e-7);
    let gradient = Vec::from_iter(gradient.iter().map(|it| f64::from(*it)));
    assert_close(&gradient, &Vec::from_iter(slopes), 1e-5);
}

fn the_loss_and_the_gradient_match_a_naive_version() {
    let (mlp, weights, rows, targets) = setting(0.0);
    let (params, values) = (&**weights.params(), weights.values());
    let (loss, gradient) = loss_and_gradient(&mlp, (params, values), &rows, &targets, 0);
    let naive = |values: &[f64]| naive_loss(params, values, &rows, &targets);
    let exact = Vec::from_iter(values.iter().map(|value| f64::from(*value)));
    assert_close(&[loss], &[naive(&exact)], 1e-5);
    assert_slopes(&gradient, values, naive);
}

fn the_ranking_gradient_matches_a_naive_version() {
    let (mut random, link) = (random(3), Link::new(NodeId(0), NodeId(1), Timestamp(0)));
    let lists = [1, 4, 6].map(|length| {
        let target = |index| Target {
            label: f32::from(index == 0),
            weights: [random.random(), 0.0],
        };
        RankingList {
            examples: Vec::from_iter(
                (0..length)
                    .map(target)
                    .map(|target| Example { link, target }),
            ),
            offsets: Vec::from_iter((0..length).map(|_| random.random_range(0.0..5.0))),
            weight: random.random(),
        }
    });
    let logits = Vec::from_iter((0..ROWS).map(|_| random.random_range(-3.0..3.0)));
    let mut gradient = logits.clone();
    ranking_backward(&mut gradient, &lists);
    assert_slopes(&gradient, &logits, |mut logits| {
        let loss = |list: &RankingList| {
            let own = logits.split_off(..list.offsets.len()).unwrap();
            let odds = |at: usize| (own[at] + f64::from(list.offsets[at])).exp();
            let binary = (own.iter().zip(&list.examples))
                .map(|(logit, it)| naive_logistic_loss(*logit, &it.target));
            let listwise = -(odds(0) / (0..own.len()).map(odds).sum::<f64>()).ln();
            f64::from(list.weight) * (listwise + binary.sum::<f64>())
        };
        lists.iter().map(loss).sum()
    });
}

/// The same seed gives the same mask, so the loss is a plain function of the weights.
fn the_gradient_follows_the_dropout_mask() {
    let (mlp, weights, rows, targets) = setting(0.3);
    let run =
        |values: &[f32]| loss_and_gradient(&mlp, (weights.params(), values), &rows, &targets, 5);
    let (_, gradient) = run(weights.values());
    for info in weights.params().entries() {
        let loss = |step: f32| {
            let mut moved = weights.values().to_vec();
            (info.range.clone()).for_each(|index| moved[index] += step * gradient[index]);
            run(&moved).0
        };
        let expected: f32 = gradient[info.range.clone()].iter().map(|it| it * it).sum();
        let slope = (loss(1e-3) - loss(-1e-3)) / 2e-3;
        assert_close(&[slope / f64::from(expected)], &[1.0], 0.03);
    }
}

/// With zero weights and unit biases, the output layer's gradient shows the mask.
fn dropout_drops_its_rate_and_keeps_the_mean() {
    const WIDTH: usize = 20_000;
    let mut params = ParamSpec::default();
    let mlp = Mlp::new(&mut params, "", 1, &[WIDTH], 1, 0.25);
    let mut values = vec![0.0; params.len()];
    values[params.entries()[1].range.clone()].fill(1.0);
    let target = Target {
        label: 0.0,
        weights: [2.0, 0.0],
    };
    let (_, gradient) = loss_and_gradient(&mlp, (&params, &values), &[0.0], &[target], 0);
    let mask = &gradient[params.entries()[2].range.clone()];
    let dropped = mask.iter().filter(|factor| **factor == 0.0).count() as f64;
    let sum = f64::from(mask.iter().sum::<f32>());
    assert_close(
        &[dropped / WIDTH as f64, sum / WIDTH as f64],
        &[0.25, 1.0],
        0.015,
    );
}
