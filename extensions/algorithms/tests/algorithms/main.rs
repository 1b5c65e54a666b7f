//! Compares each algorithm with a naive version.

mod reachable;
