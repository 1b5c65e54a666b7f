//! The values of a model's parameters, and their form as safetensors.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::param_spec::{ParamId, ParamInfo, ParamSpec};
use super::simd::vectorised;
use crate::error::{Error, Result};

/// Every parameter of a model, as one flat array that never changes. It is cheap to clone.
#[derive(Clone)]
pub struct Weights {
    params: Arc<ParamSpec>,
    values: Arc<Vec<f32>>,
    prepared: Arc<OnceLock<Box<dyn Any + Send + Sync>>>,
}

impl Weights {
    /// Weights with these values, one for each weight of `params`.
    pub fn new(params: Arc<ParamSpec>, values: Vec<f32>) -> Self {
        assert_eq!(values.len(), params.len(), "each weight has one value");
        Self {
            params,
            values: Arc::new(values),
            prepared: Arc::default(),
        }
    }

    /// The weights from which training starts.
    pub fn initial(params: ParamSpec, seed: u64) -> Self {
        let values = params.init_values(seed);
        Self::new(params.into(), values)
    }

    /// Reads a safetensors file, which must hold exactly the parameters of `params`.
    pub fn from_safetensors(params: ParamSpec, file: &[u8]) -> Result<Self> {
        let file = SafeTensors::deserialize(file).map_err(Error::bad_weights)?;
        let mut values: Vec<f32> = Vec::new();
        for ParamInfo { name, shape, .. } in params.entries() {
            let tensor = file.tensor(name).map_err(Error::bad_weights)?;
            if tensor.dtype() != Dtype::F32 || tensor.shape() != shape {
                return Err(Error::Invalid(format!(
                    "the weight {name} is {} {:?}, but the model needs F32 {shape:?}",
                    tensor.dtype(),
                    tensor.shape()
                )));
            }
            let own: Vec<f32> = bytemuck::pod_collect_to_vec(tensor.data());
            if !own.iter().all(|value| value.is_finite()) {
                return Err(Error::Invalid(format!("the weight {name} is not finite")));
            }
            values.extend(own);
        }
        let is_declared = |name: &&str| params.entries().iter().any(|info| info.name == *name);
        match file.names().into_iter().find(|name| !is_declared(name)) {
            Some(name) => Err(Error::Invalid(format!("the model has no weight {name}"))),
            None => Ok(Self::new(params.into(), values)),
        }
    }

    /// The weights as a safetensors file.
    pub fn to_safetensors(&self) -> Result<Vec<u8>> {
        let views = self.params.entries().iter().map(|info| {
            let bytes = bytemuck::cast_slice(&self.values[info.range.clone()]);
            let view = TensorView::new(Dtype::F32, info.shape.clone(), bytes);
            (&info.name, view.expect("the range fits the shape"))
        });
        safetensors::serialize(views, None).map_err(Error::bad_weights)
    }

    /// The parameters that these are the values of.
    pub fn params(&self) -> &Arc<ParamSpec> {
        &self.params
    }

    /// Every value, in the order of the parameters.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The values of one parameter, row after row.
    pub fn get(&self, id: ParamId) -> &[f32] {
        &self.values[self.params.range(id)]
    }

    /// The weights in the form that a model computes with, such as a copy on a GPU. The first result
    /// of `prepare` is cached, so every call must ask for the same type.
    pub fn prepared<T: Any + Send + Sync>(&self, prepare: impl FnOnce() -> T) -> &T {
        // `get_or_init` could deadlock, as a rayon thread that waits runs other callers' work.
        if self.prepared.get().is_none() {
            let _ = self.prepared.set(Box::new(prepare()));
        }
        let prepared = self.prepared.get().and_then(|it| it.downcast_ref());
        prepared.expect("the weights have one prepared type")
    }

    /// The point at `fraction` of the way from these weights to `other`, rounded as in PyTorch.
    pub(crate) fn lerp(&self, other: &Self, fraction: f32) -> Self {
        let (mut values, factor) = match fraction < 0.5 {
            true => (self.values.to_vec(), fraction),
            false => (other.values.to_vec(), fraction - 1.0),
        };
        let all = (values.iter_mut()).zip(self.values.iter().zip(other.values.iter()));
        vectorised(
            #[inline(always)]
            || {
                for (value, (start, end)) in all {
                    *value = factor.mul_add(end - start, *value);
                }
            },
        );
        Self::new(self.params.clone(), values)
    }
}
