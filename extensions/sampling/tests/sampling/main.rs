//! Checks every sampler against its rules, written over a plain list of edges.

mod extremes;
mod graphs;
mod oracle;
mod requests;
mod rules;
mod uniformity;
