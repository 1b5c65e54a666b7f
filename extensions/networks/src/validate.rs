//! The values that the networks' options may take.

use std::ops::RangeInclusive;

use tidegraph_learning::nn::check_size;
use tidegraph_learning::{Error, Result};

/// For `dim`, `time_dim` and `channel_dim`.
pub const WIDTH: RangeInclusive<usize> = 1..=4096;
/// For `neighbors` and `patch_size`.
pub const LENGTH: RangeInclusive<usize> = 1..=4096;
/// For `layers` and `heads`.
pub const COUNT: RangeInclusive<usize> = 1..=64;

/// Refuses heads that cannot share `width` equally. `formula` says where the width comes from.
pub fn check_heads(heads: usize, width: usize, formula: &str) -> Result<()> {
    check_size("heads", heads, COUNT)?;
    if width.is_multiple_of(heads) {
        return Ok(());
    }
    let reason = format!("{heads} does not divide {formula}, which is {width}");
    Err(Error::option("heads", reason))
}
