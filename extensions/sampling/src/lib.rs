//! Negative samplers over a snapshot.
//!
//! A [`Sampling`] cuts a range of edges into batches and gives the [`Samples`] of any batch. A
//! [`Strategy`] says which samplers run. No negative is an edge of the graph, every draw is exactly
//! uniform over its valid choices, and the output depends on the options, the seed and the edges up
//! to the end of the range alone.

mod context;
mod error;
mod kind;
mod options;
mod pool;
mod positive_batch;
mod rng;
mod samplers;
mod samples;
mod sampling;
mod strategy;

pub use context::{SampleRange, check_range};
pub use error::{Error, Result};
pub use kind::SampleKind;
pub use options::{Cap, SamplerOptions};
pub use pool::receivers_in;
pub use rng::SamplerRng;
pub use samples::{NO_ANCHOR, Samples};
pub use sampling::Sampling;
pub use strategy::Strategy;
