//! Models, their trainer and their metrics.
