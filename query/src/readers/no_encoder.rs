//! What stands in for the sentence encoder in a build without the `models` feature.

use std::sync::Arc;

use tidegraph_connectors::Embedder;
use tidegraph_core::{Monitor, Options};
use tidegraph_io::{Error, Result};

use crate::plan::ScalarFunction;

pub const SCALAR_FUNCTIONS: &[ScalarFunction] = &[];

pub fn embedder(_options: &mut Options, _monitor: &Monitor) -> crate::Result<Arc<dyn Embedder>> {
    Ok(Arc::new(Absent))
}

struct Absent;

impl Embedder for Absent {
    fn width(&self) -> Result<usize> {
        let why = "this build has no sentence encoder; give the messages a column embedding, or \
                   build Tidegraph with the `models` feature";
        Err(Error::Invalid(why.into()))
    }

    fn embed(&self, _texts: &[&str]) -> Result<Vec<f32>> {
        self.width().map(|_| Vec::new())
    }
}
