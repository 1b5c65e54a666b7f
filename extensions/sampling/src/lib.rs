//! Negative samplers over a snapshot.
