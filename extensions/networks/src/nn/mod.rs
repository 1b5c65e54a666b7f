//! The tensor layer: layers, the optimiser, and the devices and threads that they run on.
//!
//! A network holds no tensor. Its weights are copied to the device as [`DeviceWeights`]. Work is split
//! into micro-batches, which [`Workers`] run side by side, each through a [`ForwardPass`].

mod adam;
mod device;
mod dropout;
mod forward_pass;
mod gather;
mod host_tensor;
mod layers;
mod matmul;
mod moments;
mod neighbor_attention;
mod runtime;
mod transfer;
mod varlen_attention;
mod weights;
mod workers;

pub use adam::TensorAdam;
pub use device::{micro_batch_size, resolve_device, steps_ahead, torch_options};
pub use forward_pass::ForwardPass;
pub use gather::{gather, segment_sum};
pub use layers::{FeedForward, LayerNorm, Module};
pub(crate) use matmul::matmul;
pub use matmul::round_rows;
pub use neighbor_attention::{NeighborLists, Part};
pub use runtime::on_tensor_thread;
pub use transfer::{HostArray, download};
pub use varlen_attention::VarlenBatch;
pub use weights::DeviceWeights;
pub use workers::Workers;
