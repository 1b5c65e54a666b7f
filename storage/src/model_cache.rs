//! A cache file for each model, which saves a new process from recomputing the model's state.
//!
//! Like an index, it is never synced and may be lost at any time. It ends in its checksum.

use std::io::Write;

use crate::disk::replace;
use crate::{Store, StoredModel};

impl Store {
    /// The bytes last [stored](Self::put_model_cache) for `model`, if they are still intact.
    pub fn model_cache(&self, model: &StoredModel) -> Option<Vec<u8>> {
        let path = self.shared.current().ok()?.disk.cache_path(model.weights);
        let mut bytes = std::fs::read(path).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(size_of::<u32>())?);
        (checksum == crc32fast::hash(&bytes).to_le_bytes()).then_some(bytes)
    }

    /// Keeps `bytes` for `model` until it is dropped or replaced, or the database is compacted. It
    /// does nothing in a read-only process, and ignores write errors.
    pub fn put_model_cache(&self, model: &StoredModel, bytes: &[u8]) {
        let Ok(state) = self.shared.current() else {
            return;
        };
        let directory = &state.disk.directory;
        if directory.is_writer()
            && !directory.is_gone()
            && state.catalog.blobs().contains(&model.weights)
        {
            let _ = replace(&state.disk.cache_path(model.weights), |file| {
                file.write_all(bytes)?;
                file.write_all(&crc32fast::hash(bytes).to_le_bytes())
            });
        }
    }
}
