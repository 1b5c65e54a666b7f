//! Samples, histories and features as dense arrays, for models outside Tidegraph.
//!
//! A [`LinkSource`] gives the links to score, batch by batch. A [`Loader`] adds what a model may
//! know about each link: the edges of its two nodes strictly before its time. Arrays are row-major
//! and have the types that tensor libraries use, so they can be handed over without a copy.

mod arrays;
mod label_source;
mod link_source;
mod loader;

pub use arrays::{Batch, Edges, HistoryArrays, NONE, SampleArrays};
pub use label_source::LabelLinks;
pub use link_source::{LinkBatch, LinkSource, TrainingLinks};
pub use loader::{Loader, LoaderOptions, Prefetch};
