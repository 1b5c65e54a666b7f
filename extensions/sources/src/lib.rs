//! Files, read as Arrow batches.
