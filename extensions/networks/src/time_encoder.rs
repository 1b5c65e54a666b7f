//! A gap in time as a vector: cos(frequency · x + phase), where x is the gap or its logarithm.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};
use tidegraph_learning::nn::{Init, ParamId, ParamSpec};
use tidegraph_storage::{Edge, NodeId};

use crate::nn::{ForwardPass, HostArray, gather};

/// The phases of roles start within ±1. With this factor they span nearly a whole turn.
const ROLE_PHASE_SCALE: f64 = 3.0;

/// The `time_scale` option: what the cosines are taken of.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeScale {
    /// The gap in seconds, as published. For any gap, a cosine with a much shorter period is noise
    /// and one with a much longer period is constant, so only a few tell how long it is.
    Linear,
    /// ln(1 + seconds). Every cosine then changes smoothly, from seconds to years.
    Log,
}

impl TimeScale {
    /// The frequency at this `position`, from 0 for the highest to 1 for the lowest.
    fn frequency(self, position: f64) -> f64 {
        match self {
            Self::Linear => 10_f64.powf(-9.0 * position),
            Self::Log => 1.5 * 10_f64.powf(-position),
        }
    }
}

/// What an edge is to one of its endpoints.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Sent,
    Received,
    Loop,
}

impl Role {
    const COUNT: usize = 3;

    pub fn of(edge: &Edge, node: NodeId) -> Self {
        match (edge.src == node, edge.dst == node) {
            (true, true) => Self::Loop,
            (true, false) => Self::Sent,
            _ => Self::Received,
        }
    }
}

pub struct TimeEncoder {
    scale: TimeScale,
    frequency: ParamId,
    phase: ParamId,
    /// A further phase for each [`Role`], if the code is directed.
    role_phases: Option<ParamId>,
    is_learned: bool,
}

impl TimeEncoder {
    /// A code of `width` numbers.
    pub fn learned(params: &mut ParamSpec, width: usize, scale: TimeScale) -> Self {
        let last = (width - 1).max(1) as f64;
        let frequencies = (0..width).map(|i| scale.frequency(i as f64 / last) as f32);
        let frequencies = Init::Scales(frequencies.collect());
        // The names differ, so that a release which knows one scale refuses weights of the other.
        let name = match scale {
            TimeScale::Linear => "time",
            TimeScale::Log => "log_time",
        };
        Self {
            scale,
            frequency: params.add(format!("{name}.frequency"), &[width], frequencies),
            phase: params.add(format!("{name}.phase"), &[width], Init::Constant(0.0)),
            role_phases: None,
            is_learned: true,
        }
    }

    /// The same, but training leaves it as it is.
    pub fn frozen(params: &mut ParamSpec, width: usize, scale: TimeScale) -> Self {
        Self {
            is_learned: false,
            ..Self::learned(params, width, scale)
        }
    }

    /// If `is_directed`, each role has its own code, so that a linear layer can tell how long ago a
    /// node sent from how long ago it received.
    pub fn directed(mut self, params: &mut ParamSpec, is_directed: bool) -> Self {
        let shape = [Role::COUNT, params.range(self.phase).len()];
        self.role_phases =
            is_directed.then(|| params.add("time.role_phase", &shape, Init::FanIn(1)));
        self
    }

    /// A row of f32 for each gap, which is in seconds and f64. A directed code needs their `roles`.
    pub fn forward(&self, pass: &ForwardPass, deltas: &Tensor, roles: &[Role]) -> Tensor {
        let deltas = match self.scale {
            TimeScale::Linear => deltas.shallow_clone(),
            TimeScale::Log => deltas.log1p(),
        };
        let (frequency, phase) = (pass.get(self.frequency), pass.get(self.phase));
        // In f32 the angle of a year's gap is off by 0.75, so whole turns are dropped in f64.
        let turns = deltas
            .outer(&(frequency.detach().to_kind(Kind::Double) / TAU))
            .frac_();
        let mut angle = turns.to_kind(Kind::Float).g_mul_scalar_(TAU);
        let is_trained = self.is_learned && pass.is_training();
        if let Some(phases) = self.role_phases.map(|id| pass.get(id)) {
            let roles = Vec::from_iter(roles.iter().map(|role| *role as i64));
            let [roles] = pass.upload([HostArray::vector(&roles)]);
            let phases = if is_trained { phases } else { &phases.detach() };
            angle += gather(&(phases * ROLE_PHASE_SCALE), &roles);
        }
        if !is_trained {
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
