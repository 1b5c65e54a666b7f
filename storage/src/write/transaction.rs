//! Changes to the catalog, with the blocks that they add, up to their commit or rollback.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashSet;
use tidegraph_core::Monitor;

use crate::catalog::{Blob, Catalog, Entry};
use crate::disk::remove;
use crate::state::{Shared, State};
use crate::write_lock::WriteGuard;
use crate::{Error, Result, SegmentConfig};

pub(crate) fn random_stamp() -> u64 {
    std::hash::RandomState::new().hash_one(())
}

/// The one writer of a database. Dropped without a commit, it leaves no trace.
pub(crate) struct WriteTransaction {
    shared: Arc<Shared>,
    pub config: SegmentConfig,
    /// The latest commit.
    base: State,
    /// The latest commit with this transaction's changes.
    pub state: State,
    /// Zero unless statements can read its changes before the commit. See `version::Salts`.
    pub salt: u64,
    /// Whether the commit is to erase all deleted data from the files.
    pub needs_purge: bool,
    last_id: u64,
    /// Whether files may exist that the catalog does not refer to.
    needs_sweep: bool,
    pub lock: WriteGuard,
}

impl WriteTransaction {
    /// Waits for the write lock, unless `monitor` is cancelled first.
    pub fn begin(shared: &Arc<Shared>, config: SegmentConfig, monitor: &Monitor) -> Result<Self> {
        let lock = shared.writer.acquire(monitor)?;
        let base = shared.current()?;
        let mut transaction = Self {
            shared: shared.clone(),
            config,
            last_id: base.catalog.counters.next_id,
            state: base.clone(),
            base,
            salt: 0,
            needs_purge: false,
            needs_sweep: false,
            lock,
        };
        transaction.prepare_to_write()?;
        Ok(transaction)
    }

    /// Recovers from any earlier failure of the disk.
    pub fn prepare_to_write(&mut self) -> Result<()> {
        self.base.disk.directory.check_in_place()?;
        match self.base.disk.needs_reopening() {
            true => self.recover(),
            false => Ok(()),
        }
    }

    /// Keeps new blobs from getting an id up to `last_id`.
    pub fn reserve_ids(&mut self, last_id: u64) {
        self.last_id = self.last_id.max(last_id);
    }

    /// A blob that is to hold about `bytes` in so many `blocks`.
    pub fn new_blob(&mut self, bytes: u64, blocks: usize) -> Result<Blob> {
        let bulk = bytes > 0 && bytes >= self.config.bulk_bytes;
        if bulk {
            self.base.disk.make_index_folder()?;
            self.needs_sweep = true;
        }
        self.last_id += 1;
        Ok(Blob {
            id: self.last_id,
            stamp: random_stamp(),
            blocks: blocks as u32,
            bulk,
        })
    }

    /// Writes `bytes` as a new blob.
    pub fn write_bytes(&mut self, bytes: &[u8], compress: bool) -> Result<Blob> {
        const BLOCK_BYTES: usize = 2 << 20;
        let blocks = bytes.chunks(BLOCK_BYTES).map(|block| Ok(block.to_vec()));
        let blob = self.new_blob(bytes.len() as u64, blocks.len())?;
        self.base.disk.write_blob(blob, blocks, compress)?;
        Ok(blob)
    }

    /// Frees the blobs of this transaction that its state no longer refers to.
    pub fn discard_unused(&mut self) {
        let (shared, disk) = (self.shared.clone(), self.base.disk.clone());
        let used = HashSet::<Blob>::from_iter(self.state.catalog.blobs());
        let _no_block_reads = shared.blocks.write();
        if disk.discard_uncommitted(|blob| !used.contains(blob)) && !disk.directory.is_gone() {
            // What cannot be removed now is removed when the transaction ends.
            let _ = disk.sweep(&self.base.catalog);
        }
    }

    /// Makes the changes durable and visible, and deletes what only the replaced entries used.
    pub fn commit(mut self) -> Result<()> {
        if !Arc::ptr_eq(&self.base.catalog, &self.state.catalog) {
            self.prepare_to_write()?;
            self.store_changes()?;
        }
        match self.needs_purge {
            true => self.purge(),
            false => Ok(()),
        }
    }

    fn store_changes(&mut self) -> Result<()> {
        let mut next = self.state.clone();
        self.replace_salts(&mut next);
        let catalog = Arc::make_mut(&mut next.catalog);
        catalog.counters.commit += 1;
        catalog.counters.next_id = self.last_id;
        self.needs_sweep |= leaves_files(&self.base.catalog, catalog);
        let (shared, commit) = (self.shared.clone(), catalog.counters.commit);
        let no_block_reads = shared.blocks.write();
        match self.base.disk.commit(&self.base.catalog, catalog) {
            Ok(()) => {
                self.adopt(next);
                Ok(())
            }
            Err(error) if self.base.disk.needs_reopening() => {
                drop(no_block_reads);
                self.resolve_failed_commit(commit, error)
            }
            Err(error) => Err(error),
        }
    }

    /// Gives the graphs and tables that this transaction wrote their committed versions.
    fn replace_salts(&self, state: &mut State) {
        let loaded = self.state.loaded.iter().filter(|_| self.salt != 0);
        for (name, loaded) in loaded.filter_map(|(name, cell)| Some((name, cell.get()?))) {
            if loaded.relation().salts.open == self.salt {
                let mut relation = loaded.relation().clone();
                (relation.salts.open, relation.salts.committed) = (0, self.salt);
                state.set_relation(name, relation);
            }
        }
    }

    /// A write that failed may be in the log all the same. Only recovery can tell.
    fn resolve_failed_commit(&mut self, commit: u64, error: Error) -> Result<()> {
        // Until that is known, its files must stay.
        let needs_sweep = std::mem::take(&mut self.needs_sweep);
        let recovered = self.recover();
        let is_known = self.base.disk.rocks().is_ok();
        match (self.base.catalog.counters.commit == commit, recovered) {
            (true, Ok(())) => {
                self.needs_sweep = needs_sweep;
                Ok(())
            }
            (false, _) if is_known => {
                self.needs_sweep = needs_sweep;
                Err(error)
            }
            _ => Err(Error::Engine(format!(
                "the disk failed during the commit, so the transaction may or may not be stored ({error})"
            ))),
        }
    }

    /// Reopens RocksDB, and continues from the catalog that it holds.
    fn recover(&mut self) -> Result<()> {
        let (shared, disk) = (self.shared.clone(), self.base.disk.clone());
        let _no_block_reads = shared.blocks.write();
        disk.reopen(|stored| {
            if stored.counters.commit != self.base.catalog.counters.commit {
                self.reserve_ids(stored.counters.next_id);
                self.adopt(State::new(disk.clone(), stored));
            }
        })
    }

    fn adopt(&mut self, committed: State) {
        committed.disk.discard_uncommitted(|_| true);
        *self.shared.state.lock() = committed.clone();
        (self.base, self.state) = (committed.clone(), committed);
    }

    fn purge(&self) -> Result<()> {
        let State { disk, catalog, .. } = &self.base;
        disk.sweep(catalog)?;
        // Model caches may have been computed from deleted rows.
        for blob in catalog.blobs() {
            remove(&disk.cache_path(blob))?;
        }
        disk.write(|rocks| rocks.purge())
    }
}

/// Whether `base` has SST files, indexes or model caches that `next` does not use.
fn leaves_files(base: &Catalog, next: &Catalog) -> bool {
    base.entries.iter().any(|(name, old)| {
        let new = next.entries.get(name);
        if new.is_some_and(|new| new.is_same(old)) {
            return false;
        }
        let kept = new.map(Entry::blobs).unwrap_or_default();
        let is_left = |blob: &Blob| blob.bulk && !kept.contains(blob);
        matches!(old, Entry::Model(_)) || old.blobs().iter().any(is_left)
    })
}

impl Drop for WriteTransaction {
    fn drop(&mut self) {
        let (shared, disk) = (self.shared.clone(), self.base.disk.clone());
        // Ids are not handed out again, in case a file of this transaction could not be removed.
        if self.base.catalog.counters.next_id != self.last_id {
            Arc::make_mut(&mut shared.state.lock().catalog)
                .counters
                .next_id = self.last_id;
        }
        disk.discard_uncommitted(|_| true);
        if !self.needs_sweep || disk.directory.is_gone() {
            return;
        }
        let _ = disk.sweep(&self.base.catalog);
        if disk.needs_reopening() {
            // What cannot be removed even so is removed by the next write or the next open.
            let _ = self.recover();
        }
    }
}
