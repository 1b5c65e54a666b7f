//! One database's files: the directory, and RocksDB inside it.

mod directory;
mod rocks;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::{Error, Result};
pub(crate) use directory::Directory;
pub(crate) use rocks::{Changes, Rocks, decode, encode};

/// How often a reader tries to see a commit whole while the writer moves on.
const READ_ATTEMPTS: u32 = 50;

/// Whether a process may change a database.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Access {
    /// The one writer. Creates the database if the directory is new or empty.
    #[default]
    ReadWrite,
    /// One of any number of readers, which may run beside the writer.
    ReadOnly,
}

/// Numbered blocks that are written once and deleted together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Blob {
    pub id: u64,
    /// Random, so that an index file from another database or a failed statement is never used.
    pub stamp: u64,
    pub blocks: u32,
    /// Whether it has a table file of its own, written ahead of the commit, and skips the log.
    pub bulk: bool,
}

/// An open database.
pub(crate) struct Disk {
    // RocksDB is declared first so that it closes before the directory is unlocked.
    pub rocks: Rocks,
    pub directory: Directory,
}

impl Disk {
    pub fn open(path: &Path, access: Access) -> Result<(Self, Catalog)> {
        match access {
            Access::ReadWrite => Self::open_writer(path),
            Access::ReadOnly => Self::open_reader(path),
        }
    }

    fn open_writer(path: &Path) -> Result<(Self, Catalog)> {
        let directory = Directory::open(path, Access::ReadWrite)?;
        let rocks = Rocks::open_writer(&directory.rocks(), !directory.has_published())?;
        let disk = Self { rocks, directory };
        let catalog = disk.catalog_since(disk.directory.published())?;
        disk.directory.publish(catalog.counters.commit)?;
        disk.sweep(&catalog)?;
        Ok((disk, catalog))
    }

    /// RocksDB's secondary may meet files that the writer is replacing, so a failure is retried.
    fn open_reader(path: &Path) -> Result<(Self, Catalog)> {
        let attempt = |directory: Directory| {
            let published = directory.published();
            let rocks = Rocks::open_reader(&directory.rocks())?;
            let disk = Self { rocks, directory };
            let catalog = disk.catalog_since(published)?;
            let stored = disk.rocks.bulk_ids()?;
            let mut blobs = catalog.blobs().into_iter();
            match blobs.all(|blob| !blob.bulk || stored.contains(&blob.id)) {
                true => Ok((disk, catalog)),
                false => Err(Error::damaged("a table file is missing")),
            }
        };
        for _ in 1..READ_ATTEMPTS {
            match attempt(Directory::open(path, Access::ReadOnly)?) {
                Ok(opened) => return Ok(opened),
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        attempt(Directory::open(path, Access::ReadOnly)?)
    }

    /// The catalog, which must hold the commit that was last acknowledged.
    fn catalog_since(&self, published: u64) -> Result<Catalog> {
        let catalog = self.rocks.catalog()?;
        match catalog.counters.commit {
            found if found < published => Err(Error::Damaged(format!(
                "commit {published} was acknowledged, but the log ends at commit {found}"
            ))),
            _ => Ok(catalog),
        }
    }

    pub fn run_path(&self, blob: Blob) -> PathBuf {
        let name = format!("{}-{:016x}.run", blob.id, blob.stamp);
        self.directory.index().join(name)
    }

    /// Removes the table files and index files that `catalog` does not refer to.
    pub fn sweep(&self, catalog: &Catalog) -> Result<()> {
        let blobs = catalog.blobs();
        let ids: HashSet<u64> = blobs.iter().map(|blob| blob.id).collect();
        for id in self.rocks.bulk_ids()?.difference(&ids) {
            self.rocks.delete_bulk(*id)?;
        }
        let runs: HashSet<PathBuf> = blobs.iter().map(|blob| self.run_path(*blob)).collect();
        let index = self.directory.index();
        for file in std::fs::read_dir(&index).map_err(Error::at(&index))? {
            let path = file.map_err(Error::at(&index))?.path();
            if !runs.contains(&path) {
                std::fs::remove_file(&path).map_err(Error::at(&path))?;
            }
        }
        Ok(())
    }
}
