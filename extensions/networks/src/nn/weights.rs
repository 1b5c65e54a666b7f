//! A copy of a network's weights on its device.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tch::{Device, Tensor};
use tidegraph_learning::device::DeviceOptions;
use tidegraph_learning::nn::{ParamId, ParamSpec, Weights};

use super::device::torch_options;
use super::runtime::on_tensor_thread;
use super::transfer::download;

/// Every parameter of a network, as one flat f32 tensor that never changes. It is cheap to clone.
#[derive(Clone)]
pub struct DeviceWeights {
    pub(super) params: Arc<ParamSpec>,
    /// The lock only makes the handle `Sync`.
    flat: Arc<Mutex<Tensor>>,
    device: Device,
    id: u64,
}

impl DeviceWeights {
    /// The copy of `weights` on the device of `compute`. It is made once, and kept with them.
    pub fn of(weights: &Weights, compute: DeviceOptions) -> &Self {
        weights.prepared(|| {
            let (_, device) = torch_options(compute);
            let flat = on_tensor_thread(|| Tensor::from_slice(weights.values()).to_device(device));
            Self::from_flat(weights.params().clone(), flat)
        })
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

    /// A copy on the host. This waits for the device.
    pub fn to_host(&self) -> Weights {
        let values = on_tensor_thread(|| download(&self.flat()));
        Weights::new(self.params.clone(), values)
    }

    /// The values of one parameter, row after row. This waits for the device.
    pub fn parameter(&self, id: ParamId) -> Vec<f32> {
        on_tensor_thread(|| download(&self.slice(id)))
    }

    /// The device that holds the weights.
    pub fn device(&self) -> Device {
        self.device
    }

    /// A number that only clones of these weights share, as a key for what is computed from them.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub(super) fn flat(&self) -> Tensor {
        self.flat.lock().shallow_clone()
    }

    pub(super) fn slice(&self, id: ParamId) -> Tensor {
        let range = self.params.range(id);
        (self.flat()).narrow(0, range.start as i64, range.len() as i64)
    }
}
