//! Algorithms that follow the order of a window's edges. Edges of one time never follow each other.

pub mod cycles;
pub mod motifs;
pub mod path;
pub mod reachable;
pub mod shuffled;
