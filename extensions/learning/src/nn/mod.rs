//! The tensor layer: parameters, layers, the optimiser, and where and on which threads they run.
//!
//! A model declares its parameters in a [`ParamSpec`] and holds no tensor. Their values are
//! [`Weights`]. Work is cut into pieces, which [`Workers`] run side by side, each through a [`ForwardPass`].

mod adam;
mod device;
mod dropout;
mod forward_pass;
mod gather;
mod layers;
mod matmul;
mod neighbor_attention;
mod param_spec;
mod simd;
mod transfer;
mod varlen_attention;
mod weights;
mod workers;

pub use adam::Adam;
pub use device::{DeviceChoice, Precision, device_name, micro_batch_size, steps_ahead};
pub use forward_pass::{ForwardPass, Target};
pub use gather::{gather, segment_sum};
pub use layers::{FeedForward, LayerNorm, Linear};
pub(crate) use matmul::matmul;
pub use matmul::round_rows;
pub use neighbor_attention::{NeighborLists, Part};
pub use param_spec::{Init, ParamId, ParamSpec};
pub use simd::{add_scaled, dot, softmax, vectorised};
pub use transfer::{HostArray, download};
pub use varlen_attention::VarlenBatch;
pub use weights::Weights;
pub use workers::Workers;
pub(crate) use workers::on_tensor_thread;
