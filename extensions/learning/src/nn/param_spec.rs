//! The names, shapes and first values of a model's parameters.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Error, Result};

/// The most weights that a model may have: 1 GiB of them.
const MAX_WEIGHTS: usize = 1 << 28;

/// A parameter's place in its [`ParamSpec`].
#[derive(Debug, Clone, Copy)]
pub struct ParamId(pub(super) usize);

/// How a parameter starts.
#[derive(Debug, Clone)]
pub enum Init {
    /// Every value is this.
    Constant(f32),
    /// Uniform within ±1 / sqrt(this many inputs), as in PyTorch's linear layers.
    FanIn(usize),
    /// These values, which span many magnitudes. The optimiser moves each in proportion to its
    /// start, because one step of the usual size would wipe out the small ones.
    Scales(Vec<f32>),
}

#[derive(Debug, Clone)]
pub(super) struct ParamInfo {
    pub name: String,
    pub shape: Vec<usize>,
    pub init: Init,
}

impl ParamInfo {
    pub fn len(&self) -> usize {
        let sizes = self.shape.iter();
        sizes.fold(1, |product, size| product.saturating_mul(*size))
    }
}

/// The parameters of a model, in the order in which they lie in one flat tensor.
#[derive(Debug, Clone, Default)]
pub struct ParamSpec {
    pub(super) entries: Vec<ParamInfo>,
}

impl ParamSpec {
    /// Declares a parameter.
    pub fn add(&mut self, name: impl Into<String>, shape: &[usize], init: Init) -> ParamId {
        let (name, shape) = (name.into(), shape.to_vec());
        self.entries.push(ParamInfo { name, shape, init });
        ParamId(self.entries.len() - 1)
    }

    /// The number of weights.
    pub fn len(&self) -> usize {
        let lengths = self.entries.iter().map(ParamInfo::len);
        lengths.fold(0, usize::saturating_add)
    }

    /// Whether there is nothing to train.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Refuses a model too large to be meant.
    pub fn check_size(&self) -> Result<()> {
        match self.len() {
            ..=MAX_WEIGHTS => Ok(()),
            count => Err(Error::Invalid(format!(
                "the model would have {count} weights and the limit is {MAX_WEIGHTS}; make it narrower or shallower"
            ))),
        }
    }

    /// Where a parameter lies in the flat tensor.
    pub(super) fn range(&self, parameter: ParamId) -> Range<i64> {
        let start: usize = self.entries[..parameter.0].iter().map(ParamInfo::len).sum();
        start as i64..(start + self.entries[parameter.0].len()) as i64
    }

    /// Cuts a value for every weight into the values of each parameter.
    pub(super) fn split<'a>(
        &'a self,
        mut values: &'a [f32],
    ) -> impl Iterator<Item = (&'a ParamInfo, &'a [f32])> {
        self.entries.iter().map(move |info| {
            let own;
            (own, values) = values.split_at(info.len());
            (info, own)
        })
    }

    pub(super) fn init_values(&self, seed: u64) -> Vec<f32> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut values = Vec::with_capacity(self.len());
        for info in &self.entries {
            match &info.init {
                Init::Constant(value) => values.resize(values.len() + info.len(), *value),
                Init::FanIn(inputs) => {
                    let bound = (*inputs.max(&1) as f32).sqrt().recip();
                    values.extend((0..info.len()).map(|_| random.random_range(-bound..bound)));
                }
                Init::Scales(scales) => values.extend(scales),
            }
        }
        values
    }

    /// The factor on each weight's learning rate.
    pub(super) fn step_scales(&self) -> Vec<f32> {
        let mut factors = Vec::with_capacity(self.len());
        for info in &self.entries {
            match &info.init {
                Init::Scales(scales) => factors.extend(scales),
                _ => factors.resize(factors.len() + info.len(), 1.0),
            }
        }
        factors
    }
}
