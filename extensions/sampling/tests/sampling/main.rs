//! Holds every sampler to its rules, as a plain list of edges states them.

mod extremes;
mod graphs;
mod oracle;
mod requests;
mod rules;
mod uniformity;
