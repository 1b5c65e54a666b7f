//! Samples, histories and features as dense arrays, for models outside Tidegraph.
//!
//! A [`LinkSource`] says which links to score, batch by batch. A [`Loader`] adds what a model may
//! know of each: the edges of its two nodes strictly before its time. Arrays are row-major and in
//! the types that tensor libraries use, so they can be handed over without a copy.

mod edges;
mod error;
mod features;
mod history;
mod link_source;
mod loader;

pub use edges::Edges;
pub use error::{Error, Result};
pub use features::Features;
pub use history::History;
pub use link_source::{LinkSource, Links, TrainingLinks};
pub use loader::{Batch, Loader, LoaderOptions, Prefetch};

/// Stands for a node, a row or an anchor where there is none.
pub const NONE: i64 = -1;
