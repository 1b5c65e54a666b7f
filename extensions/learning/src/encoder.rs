//! The hook for a sentence encoder, which `embed()` and `chat_graph()` call.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use tidegraph_core::Monitor;

use crate::device::{DeviceChoice, Precision};
use crate::error::{Error, Result, catch_panics};
use crate::registry::not_installed;

/// Turns texts into vectors.
pub trait TextEncoder: Send + Sync {
    /// The width of a vector.
    fn width(&self) -> usize;

    /// The vector of each text, row after row.
    fn embed(&self, texts: &[&str], monitor: &Monitor) -> Result<Vec<f32>>;
}

/// Which encoder to use, and where.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct EncoderOptions {
    /// The encoder's name or folder, unless it is the default one.
    pub encoder: Option<String>,
    /// Where it runs.
    pub device: DeviceChoice,
    /// The type of its matrix multiplications.
    pub precision: Precision,
}

/// Gives the encoder that the options name. It is called for each batch of texts, so it should cache.
pub type EncoderLoader = fn(&EncoderOptions, &Monitor) -> Result<Arc<dyn TextEncoder>>;

static LOADER: OnceLock<EncoderLoader> = OnceLock::new();

/// Sets the loader for every database of this process. It is an error if there is one already.
pub fn register_encoder(loader: EncoderLoader) -> Result<()> {
    let taken = |_| Error::Invalid("a sentence encoder is already registered".into());
    LOADER.set(loader).map_err(taken)
}

impl EncoderOptions {
    /// The encoder, from the registered loader.
    pub fn load(&self, monitor: &Monitor) -> Result<Arc<dyn TextEncoder>> {
        let message = "there is no sentence encoder to embed text with; chat_graph() needs none if \
                       the messages have a column embedding";
        let loader = LOADER.get().ok_or_else(|| not_installed(message.into()))?;
        catch_panics(|| loader(self, monitor))
    }
}
