//! The values that the networks' options may take.

use std::ops::RangeInclusive;

use crate::{Error, Result};

/// For `dim`, `time_dim` and `channel_dim`.
pub const WIDTH: RangeInclusive<usize> = 1..=4096;
/// For `neighbors` and `patch_size`.
pub const LENGTH: RangeInclusive<usize> = 1..=4096;
/// For `layers` and `heads`.
pub const COUNT: RangeInclusive<usize> = 1..=64;

/// Refuses a size outside `allowed`.
pub fn check_size(option: &str, size: usize, allowed: RangeInclusive<usize>) -> Result<()> {
    if allowed.contains(&size) {
        return Ok(());
    }
    let (min, max) = allowed.into_inner();
    Err(Error::option(
        option,
        format!("must be from {min} to {max}, not {size}"),
    ))
}

/// Refuses a rate that is not a share, or would drop everything.
pub fn check_dropout(rate: f64) -> Result<()> {
    if (0.0..1.0).contains(&rate) {
        return Ok(());
    }
    let reason = format!("must be at least 0 and below 1, not {rate}");
    Err(Error::option("dropout", reason))
}

/// Refuses heads that cannot share `width` equally. `formula` says where the width comes from.
pub fn check_heads(heads: usize, width: usize, formula: &str) -> Result<()> {
    check_size("heads", heads, COUNT)?;
    if width.is_multiple_of(heads) {
        return Ok(());
    }
    let reason = format!("{heads} does not divide {formula}, which is {width}");
    Err(Error::option("heads", reason))
}
