//! A multi-layer perceptron with ReLU and dropout: its forward pass, its loss and its gradient.

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2};
use rand::{Rng, RngExt};

use super::cpu_linear::CpuLinear;
use super::param_spec::{Linear, ParamSpec};
use super::simd::add_scaled;
use crate::link::Target;
use crate::objective::Objective;

/// The layers of an MLP, without their weights.
pub struct Mlp {
    /// The hidden layers, then the output layer, which has one logit for each head.
    layers: Vec<Linear>,
    dropout: f32,
    objective: Objective,
}

/// An MLP with its weights, ready to run.
pub struct PackedMlp(Vec<CpuLinear>);

impl PackedMlp {
    /// The output of each layer for `rows`. `dropout` may change each hidden layer's output.
    pub fn forward(&self, rows: &[f32], mut dropout: impl FnMut(&mut [f32])) -> Vec<Vec<f32>> {
        let mut activations: Vec<Vec<f32>> = Vec::new();
        for (number, layer) in (1..).zip(&self.0) {
            let mut x = layer.forward(activations.last().map_or(rows, Vec::as_slice));
            if number < self.0.len() {
                // Unlike `max`, this keeps NaN, so that an overflow is reported.
                (x.iter_mut()).for_each(|it| *it = if *it <= 0.0 { 0.0 } else { *it });
                dropout(&mut x);
            }
            activations.push(x);
        }
        activations
    }
}

impl Mlp {
    /// Declares the layers `hidden.0`, `hidden.1` and so on, which have the widths `hidden`, and `out`.
    pub fn new(
        params: &mut ParamSpec,
        mut inputs: usize,
        hidden: &[usize],
        heads: usize,
        dropout: f64,
    ) -> Self {
        let mut layers = Vec::from_iter(hidden.iter().enumerate().map(|(index, &width)| {
            let inputs = std::mem::replace(&mut inputs, width);
            Linear::new(params, &format!("hidden.{index}"), inputs, width)
        }));
        layers.push(Linear::new(params, "out", inputs, heads));
        let dropout = dropout as f32;
        Self {
            layers,
            dropout,
            objective: Objective::Logistic,
        }
    }

    /// The same with another loss, whose outputs take the place of the heads.
    pub fn with_objective(self, objective: Objective) -> Self {
        Self { objective, ..self }
    }

    /// Packs `weights`, which has a value for every weight of `params`.
    pub fn pack(&self, params: &ParamSpec, weights: &[f32]) -> PackedMlp {
        let values = |id| &weights[params.range(id)];
        let pack = |layer: &Linear| CpuLinear::new(values(layer.weight), values(layer.bias));
        PackedMlp(self.layers.iter().map(pack).collect())
    }

    /// The weighted cross-entropy of `rows` at the main head, and the gradient of that at all heads.
    pub fn loss_and_gradient(
        &self,
        (params, weights): (&ParamSpec, &[f32]),
        rows: &[f32],
        targets: &[Target],
        random: &mut impl Rng,
    ) -> (f64, Vec<f32>) {
        let packed = self.pack(params, weights);
        let mut activations = packed.forward(rows, |x| self.apply_dropout(x, random));
        let mut output_grad = activations.pop().expect("there is an output layer");
        let loss = match self.objective {
            Objective::Logistic => bce_backward(&mut output_grad, targets),
            other => other.backward(&mut output_grad, targets),
        };
        let (count, mut gradient) = (targets.len(), vec![0.0; weights.len()]);
        for layer in self.layers.iter().rev() {
            let (weight, bias) = (params.range(layer.weight), params.range(layer.bias));
            let (outputs, hidden) = (bias.len(), activations.pop());
            for row in output_grad.chunks(outputs) {
                add_scaled(&mut gradient[bias.clone()], 1.0, row);
            }
            let d_output = matrix(&output_grad, count);
            let input = matrix(hidden.as_deref().unwrap_or(rows), count);
            matmul(d_output.t(), input, &mut gradient[weight.clone()]);
            let Some(hidden) = hidden else { break };
            let mut input_grad = vec![0.0; hidden.len()];
            matmul(d_output, matrix(&weights[weight], outputs), &mut input_grad);
            // An activation is above 0 only if it passed both ReLU and dropout.
            let scale = (1.0 - self.dropout).recip();
            for (grad, activation) in input_grad.iter_mut().zip(hidden) {
                *grad *= if activation > 0.0 { scale } else { 0.0 };
            }
            output_grad = input_grad;
        }
        (loss, gradient)
    }

    fn apply_dropout(&self, x: &mut [f32], random: &mut impl Rng) {
        let (threshold, scale) = (
            (self.dropout * 65536.0) as u16,
            (1.0 - self.dropout).recip(),
        );
        let mut draws = vec![0_u16; x.len()];
        random.fill(&mut draws[..]);
        for (value, draw) in x.iter_mut().zip(draws) {
            *value *= if draw < threshold { 0.0 } else { scale };
        }
    }
}

/// Replaces each logit with the gradient of its weighted binary cross-entropy, and returns the loss
/// at the main head.
fn bce_backward(logits: &mut [f32], targets: &[Target]) -> f64 {
    let (heads, mut loss) = (logits.len() / targets.len(), 0.0);
    for (logits, Target { label, weights }) in logits.chunks_mut(heads).zip(targets) {
        let softplus = logits[0].max(0.0) + (-logits[0].abs()).exp().ln_1p();
        loss += f64::from(weights[0] * (softplus - label * logits[0]));
        for (logit, weight) in logits.iter_mut().zip(weights) {
            *logit = weight * ((1.0 + (-*logit).exp()).recip() - label);
        }
    }
    loss
}

fn matrix(values: &[f32], rows: usize) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((rows, values.len() / rows), values).expect("the shape fits")
}

fn matmul(left: ArrayView2<f32>, right: ArrayView2<f32>, result: &mut [f32]) {
    let result = ArrayViewMut2::from_shape((left.nrows(), right.ncols()), result);
    general_mat_mul(
        1.0,
        &left,
        &right,
        0.0,
        &mut result.expect("the shape fits"),
    );
}
