//! Tidegraph.
