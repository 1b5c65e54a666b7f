//! The database directory: its format version, the writer's lock and the published commit.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::{Access, Error, Result};

/// The stored format that this release writes, and the newest that it reads.
const FORMAT_VERSION: u32 = 1;
const FORMAT_PREFIX: &str = "tidegraph format ";
const FORMAT_FILE: &str = "FORMAT";
const COMMIT_FILE: &str = "COMMIT";

pub(crate) struct Directory {
    path: PathBuf,
    /// The format file, which the writer holds locked.
    lock: Option<File>,
}

impl Directory {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let mut directory = Self {
            path: std::path::absolute(path).map_err(Error::at(path))?,
            lock: None,
        };
        if access == Access::ReadWrite {
            directory.lock_or_create()?;
        }
        directory.check_format()?;
        if access == Access::ReadWrite {
            fs::create_dir_all(directory.index()).map_err(Error::at(path))?;
        }
        Ok(directory)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn rocks(&self) -> PathBuf {
        self.path.join("rocks")
    }

    pub fn index(&self) -> PathBuf {
        self.path.join("index")
    }

    pub fn is_writer(&self) -> bool {
        self.lock.is_some()
    }

    /// Whether creating the database was finished. After that, missing files mean damage.
    pub fn has_published(&self) -> bool {
        self.path.join(COMMIT_FILE).exists()
    }

    /// The last commit that was announced. The file is not synced, so it may lag but never leads.
    pub fn published(&self) -> u64 {
        let bytes = fs::read(self.path.join(COMMIT_FILE)).unwrap_or_default();
        match bytemuck::try_pod_read_unaligned::<[u64; 2]>(&bytes) {
            Ok([commit, complement]) if commit == !complement => commit,
            _ => 0,
        }
    }

    /// Tells readers of a commit. Overwriting in place needs no free space.
    pub fn publish(&self, commit: u64) -> Result<()> {
        let path = self.path.join(COMMIT_FILE);
        open_or_create(&path)?
            .write_all_at(bytemuck::bytes_of(&[commit, !commit]), 0)
            .map_err(Error::at(&path))
    }

    fn lock_or_create(&mut self) -> Result<()> {
        let path = self.path.join(FORMAT_FILE);
        if self.path.is_file() {
            return Err(self.not_a_database());
        }
        fs::create_dir_all(&self.path).map_err(Error::at(&self.path))?;
        let mut files = fs::read_dir(&self.path).map_err(Error::at(&self.path))?;
        let is_new = files.all(|file| file.is_ok_and(|file| file.file_name() == FORMAT_FILE));
        if !is_new && !path.is_file() {
            return Err(self.not_a_database());
        }
        let mut file = open_or_create(&path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(self.path.clone()),
            TryLockError::Error(error) => Error::at(&path)(error),
        })?;
        if is_new && file.metadata().map_err(Error::at(&path))?.len() == 0 {
            let line = format!("{FORMAT_PREFIX}{FORMAT_VERSION}\n");
            file.write_all(line.as_bytes()).map_err(Error::at(&path))?;
            fs::create_dir(self.rocks()).map_err(Error::at(&self.path))?;
            for made in path.ancestors().take(3) {
                let synced = File::open(made).and_then(|made| made.sync_all());
                synced.map_err(Error::at(made))?;
            }
        }
        self.lock = Some(file);
        Ok(())
    }

    fn check_format(&self) -> Result<()> {
        fs::metadata(&self.path).map_err(Error::at(&self.path))?;
        let text = fs::read_to_string(self.path.join(FORMAT_FILE)).unwrap_or_default();
        let version = text.trim_end().strip_prefix(FORMAT_PREFIX);
        match version.and_then(|version| version.parse().ok()) {
            Some(FORMAT_VERSION) => Ok(()),
            Some(other) => Err(Error::Invalid(format!(
                "{} has format {other}, and this release reads format {FORMAT_VERSION}; upgrade Tidegraph",
                self.path.display()
            ))),
            None => Err(self.not_a_database()),
        }
    }

    fn not_a_database(&self) -> Error {
        Error::Invalid(format!(
            "{} is not a Tidegraph database; give a database, or a new or empty directory",
            self.path.display()
        ))
    }
}

impl Drop for Directory {
    /// Closing the file is not enough: a child process between fork and exec shares its lock.
    fn drop(&mut self) {
        if let Some(lock) = &self.lock {
            let _ = lock.unlock();
        }
    }
}

fn open_or_create(path: &Path) -> Result<File> {
    let mut options = File::options();
    let options = options.write(true).create(true).truncate(false);
    options.open(path).map_err(Error::at(path))
}
