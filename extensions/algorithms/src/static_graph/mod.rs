//! Algorithms that ignore the order of a window's edges.

pub mod betweenness;
pub mod communities;
pub mod components;
pub mod cores;
mod leiden;
pub mod pagerank;
pub mod triangles;
