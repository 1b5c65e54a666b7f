//! Copies one commit of a database into a new one.
//!
//! The blocks are read through RocksDB and written again, so each is verified against its checksum,
//! and deleted blocks are not copied.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tidegraph_core::Monitor;

use crate::catalog::{Catalog, Entry};
use crate::disk::{Changes, Directory, Disk};
use crate::{DatabaseStats, Error, Result, Store};

impl Store {
    /// Makes the new or empty directory `path` a durable copy of the latest commit. Writers go on
    /// meanwhile, and a reader may do this too.
    pub fn backup(&self, path: impl AsRef<Path>, monitor: &Monitor) -> Result<DatabaseStats> {
        if path.as_ref().as_os_str().is_empty() {
            return Err(Error::Invalid("a backup needs a directory's name".into()));
        }
        let path = Directory::check_outside(path.as_ref())?;
        let (source, catalog) = self.pinned()?;
        let is_made = !path.exists();
        let directory = Directory::for_backup(&path)?;
        // The copy gets the database's permissions before it holds any row.
        let protect = || match is_made {
            true => std::fs::set_permissions(&path, writable_like(source.directory.path())?),
            false => Ok(()),
        };
        let copied = protect()
            .map_err(Error::at(&path))
            .and_then(|()| Disk::open_writer(directory.clone()))
            .and_then(|(target, _)| copy(&source, &catalog, &target, monitor))
            .and_then(|()| directory.seal());
        if copied.is_err() && directory.abandon().is_ok() && is_made {
            let _ = std::fs::remove_dir(&path);
        }
        copied.map(|()| catalog.stats())
    }
}

/// The permissions of `folder`, with all of them for the owner.
fn writable_like(folder: &Path) -> std::io::Result<Permissions> {
    let mode = folder.metadata()?.permissions().mode();
    Ok(Permissions::from_mode(mode | 0o700))
}

fn copy(source: &Disk, catalog: &Catalog, target: &Disk, monitor: &Monitor) -> Result<()> {
    let rocks = source.rocks()?;
    let total = catalog.blobs().into_iter().map(|blob| blob.blocks);
    let (mut done, total) = (0, total.map(u64::from).sum());
    let mut changes = Changes::default();
    for (name, entry) in catalog.entries() {
        let compress = matches!(entry, Entry::Graph(graph) if graph.is_worth_compressing());
        for blob in entry.blobs() {
            let blocks = (0..blob.blocks).map(|number| {
                monitor.check()?;
                monitor.progress("backing up", done, Some(total));
                done += 1;
                Ok(rocks.block(blob, number)?.to_vec())
            });
            target.write_blob(blob, blocks, compress, &mut changes)?;
        }
        changes.set_entry(name, Some(entry));
    }
    let mut catalog = catalog.clone();
    catalog.counters.commit = 1;
    target.commit(changes, &catalog)?;
    // Copying an index only saves time. One that cannot be copied is rebuilt at first use.
    for blob in catalog.blobs().into_iter().filter(|blob| blob.bulk) {
        monitor.check()?;
        let copy = target.index_path(blob);
        if std::fs::copy(source.index_path(blob), &copy).is_err() {
            let _ = std::fs::remove_file(copy);
        }
    }
    Ok(())
}
