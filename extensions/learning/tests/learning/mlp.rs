//! The MLP that PULSE trains, against a naive forward pass and finite differences.

use libtest_mimic::Trial;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_learning::Target;
use tidegraph_learning::nn::{Mlp, ParamSpec, Weights};

use crate::conformance::fixture::assert_close;

const INPUTS: usize = 7;
const ROWS: usize = 11;

pub fn trials() -> Vec<Trial> {
    trials![mlp:
        the_loss_and_the_gradient_match_a_naive_version,
        the_gradient_follows_the_dropout_mask,
        dropout_drops_its_rate_and_keeps_the_mean,
    ]
}

fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn setting(heads: usize, dropout: f64) -> (Mlp, Weights, Vec<f32>, Vec<Target>) {
    let (mut params, mut random) = (ParamSpec::default(), random(1));
    let mlp = Mlp::new(&mut params, INPUTS, &[37, 5], heads, dropout);
    let rows = Vec::from_iter((0..ROWS * INPUTS).map(|_| random.random_range(-3.0..3.0)));
    let targets = Vec::from_iter((0..ROWS).map(|row| Target {
        label: (row % 2) as f32,
        weights: [random.random(), random.random()],
    }));
    (mlp, Weights::initial(params, 2), rows, targets)
}

/// The loss at each head, one row at a time and in f64.
fn naive_losses(params: &ParamSpec, weights: &[f64], rows: &[f32], targets: &[Target]) -> [f64; 2] {
    let mut losses = [0.0; 2];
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
        for (head, logit) in x.iter().enumerate() {
            let positive = 1.0 / (1.0 + (-logit).exp());
            let right = if target.label == 1.0 {
                positive
            } else {
                1.0 - positive
            };
            losses[head] -= f64::from(target.weights[head]) * right.ln();
        }
    }
    losses
}

fn the_loss_and_the_gradient_match_a_naive_version() {
    for heads in [1, 2] {
        let (mlp, weights, rows, targets) = setting(heads, 0.0);
        let (params, values) = (&**weights.params(), weights.values());
        let (loss, gradient) =
            mlp.loss_and_gradient((params, values), &rows, &targets, &mut random(0));
        let losses = |index: usize, step: f64| {
            let mut moved = Vec::from_iter(values.iter().map(|value| f64::from(*value)));
            moved[index] += step;
            naive_losses(params, &moved, &rows, &targets)
        };
        assert_close(&[loss], &losses(0, 0.0)[..1], 1e-5);
        let total = |index, step| losses(index, step).iter().sum::<f64>();
        let slopes = (0..values.len()).map(|at| (total(at, 1e-7) - total(at, -1e-7)) / 2e-7);
        let gradient = Vec::from_iter(gradient.into_iter().map(f64::from));
        assert_close(&gradient, &Vec::from_iter(slopes), 1e-5);
    }
}

/// The same seed gives the same mask, so the loss is a plain function of the weights.
fn the_gradient_follows_the_dropout_mask() {
    let (mlp, weights, rows, targets) = setting(1, 0.3);
    let run = |values: &[f32]| {
        mlp.loss_and_gradient((weights.params(), values), &rows, &targets, &mut random(5))
    };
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
    let mlp = Mlp::new(&mut params, 1, &[WIDTH], 1, 0.25);
    let mut values = vec![0.0; params.len()];
    values[params.entries()[1].range.clone()].fill(1.0);
    let target = Target {
        label: 0.0,
        weights: [2.0, 0.0],
    };
    let (_, gradient) =
        mlp.loss_and_gradient((&params, &values), &[0.0], &[target], &mut random(0));
    let mask = &gradient[params.entries()[2].range.clone()];
    let dropped = mask.iter().filter(|factor| **factor == 0.0).count() as f64;
    let sum = f64::from(mask.iter().sum::<f32>());
    assert_close(
        &[dropped / WIDTH as f64, sum / WIDTH as f64],
        &[0.25, 1.0],
        0.015,
    );
}
