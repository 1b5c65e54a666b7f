//! The tensor layer: parameters, layers, the optimiser, and where and on which threads they run.
//!
//! A model declares its parameters in a [`Layout`] and holds no tensor. Their values are
//! [`Weights`]. Work is cut into pieces, which [`Lanes`] run side by side, each through a [`Pass`].

mod attention;
mod device;
mod dropout;
mod gather;
mod lanes;
mod layers;
mod layout;
mod learner;
mod pass;
mod product;
mod sequences;
mod simd;
mod transfer;
mod weights;

pub use attention::{Lists, Part};
pub use device::{DeviceChoice, Precision, device_name, piece_size, steps_ahead};
pub use gather::{gather, sum_stretches};
pub use lanes::Lanes;
pub(crate) use lanes::on_tensor_thread;
pub use layers::{FeedForward, LayerNorm, Linear};
pub use layout::{Init, Layout, Parameter};
pub use learner::Learner;
pub use pass::{Pass, Target};
pub(crate) use product::product;
pub use product::round_rows;
pub use sequences::Sequences;
pub use simd::{add_scaled, dot, softmax, vectorised};
pub use transfer::{Host, download};
pub use weights::Weights;
