//! The names, shapes and initial values of a model's parameters.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::error::{Error, Result};

/// The limit on a model's weights, which then take 1 GiB.
const MAX_WEIGHTS: usize = 1 << 28;

/// A parameter's index in its [`ParamSpec`].
#[derive(Debug, Clone, Copy)]
pub struct ParamId(pub usize);

/// How a parameter is initialised.
#[derive(Debug, Clone)]
pub enum Init {
    /// Every value is this constant.
    Constant(f32),
    /// Uniform within ±1 / sqrt(this many inputs), as in PyTorch's linear layers.
    FanIn(usize),
    /// These values, which span many magnitudes. The learning rate of each is scaled by its initial
    /// value, because one step of the usual size would overwrite the small ones.
    Scales(Vec<f32>),
}

/// One parameter of a model.
#[derive(Debug, Clone)]
pub struct ParamInfo {
    /// Its name in a safetensors file.
    pub name: String,
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// Its position in the flat array of all weights.
    pub range: Range<usize>,
    init: Init,
}

/// The parameters of a model, in their order in one flat array.
#[derive(Debug, Clone, Default)]
pub struct ParamSpec(Vec<ParamInfo>);

impl ParamSpec {
    /// Declares a parameter.
    pub fn add(&mut self, name: impl Into<String>, shape: &[usize], init: Init) -> ParamId {
        let size = shape.iter().copied().fold(1, usize::saturating_mul);
        self.0.push(ParamInfo {
            name: name.into(),
            shape: shape.to_vec(),
            range: self.len()..self.len().saturating_add(size),
            init,
        });
        ParamId(self.0.len() - 1)
    }

    /// Every parameter, by [`ParamId`].
    pub fn entries(&self) -> &[ParamInfo] {
        &self.0
    }

    /// A parameter's position in the flat array.
    pub fn range(&self, id: ParamId) -> Range<usize> {
        self.0[id.0].range.clone()
    }

    /// The number of weights.
    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |last| last.range.end)
    }

    /// Whether there is nothing to train.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The factor on each weight's learning rate.
    pub fn learning_rate_scales(&self) -> Vec<f32> {
        let mut factors = vec![1.0; self.len()];
        for info in &self.0 {
            if let Init::Scales(scales) = &info.init {
                factors[info.range.clone()].copy_from_slice(scales);
            }
        }
        factors
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        match self.len() {
            ..=MAX_WEIGHTS => Ok(()),
            count => Err(Error::Invalid(format!(
                "the model would have {count} weights and the limit is {MAX_WEIGHTS}; make it narrower or shallower"
            ))),
        }
    }

    pub(super) fn init_values(&self, seed: u64) -> Vec<f32> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut values = Vec::with_capacity(self.len());
        for ParamInfo { range, init, .. } in &self.0 {
            match init {
                Init::Constant(value) => values.resize(range.end, *value),
                Init::FanIn(inputs) => {
                    let bound = (*inputs.max(&1) as f32).sqrt().recip();
                    values.resize_with(range.end, || random.random_range(-bound..bound));
                }
                Init::Scales(scales) => values.extend(scales),
            }
        }
        values
    }
}

/// The parameters of `x · weightᵀ + bias`, named and initialised as in PyTorch.
#[derive(Debug, Clone, Copy)]
pub struct Linear {
    /// `NAME.weight`, of shape `[outputs, inputs]`.
    pub weight: ParamId,
    /// `NAME.bias`.
    pub bias: ParamId,
}

impl Linear {
    /// Declares the layer's parameters.
    pub fn new(params: &mut ParamSpec, name: &str, inputs: usize, outputs: usize) -> Self {
        Self::with_fan_in(params, name, inputs, outputs, inputs)
    }

    /// As [`new`](Self::new), but initialised like a layer of `fan_in` inputs.
    pub fn with_fan_in(
        params: &mut ParamSpec,
        name: &str,
        inputs: usize,
        outputs: usize,
        fan_in: usize,
    ) -> Self {
        let init = Init::FanIn(fan_in);
        Self {
            weight: params.add(format!("{name}.weight"), &[outputs, inputs], init.clone()),
            bias: params.add(format!("{name}.bias"), &[outputs], init),
        }
    }
}
