//! HELP.

use crate::{Error, Output, Result};

pub(crate) fn statement(topic: &str) -> Result<Output> {
    Err(Error::invalid(format!("there is no help on {topic}")))
}
