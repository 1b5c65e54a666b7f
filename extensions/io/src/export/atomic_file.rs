//! The file that an export writes. It takes the place of the old one only when it is whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use tidegraph_storage::Store;

use crate::format::Compression;
use crate::{Error, Result};

/// Paths of open file descriptors. Such a file is written in place, and never replaced.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

pub(super) struct AtomicFile {
    file: File,
    path: PathBuf,
    /// The name of the file until it is whole, and its name then. A pipe or a device has none.
    staging: Option<(TempPath, PathBuf)>,
}

impl AtomicFile {
    pub fn create(path: &Path) -> Result<Self> {
        Store::check_outside_databases(path)?;
        let (file, staging) = Self::open(path).map_err(Error::at(path))?;
        let path = path.to_owned();
        Ok(Self {
            file,
            path,
            staging,
        })
    }

    fn open(path: &Path) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
        let old = fs::metadata(path).ok();
        if old.is_some() {
            // Renaming would replace even a file that may not be written, so try that first.
            let file = File::options().append(true).open(path)?;
            if is_stream(path) {
                return Ok((file, None));
            }
        }
        // A link stays a link, and what it points to is replaced.
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = destination.parent().unwrap_or(&destination);
        // Not `tempfile_in`, whose files only their owner can read.
        let mut builder = tempfile::Builder::new();
        let staged = builder
            .prefix(".tidegraph-export-")
            .make_in(folder, |name| File::create_new(name))?;
        let (file, name) = staged.into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok((file, Some((name, destination))))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(Error::at(&self.path))
    }

    pub fn finish(self) -> Result<()> {
        let Some((name, destination)) = self.staging else {
            return Ok(());
        };
        let rename = |()| name.persist(destination).map_err(|failure| failure.error);
        self.file
            .sync_all()
            .and_then(rename)
            .map_err(Error::at(&self.path))
    }
}

/// Whether `path` is a pipe or a device, which is written where it is and cannot be replaced.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor = DESCRIPTORS.iter().any(|name| path.starts_with(name));
    fs::metadata(path).is_ok_and(|old| !old.is_file() || is_descriptor)
}

/// Makes `bytes` the contents of the file at `path`. A failure leaves an older file whole.
pub fn write_file(path: &str, bytes: &[u8]) -> Result<()> {
    let mut output = AtomicFile::create(Path::new(path))?;
    output.write(bytes)?;
    output.finish()
}

/// `bytes` as one compressed stream. A file may be any number of those in a row.
pub(super) fn compress(bytes: Vec<u8>, compression: Option<Compression>) -> io::Result<Vec<u8>> {
    /// Higher levels cost much time and save little on such text.
    const GZIP_LEVEL: flate2::Compression = flate2::Compression::new(3);
    match compression {
        None => Ok(bytes),
        Some(Compression::Gzip) => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), GZIP_LEVEL);
            encoder.write_all(&bytes)?;
            encoder.finish()
        }
        Some(Compression::Xz) => liblzma::encode_all(bytes.as_slice(), 1),
        Some(Compression::Bzip2) => {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
            encoder.write_all(&bytes)?;
            encoder.finish()
        }
        Some(Compression::Zstd) => {
            let mut encoder = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            encoder.compress(&bytes)
        }
    }
}
