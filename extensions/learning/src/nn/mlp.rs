//! A multi-layer perceptron with ReLU and dropout: its forward pass and its gradient.

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2};
use rand::{Rng, RngExt};

use super::cpu_linear::CpuLinear;
use super::param_spec::{Linear, ParamSpec};
use super::simd::add_scaled;

/// The layers of an MLP, without their weights.
pub struct Mlp {
    /// The hidden layers, then the output layer, which has no activation.
    layers: Vec<Linear>,
    outputs: usize,
    dropout: f32,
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
    /// Each name starts with `prefix`.
    pub fn new(
        params: &mut ParamSpec,
        prefix: &str,
        mut inputs: usize,
        hidden: &[usize],
        outputs: usize,
        dropout: f64,
    ) -> Self {
        let mut layers = Vec::from_iter(hidden.iter().enumerate().map(|(index, &width)| {
            let inputs = std::mem::replace(&mut inputs, width);
            Linear::new(params, &format!("{prefix}hidden.{index}"), inputs, width)
        }));
        layers.push(Linear::new(
            params,
            &format!("{prefix}out"),
            inputs,
            outputs,
        ));
        let dropout = dropout as f32;
        Self {
            layers,
            outputs,
            dropout,
        }
    }

    /// Packs `weights`, which has a value for every weight of `params`.
    pub fn pack(&self, params: &ParamSpec, weights: &[f32]) -> PackedMlp {
        let values = |id| &weights[params.range(id)];
        let pack = |layer: &Linear| CpuLinear::new(values(layer.weight), values(layer.bias));
        PackedMlp(self.layers.iter().map(pack).collect())
    }

    /// Adds the gradient of `loss` at `rows` to `gradient`, and returns the loss. `loss` replaces each
    /// output with the derivative by it.
    pub fn add_gradient(
        &self,
        (params, weights): (&ParamSpec, &[f32]),
        rows: &[f32],
        random: &mut impl Rng,
        gradient: &mut [f32],
        loss: impl FnOnce(&mut [f32]) -> f64,
    ) -> f64 {
        if rows.is_empty() {
            return 0.0;
        }
        let packed = self.pack(params, weights);
        let mut activations = packed.forward(rows, |x| self.apply_dropout(x, random));
        let mut output_grad = activations.pop().expect("there is an output layer");
        let (loss, count) = (loss(&mut output_grad), output_grad.len() / self.outputs);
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
        loss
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

fn matrix(values: &[f32], rows: usize) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((rows, values.len() / rows), values).expect("the shape fits")
}

/// Adds the product to `result`.
fn matmul(left: ArrayView2<f32>, right: ArrayView2<f32>, result: &mut [f32]) {
    let result = ArrayViewMut2::from_shape((left.nrows(), right.ncols()), result);
    general_mat_mul(
        1.0,
        &left,
        &right,
        1.0,
        &mut result.expect("the shape fits"),
    );
}
