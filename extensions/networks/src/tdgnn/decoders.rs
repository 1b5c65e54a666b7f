//! TDGNN's ensemble: small MLPs that all read a state, run as one batched product a layer.

use tch::{Kind, Tensor};
use tidegraph_learning::nn::{Init, Linear, ParamId, ParamSpec};

use super::TdgnnOptions;
use crate::nn::{ForwardPass, Module};

/// The widths of each MLP's layers. For classes, the last has one output for each.
const WIDTHS: [usize; 3] = [64, 10, 2];

pub struct Decoders {
    /// The first layers, one below the other.
    first: Linear,
    /// The weights and the biases of each later layer, with an axis for the decoder in front.
    later: [(ParamId, ParamId); 2],
    count: i64,
    dropout: f64,
    has_classes: bool,
}

impl Decoders {
    pub fn new(params: &mut ParamSpec, options: &TdgnnOptions, outputs: usize) -> Self {
        let (count, widths) = (
            options.decoders,
            [WIDTHS[0], WIDTHS[1], WIDTHS[2].max(outputs)],
        );
        let first = Linear::new(params, "decoders.0", options.dim, count * WIDTHS[0]);
        let later = [1, 2].map(|layer| {
            let (inputs, outputs) = (widths[layer - 1], widths[layer]);
            let mut add = |part, shape: &[usize]| {
                let name = format!("decoders.{layer}.{part}");
                params.add(name, shape, Init::FanIn(inputs))
            };
            let weight = add("weight", &[count, outputs, inputs]);
            (weight, add("bias", &[count, outputs]))
        });
        Self {
            first,
            later,
            count: count as i64,
            dropout: options.dropout,
            has_classes: outputs > 1,
        }
    }

    /// A column of outputs, or one for each class. The softmax of two outputs is the sigmoid of their difference.
    pub fn logits(&self, pass: &ForwardPass, states: &Tensor) -> Tensor {
        let first = self.first.forward(pass, states).to_kind(Kind::Float);
        let mut x = first.unflatten(1, [self.count, -1]).transpose(0, 1);
        for (weight, bias) in self.later {
            let hidden = pass.dropout(x.relu(), self.dropout);
            x = (pass.get(bias).unsqueeze(1)).baddbmm(&hidden, &pass.get(weight).mt(), 1, 1);
        }
        let mean = x.mean_dim(0, false, None);
        match self.has_classes {
            true => mean,
            false => mean.narrow(1, 1, 1) - mean.narrow(1, 0, 1),
        }
    }
}
