//! Restores an SST file that RocksDB deleted although its manifest lists it.
//!
//! If the manifest takes the record of an ingested file and then fails to sync, RocksDB removes its
//! link to the file, and refuses to open for writing from then on. So the staged file is kept until
//! an open has succeeded.

use std::fs;
use std::path::{Path, PathBuf};

use super::Directory;
use crate::Result;

/// The extension of a table file, both staged among the indexes and in RocksDB's folder.
pub const TABLE: &str = "sst";

pub fn is_table(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == TABLE)
}

/// Runs `open`. If that fails for a missing file, retries with each staged file in its place.
/// RocksDB checks a file's identity against the manifest, so a wrong file is never accepted.
pub fn with_repair<T>(directory: &Directory, open: impl Fn() -> Result<T>) -> Result<T> {
    let refusal = match open() {
        Ok(opened) => return Ok(opened),
        Err(refusal) => refusal,
    };
    let Some(missing) = missing_table(&refusal.to_string(), &directory.rocks()) else {
        return Err(refusal);
    };
    let files = fs::read_dir(directory.index()).into_iter().flatten();
    let paths = files.flatten().map(|file| file.path());
    for staged in paths.filter(|path| is_table(path)) {
        if fs::hard_link(&staged, &missing).is_ok() {
            match open() {
                Ok(opened) => return Ok(opened),
                Err(_) => super::remove(&missing)?,
            }
        }
    }
    Err(refusal)
}

/// RocksDB names the file only in its message.
fn missing_table(message: &str, rocks: &Path) -> Option<PathBuf> {
    let words = message.split(['/', ':', ' ']);
    let mut paths = words.map(|word| rocks.join(word));
    paths.rfind(|path| is_table(path) && !path.exists())
}
