//! Sentence encoders.
