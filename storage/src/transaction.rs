//! One change to the catalog, with the blocks that it brings.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use tidegraph_core::Monitor;

use crate::catalog::{Catalog, Entry};
use crate::disk::{Blob, Changes, Disk};
use crate::{Error, Result, Store};

/// How long a cancelled wait may go on.
const CANCEL_POLL: Duration = Duration::from_millis(50);

pub(crate) fn random_stamp() -> u64 {
    std::hash::RandomState::new().hash_one(())
}

/// A change to one catalog entry. Dropped without a commit, it leaves no trace.
pub(crate) struct Transaction<'a> {
    pub store: &'a Store,
    pub disk: Arc<Disk>,
    /// The latest commit.
    pub catalog: Arc<Catalog>,
    last_id: u64,
    changes: Changes,
    /// Whether files may exist that the catalog does not refer to.
    needs_sweep: bool,
    _turn: MutexGuard<'a, ()>,
}

impl<'a> Transaction<'a> {
    /// Waits for its turn, unless `monitor` is cancelled first.
    pub fn begin(store: &'a Store, monitor: &Monitor) -> Result<Self> {
        store.check_writable()?;
        let turn = loop {
            match store.writer.try_lock_for(CANCEL_POLL) {
                Some(turn) => break turn,
                None => monitor.check()?,
            }
        };
        let state = store.current()?;
        state.disk.directory.check_in_place()?;
        let mut transaction = Self {
            store,
            last_id: state.catalog.counters.next_id,
            disk: state.disk,
            catalog: state.catalog,
            changes: Changes::default(),
            needs_sweep: false,
            _turn: turn,
        };
        if transaction.disk.needs_reopening() {
            transaction.recover()?;
        }
        Ok(transaction)
    }

    /// An empty blob that is to hold about `bytes`.
    pub fn new_blob(&mut self, bytes: u64) -> Result<Blob> {
        let bulk = bytes > 0 && bytes >= self.store.sizes.bulk_bytes;
        if bulk {
            self.disk.make_index_folder()?;
            self.needs_sweep = true;
        }
        self.last_id += 1;
        Ok(Blob {
            id: self.last_id,
            stamp: random_stamp(),
            blocks: 0,
            bulk,
        })
    }

    pub fn write(
        &mut self,
        blob: &mut Blob,
        blocks: impl ExactSizeIterator<Item = Result<Vec<u8>>>,
        compress: bool,
    ) -> Result<()> {
        blob.blocks = blocks.len() as u32;
        self.disk
            .write_blob(*blob, blocks, compress, &mut self.changes)
    }

    /// Makes `entry` the meaning of `name`, durably, and deletes what only the old entry used.
    pub fn commit(mut self, name: &str, entry: Option<Entry>) -> Result<()> {
        let mut changes = std::mem::take(&mut self.changes);
        changes.set_entry(name, entry.as_ref());
        let kept = entry.as_ref().map(Entry::blobs).unwrap_or_default();
        let mut catalog = Catalog::clone(&self.catalog);
        let old = catalog.set(name, entry);
        self.needs_sweep |= matches!(old, Some(Entry::Model(_)));
        for blob in old.iter().flat_map(Entry::blobs) {
            match (kept.contains(&blob), blob.bulk) {
                (true, _) => {}
                (false, true) => self.needs_sweep = true,
                (false, false) => changes.delete_blocks(blob),
            }
        }
        catalog.counters.commit += 1;
        catalog.counters.next_id = self.last_id;

        self.disk.directory.check_in_place()?;
        let store = self.store;
        let no_block_reads = store.blocks.write();
        let commit = catalog.counters.commit;
        match self.disk.commit(changes, &catalog) {
            Ok(()) => {
                self.adopt(catalog);
                Ok(())
            }
            Err(error) if self.disk.needs_reopening() => {
                drop(no_block_reads);
                self.settle_failed(commit, error)
            }
            Err(error) => Err(error),
        }
    }

    /// A write that failed may be in the log all the same. Only recovery can tell.
    fn settle_failed(&mut self, commit: u64, error: Error) -> Result<()> {
        // Until that is known, its files must stay. A recovery that succeeds sweeps by itself.
        let needs_sweep = std::mem::take(&mut self.needs_sweep);
        let recovered = self.recover();
        let is_known = self.disk.rocks().is_ok();
        match (self.catalog.counters.commit == commit, recovered) {
            (true, Ok(())) => Ok(()),
            (false, _) if is_known => {
                self.needs_sweep = needs_sweep;
                Err(error)
            }
            _ => Err(Error::Engine(format!(
                "the disk failed during the commit, so the statement may or may not be stored ({error})"
            ))),
        }
    }

    /// Reopens RocksDB, and goes on from what it holds.
    fn recover(&mut self) -> Result<()> {
        let (store, disk) = (self.store, self.disk.clone());
        let _no_block_reads = store.blocks.write();
        disk.reopen(|stored| {
            if stored.counters.commit != self.catalog.counters.commit {
                self.last_id = self.last_id.max(stored.counters.next_id);
                self.adopt(stored);
            }
        })
    }

    fn adopt(&mut self, catalog: Catalog) {
        self.catalog = Arc::new(catalog);
        self.store.state.lock().catalog = self.catalog.clone();
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // Ids are not handed out again, in case a file of this transaction could not be removed.
        if self.catalog.counters.next_id != self.last_id {
            let mut state = self.store.state.lock();
            Arc::make_mut(&mut state.catalog).counters.next_id = self.last_id;
        }
        if !self.needs_sweep || self.disk.directory.is_gone() {
            return;
        }
        let _ = self.disk.sweep(&self.catalog);
        if self.disk.needs_reopening() {
            // What cannot be removed even so is removed by the next write or the next open.
            let _ = self.recover();
        }
    }
}
