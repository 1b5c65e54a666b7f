//! Validates the record headers of RocksDB's logs and manifest before a secondary reads them.
//!
//! A secondary instance loops for ever on a damaged record whose type is one of a recycled log.
//! Logs are never recycled here, so such a type means damage.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// No record crosses a multiple of this.
const BLOCK_BYTES: u64 = 32 << 10;
/// A checksum, a length of two bytes and a type.
const HEADER_BYTES: usize = 7;
const RECYCLED_TYPES: [u8; 6] = [5, 6, 7, 8, 11, 131];

/// The logs in `folder`, once they and the manifest are safe to read.
pub(super) fn checked_logs(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut logs = Vec::new();
    for file in std::fs::read_dir(folder).map_err(Error::at(folder))? {
        let file = file.map_err(Error::at(folder))?;
        let (path, name) = (file.path(), file.file_name());
        let name = name.to_string_lossy();
        if !name.ends_with(".log") && !name.starts_with("MANIFEST-") {
            continue;
        }
        match has_valid_headers(&path) {
            Ok(false) => return Err(Error::Damaged(format!("{name} has a broken record"))),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(Error::at(&path)(error));
            }
            _ => logs.extend(name.ends_with(".log").then_some(path)),
        }
    }
    Ok(logs)
}

/// The last record may be unfinished.
fn has_valid_headers(path: &Path) -> std::io::Result<bool> {
    let mut file = BufReader::with_capacity(4 * BLOCK_BYTES as usize, File::open(path)?);
    let mut block = Vec::new();
    loop {
        block.clear();
        file.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)?;
        let mut start = 0;
        while let Some(&[_, _, _, _, low, high, kind]) = block.get(start..start + HEADER_BYTES) {
            start += HEADER_BYTES + usize::from(u16::from_le_bytes([low, high]));
            if RECYCLED_TYPES.contains(&kind) || start as u64 > BLOCK_BYTES {
                return Ok(false);
            }
        }
        if (block.len() as u64) < BLOCK_BYTES {
            return Ok(true);
        }
    }
}
