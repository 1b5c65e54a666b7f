//! One database's files: the directory, and RocksDB inside it.

mod codec;
mod commit_file;
mod directory;
mod format1;
mod log_files;
mod rocks;
mod sst_recovery;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};

use crate::catalog::{Blob, Catalog};
use crate::{Error, Result};
use codec::Uncommitted;
pub(crate) use codec::{decode, encode};
pub(crate) use directory::Directory;
use rocks::Mode;
pub(crate) use rocks::Rocks;

/// How often a reader tries to open a consistent commit while the writer keeps committing.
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

/// An open database.
pub(crate) struct Disk {
    /// Empty only if it could not be reopened. It is declared first so that it closes before the
    /// directory is unlocked.
    rocks: RwLock<Option<Rocks>>,
    pub directory: Directory,
    /// After a failed write, RocksDB may refuse all others until it is reopened.
    has_failed: AtomicBool,
    /// The commit that was published when this was opened.
    published: u64,
    uncommitted: Mutex<Uncommitted>,
}

impl Disk {
    pub fn open(path: &Path, access: Access) -> Result<(Self, Catalog)> {
        match access {
            Access::ReadWrite => Self::open_writer(Directory::open(path, access)?),
            Access::ReadOnly => Self::open_reader(path),
        }
    }

    pub fn open_writer(directory: Directory) -> Result<(Self, Catalog)> {
        let commit_file = directory.commit_file();
        let (published, is_new) = (commit_file.read().commit, !commit_file.exists());
        if !is_new {
            // Opened to write, RocksDB deletes whatever a damaged log or manifest does not mention.
            load(&directory, Mode::Inspect, published)?;
        }
        let (rocks, catalog) = load(&directory, Mode::Write { create: is_new }, published)?;
        if is_new {
            directory::sync(directory.path())?;
        }
        let disk = Self::new(rocks, directory, published);
        disk.finish_recovery(&catalog)?;
        Ok((disk, catalog))
    }

    /// RocksDB's secondary may meet files that the writer is replacing, so a failure is retried.
    fn open_reader(path: &Path) -> Result<(Self, Catalog)> {
        let attempt = |directory: Directory| {
            let published = directory.commit_file().read().commit;
            let (rocks, catalog) = load(&directory, Mode::Read, published)?;
            Ok((Self::new(rocks, directory, published), catalog))
        };
        for _ in 1..READ_ATTEMPTS {
            match attempt(Directory::open(path, Access::ReadOnly)?) {
                Ok(opened) => return Ok(opened),
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        attempt(Directory::open(path, Access::ReadOnly)?)
    }

    fn new(rocks: Rocks, directory: Directory, published: u64) -> Self {
        Self {
            rocks: RwLock::new(Some(rocks)),
            directory,
            has_failed: AtomicBool::new(false),
            published,
            uncommitted: Mutex::default(),
        }
    }

    pub fn rocks(&self) -> Result<MappedRwLockReadGuard<'_, Rocks>> {
        let rocks = RwLockReadGuard::try_map(self.rocks.read(), Option::as_ref);
        rocks.map_err(|_| Error::Engine("it was closed after a failed write; open it again".into()))
    }

    /// Runs a write, and records whether it failed.
    pub fn write(&self, write: impl FnOnce(&Rocks) -> Result<()>) -> Result<()> {
        let written = self.rocks().and_then(|rocks| write(&rocks));
        self.has_failed
            .fetch_or(written.is_err(), Ordering::Relaxed);
        written
    }

    /// Passes each block of `blob` to `visit`, in order. The blob may be the open transaction's.
    pub fn read(&self, blob: Blob, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let staged = (!blob.bulk).then(|| self.uncommitted.lock().get(&blob).cloned());
        match staged.flatten() {
            Some(blocks) => blocks.iter().try_for_each(|block| visit(block)),
            None => self.rocks()?.read(blob, visit),
        }
    }

    /// The blocks of `blob`, concatenated.
    pub fn read_whole(&self, blob: Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read(blob, |block| {
            bytes.extend_from_slice(block);
            Ok(())
        })?;
        Ok(bytes)
    }

    /// Makes the blocks of a large blob durable, and keeps those of a small one for the commit.
    pub fn write_blob(
        &self,
        blob: Blob,
        blocks: impl Iterator<Item = Result<Vec<u8>>>,
        compress: bool,
    ) -> Result<()> {
        if !blob.bulk {
            let blocks = blocks.collect::<Result<_>>()?;
            self.uncommitted.lock().insert(blob, blocks);
            return Ok(());
        }
        self.uncommitted.lock().insert(blob, Vec::new());
        let staging = self.index_path(blob).with_extension(sst_recovery::TABLE);
        rocks::stage(blob.id, blocks, compress, &staging)?;
        self.write(|rocks| rocks.ingest(&staging))
    }

    /// Forgets some of the open transaction's blobs, and says whether a sweep would remove files.
    pub fn discard_uncommitted(&self, is_discarded: impl Fn(&Blob) -> bool) -> bool {
        let mut uncommitted = self.uncommitted.lock();
        let discarded = uncommitted.extract_if(|blob, _| is_discarded(blob));
        discarded.filter(|(blob, _)| blob.bulk).count() > 0
    }

    /// Durably replaces the stored catalog `base` by `next`, with the small blobs that it adds.
    pub fn commit(&self, base: &Catalog, next: &mut Catalog) -> Result<()> {
        self.directory.upgrade_format()?;
        let batch = codec::write_batch(base, next, &self.uncommitted.lock());
        let (commit_file, commit) = (self.directory.commit_file(), next.counters.commit);
        commit_file.announce_next(commit - 1)?;
        self.write(|rocks| rocks.commit(batch))?;
        // The commit is durable even if this fails, and the announcement makes readers find it.
        let _ = commit_file.publish(commit);
        Ok(())
    }

    /// Whether a reader that has `catalog` must open the database again.
    pub fn is_behind(&self, catalog: &Catalog) -> bool {
        let now = self.directory.commit_file().read();
        now.commit + u64::from(now.is_next_in_progress) > catalog.counters.commit
            || now.commit < self.published
            || self.directory.is_gone()
    }

    /// Whether the writer must [`reopen`](Self::reopen) before it writes.
    pub fn needs_reopening(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
            || !self.rocks().is_ok_and(|rocks| rocks.is_healthy())
    }

    /// Recovers as after a crash, and passes what is stored to `adopt`. If the disk still takes no
    /// writes, that is an error, and the database stays open for reading.
    pub fn reopen(&self, adopt: impl FnOnce(Catalog)) -> Result<()> {
        self.has_failed.store(true, Ordering::Relaxed);
        let published = self.directory.commit_file().read().commit;
        let mut slot = self.rocks.write();
        *slot = None;
        let open = |mode| load(&self.directory, mode, published);
        let writable = open(Mode::Inspect).and_then(|_| open(Mode::Write { create: false }));
        let ((rocks, catalog), refusal) = match writable {
            Ok(opened) => (opened, None),
            Err(error) => (open(Mode::Inspect)?, Some(error)),
        };
        *slot = Some(rocks);
        drop(slot);
        adopt(catalog.clone());
        refusal.map_or(Ok(()), Err)?;
        self.has_failed.store(false, Ordering::Relaxed);
        let settled = self.finish_recovery(&catalog);
        self.has_failed
            .fetch_or(settled.is_err(), Ordering::Relaxed);
        settled
    }

    /// Restores the commit file, and removes the files of unfinished transactions.
    fn finish_recovery(&self, catalog: &Catalog) -> Result<()> {
        let commit_file = self.directory.commit_file();
        commit_file.restore(catalog.counters.commit)?;
        self.sweep(catalog)
    }

    pub fn make_index_folder(&self) -> Result<()> {
        let index = self.directory.index();
        fs::create_dir_all(&index).map_err(Error::at(&index))
    }

    pub fn index_path(&self, blob: Blob) -> PathBuf {
        let name = format!("{}-{:016x}.run", blob.id, blob.stamp);
        self.directory.index().join(name)
    }

    pub fn cache_path(&self, weights: Blob) -> PathBuf {
        self.index_path(weights).with_extension("cache")
    }

    /// Removes the index files and SST files that neither `catalog` nor the open transaction refers
    /// to. The index files go first, as that needs no free space.
    pub fn sweep(&self, catalog: &Catalog) -> Result<()> {
        let mut blobs = catalog.blobs();
        blobs.extend(self.uncommitted.lock().keys());
        let derived = |blob: &Blob| [self.index_path(*blob), self.cache_path(*blob)];
        let derived: HashSet<PathBuf> = blobs.iter().flat_map(derived).collect();
        let index = self.directory.index();
        self.make_index_folder()?;
        for file in fs::read_dir(&index).map_err(Error::at(&index))? {
            let path = file.map_err(Error::at(&index))?.path();
            let may_be_missed =
                sst_recovery::is_table(&path) && self.has_failed.load(Ordering::Relaxed);
            if !(derived.contains(&path) || may_be_missed) {
                remove(&path)?;
            }
        }
        let ids: HashSet<u64> = blobs.iter().map(|blob| blob.id).collect();
        self.write(|rocks| {
            let mut stored = rocks.large_blob_paths()?.into_keys();
            stored.try_for_each(|id| match ids.contains(&id) {
                true => Ok(()),
                false => rocks.delete_bulk(id),
            })
        })
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let is_displaced =
            self.directory.check_in_place().is_err() && self.directory.rocks().exists();
        if let Some(rocks) = self.rocks.get_mut().take_if(|_| is_displaced) {
            rocks.abandon();
        }
    }
}

/// Writes beside `path` and renames, so that a file which is open or mapped never changes.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    let replace = || {
        let builder = tempfile::Builder::new();
        let staged = builder.make_in(path.with_file_name(""), |path| File::create_new(path))?;
        let mut file = BufWriter::new(staged.as_file());
        write(&mut file)?;
        file.into_inner()?;
        staged.persist(path)?;
        Ok(())
    };
    replace().map_err(Error::at(path))
}

/// Removes the file at `path`, if there is one.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if path.is_file() => Err(Error::at(path)(error)),
        _ => Ok(()),
    }
}

/// Opens RocksDB and reads its catalog. Fails if commit `published` or an SST file is missing.
fn load(directory: &Directory, mode: Mode, published: u64) -> Result<(Rocks, Catalog)> {
    let open = || Rocks::open(&directory.rocks(), mode);
    let rocks = match mode {
        Mode::Write { .. } => sst_recovery::with_repair(directory, open)?,
        Mode::Read | Mode::Inspect => open()?,
    };
    let catalog = rocks.catalog()?;
    let found = catalog.counters.commit;
    if found < published {
        return Err(Error::Damaged(format!(
            "commit {published} was acknowledged, but the log ends at commit {found}"
        )));
    }
    let (stored, blobs) = (rocks.large_blob_paths()?, catalog.blobs());
    let is_stored = |blob: &Blob| !blob.bulk || stored.contains_key(&blob.id);
    match blobs.iter().all(is_stored) {
        true => Ok((rocks, catalog)),
        false => Err(Error::damaged("a table file is missing")),
    }
}
