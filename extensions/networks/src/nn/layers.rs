//! Layers with parameters, named and started as in PyTorch.

use tch::Tensor;
use tidegraph_learning::nn::{Init, Linear, ParamId, ParamSpec};

use super::forward_pass::ForwardPass;

/// A layer whose parameters are declared outside this crate.
pub trait Module {
    /// Applies the layer to the last axis of `x`. The result has the type [`ForwardPass::kind`].
    fn forward(&self, pass: &ForwardPass, x: &Tensor) -> Tensor;
}

impl Module for Linear {
    fn forward(&self, pass: &ForwardPass, x: &Tensor) -> Tensor {
        pass.matmul(x, pass.get(self.weight), Some(pass.get(self.bias)))
    }
}

/// Standardises the last axis, then scales and shifts it.
#[derive(Debug, Clone, Copy)]
pub struct LayerNorm {
    /// `NAME.weight`.
    pub weight: ParamId,
    /// `NAME.bias`.
    pub bias: ParamId,
}

impl LayerNorm {
    /// What is added to the variance.
    pub const EPSILON: f64 = 1e-5;

    /// Declares the layer's parameters.
    pub fn new(params: &mut ParamSpec, name: &str, width: usize) -> Self {
        Self {
            weight: params.add(format!("{name}.weight"), &[width], Init::Constant(1.0)),
            bias: params.add(format!("{name}.bias"), &[width], Init::Constant(0.0)),
        }
    }

    /// Applies the layer.
    pub fn forward(&self, pass: &ForwardPass, x: &Tensor) -> Tensor {
        // A CPU takes f32 parameters with any input, and then also sums their gradients in f32.
        let [weight, bias] = [self.weight, self.bias].map(|parameter| match x.device().is_cuda() {
            true => pass.get(parameter).to_kind(x.kind()),
            false => pass.get(parameter).shallow_clone(),
        });
        x.layer_norm(
            weight.size(),
            Some(weight),
            Some(bias),
            Self::EPSILON,
            false,
        )
    }
}

/// The half of a block that works on each token alone: a residual MLP, four times as wide inside.
#[derive(Debug, Clone, Copy)]
pub struct FeedForward {
    norm: LayerNorm,
    up: Linear,
    down: Linear,
    dropout: f64,
}

impl FeedForward {
    /// Declares the layers `NAME_norm`, `NAME_up` and `NAME_down`.
    pub fn new(params: &mut ParamSpec, name: &str, width: usize, dropout: f64) -> Self {
        Self {
            norm: LayerNorm::new(params, &format!("{name}_norm"), width),
            up: Linear::new(params, &format!("{name}_up"), width, 4 * width),
            down: Linear::new(params, &format!("{name}_down"), 4 * width, width),
            dropout,
        }
    }

    /// Applies the layers, and then the linear map `pool`. Pooling before the last layer gives the
    /// same sum for a fraction of the work.
    pub fn forward(
        &self,
        pass: &ForwardPass,
        x: Tensor,
        pool: impl Fn(Tensor) -> Tensor,
    ) -> Tensor {
        let hidden = self.up.forward(pass, &self.norm.forward(pass, &x));
        let hidden = pool(pass.dropout(hidden.gelu("none"), self.dropout));
        pool(x) + pass.dropout(self.down.forward(pass, &hidden), self.dropout)
    }
}
