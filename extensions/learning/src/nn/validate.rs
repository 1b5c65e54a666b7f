//! Checks for the options that most models have.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};

/// Refuses a size outside `allowed`.
pub fn check_size(option: &str, size: usize, allowed: RangeInclusive<usize>) -> Result<()> {
    if allowed.contains(&size) {
        return Ok(());
    }
    let (min, max) = allowed.into_inner();
    let reason = format!("must be from {min} to {max}, not {size}");
    Err(Error::option(option, reason))
}

/// Refuses a rate outside [0, 1).
pub fn check_dropout(rate: f64) -> Result<()> {
    if (0.0..1.0).contains(&rate) {
        return Ok(());
    }
    let reason = format!("must be at least 0 and below 1, not {rate}");
    Err(Error::option("dropout", reason))
}
