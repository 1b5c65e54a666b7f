//! The values of a model's parameters, and their form as safetensors.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use tch::{Device, Tensor};

use super::workers::on_tensor_thread;
use super::{ParamId, ParamSpec, Workers, download};
use crate::{Error, Result};

/// Every parameter of a model, as one flat f32 tensor that never changes. Cheap to clone.
#[derive(Clone)]
pub struct Weights {
    pub(super) params: Arc<ParamSpec>,
    /// The lock only makes the handle `Sync`.
    flat: Arc<Mutex<Tensor>>,
    device: Device,
    id: u64,
}

impl Weights {
    /// The weights from which training starts.
    pub fn initial(params: &ParamSpec, seed: u64, device: Device) -> Self {
        Self::from_values(params, &params.init_values(seed), device)
    }

    /// Weights with these values, one for each weight of `params`, in its order.
    pub fn from_values(params: &ParamSpec, values: &[f32], device: Device) -> Self {
        let flat = on_tensor_thread(|| Tensor::from_slice(values).to_device(device));
        Self::from_flat(Arc::new(params.clone()), flat)
    }

    pub(super) fn from_flat(params: Arc<ParamSpec>, flat: Tensor) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            params,
            device: flat.device(),
            flat: Arc::new(Mutex::new(flat)),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// Reads a safetensors file, which must hold exactly the parameters of `params`.
    pub fn from_safetensors(params: &ParamSpec, file: &[u8], device: Device) -> Result<Self> {
        let file = SafeTensors::deserialize(file).map_err(unreadable)?;
        let mut values: Vec<f32> = Vec::new();
        for info in &params.entries {
            let (name, shape) = (&info.name, &info.shape);
            let tensor = file.tensor(name).map_err(unreadable)?;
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
        let declared = |name: &&str| params.entries.iter().any(|info| info.name == *name);
        match file.names().into_iter().find(|name| !declared(name)) {
            Some(name) => Err(Error::Invalid(format!("the model has no weight {name}"))),
            None => Ok(Self::from_values(params, &values, device)),
        }
    }

    /// Writes a safetensors file with `metadata` in its header.
    pub fn to_safetensors(&self, metadata: Option<HashMap<String, String>>) -> Result<Vec<u8>> {
        let values = self.values();
        let views = self.params.split(&values).map(|(info, own)| {
            let view = TensorView::new(Dtype::F32, info.shape.clone(), bytemuck::cast_slice(own));
            Ok((&info.name, view.map_err(unreadable)?))
        });
        safetensors::serialize(views.collect::<Result<Vec<_>>>()?, metadata).map_err(unreadable)
    }

    /// Every value, in the layout's order. This waits for the device.
    pub fn values(&self) -> Vec<f32> {
        on_tensor_thread(|| download(&self.flat()))
    }

    /// The values of one parameter, row after row. This waits for the device.
    pub fn parameter(&self, parameter: ParamId) -> Vec<f32> {
        let range = self.params.range(parameter);
        on_tensor_thread(|| download(&self.flat().narrow(0, range.start, range.end - range.start)))
    }

    /// These weights moved the fraction `fraction` of the way to `other`: a step of a running average.
    pub fn lerp(&self, other: &Self, fraction: f64) -> Self {
        let flat = on_tensor_thread(|| self.flat().lerp(&other.flat(), fraction));
        Self::from_flat(self.params.clone(), flat)
    }

    /// Where the weights lie.
    pub fn device(&self) -> Device {
        self.device
    }

    /// A number that only clones of these weights share, to key what is computed from them.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Runs `work` in f32, with no dropout and no gradients.
    pub fn infer<T: Send>(&self, work: impl FnOnce(&mut Workers) -> T + Send) -> T {
        // With no gradients to add in order, several threads can assemble pieces for one GPU.
        const MAX_GPU_FEEDERS: usize = 4;
        let feeding = rayon::current_num_threads().min(MAX_GPU_FEEDERS);
        let mut workers = Workers::new(self, Workers::count(self.device).max(feeding), None);
        on_tensor_thread(move || work(&mut workers))
    }

    pub(super) fn flat(&self) -> Tensor {
        self.flat.lock().shallow_clone()
    }
}

fn unreadable(error: SafeTensorError) -> Error {
    Error::Invalid(format!("the model's weights are not valid: {error}"))
}
