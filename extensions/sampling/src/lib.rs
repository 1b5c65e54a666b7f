//! Negative samplers over a snapshot.
//!
//! A [`Sampling`] cuts a range of edges into batches and gives the [`Samples`] of any batch. A
//! [`Strategy`] says which samplers run. No negative is an edge of the graph, every draw is exactly
//! uniform over its valid choices, and the output depends on the options, the seed and the edges up
//! to the end of the range alone.

mod anchors;
mod draws;
mod error;
mod frame;
mod kind;
mod mix;
mod options;
mod pool;
mod samplers;
mod samples;
mod sampling;

pub use error::{Error, Result};
pub use frame::{SampleRange, check_range};
pub use kind::SampleKind;
pub use mix::Strategy;
pub use options::{Cap, SamplerOptions};
pub use samples::{NO_ANCHOR, Samples};
pub use sampling::Sampling;
