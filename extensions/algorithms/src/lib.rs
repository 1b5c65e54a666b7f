//! Graph algorithms over a snapshot.

mod reachable;

pub use reachable::{Reached, reachable};
