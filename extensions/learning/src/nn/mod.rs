//! Parameters and weights as plain f32 on the host, and a small MLP that trains on the CPU.
//!
//! A model declares its parameters in a [`ParamSpec`]. Their values are [`Weights`].

mod adam;
mod cpu_linear;
mod mlp;
mod param_spec;
mod simd;
mod validate;
mod weights;

pub use adam::Adam;
pub use cpu_linear::CpuLinear;
pub use mlp::{Mlp, PackedMlp};
pub use param_spec::{Init, Linear, ParamId, ParamInfo, ParamSpec};
pub use simd::{add_scaled, dot, softmax, vectorised};
pub use validate::{check_dropout, check_size};
pub use weights::Weights;
