//! A gap in time as a vector: cos(frequency · gap + phase).

use std::f64::consts::TAU;

use tch::{Kind, Tensor};
use tidegraph_learning::nn::{Init, ParamId, ParamSpec};

use crate::nn::ForwardPass;

pub struct TimeEncoder {
    frequency: ParamId,
    phase: ParamId,
    is_learned: bool,
}

impl TimeEncoder {
    /// A code of `width` numbers, with periods from seconds to centuries.
    pub fn learned(params: &mut ParamSpec, width: usize) -> Self {
        let last = (width - 1).max(1) as f64;
        let frequencies = (0..width).map(|i| 10_f64.powf(-9.0 * i as f64 / last) as f32);
        let frequencies = Init::Scales(frequencies.collect());
        Self {
            frequency: params.add("time.frequency", &[width], frequencies),
            phase: params.add("time.phase", &[width], Init::Constant(0.0)),
            is_learned: true,
        }
    }

    /// The same, but training leaves it as it is.
    pub fn frozen(params: &mut ParamSpec, width: usize) -> Self {
        Self {
            is_learned: false,
            ..Self::learned(params, width)
        }
    }

    /// A row of f32 for each gap, which is in seconds and f64.
    pub fn forward(&self, pass: &ForwardPass, deltas: &Tensor) -> Tensor {
        let (frequency, phase) = (pass.get(self.frequency), pass.get(self.phase));
        // In f32 the angle of a year's gap is off by 0.75, so whole turns are dropped in f64.
        let turns = deltas
            .outer(&(frequency.detach().to_kind(Kind::Double) / TAU))
            .frac_();
        let angle = turns.to_kind(Kind::Float).g_mul_scalar_(TAU);
        if !(self.is_learned && pass.is_training()) {
            return (angle + phase.detach()).cos_();
        }
        // The factor on the gap is zero, but carries the frequency's gradient.
        let factors = Tensor::stack(&[&(frequency - frequency.detach()), phase], 0);
        let deltas = deltas.to_kind(Kind::Float);
        let inputs = Tensor::stack(&[&deltas, &deltas.ones_like()], 1);
        angle.addmm(&inputs, &factors).cos()
    }

    /// The code of no gap.
    pub fn zero_delta(&self, pass: &ForwardPass) -> Tensor {
        pass.get(self.phase).cos()
    }
}
