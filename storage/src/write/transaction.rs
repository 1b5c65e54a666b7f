//! One change to the catalog, with the blocks that it adds.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use tidegraph_core::Monitor;

use crate::catalog::{Blob, Catalog, Entry};
use crate::disk::Changes;
use crate::state::{Shared, State};
use crate::{Error, Result, Snapshot};

/// How long a cancelled wait may go on.
const CANCEL_POLL: Duration = Duration::from_millis(50);

pub(crate) fn random_stamp() -> u64 {
    std::hash::RandomState::new().hash_one(())
}

/// A change to one catalog entry. Dropped without a commit, it leaves no trace.
pub(crate) struct Transaction<'a> {
    pub shared: &'a Shared,
    /// The latest commit.
    pub state: State,
    last_id: u64,
    changes: Changes,
    /// Whether files may exist that the catalog does not refer to.
    needs_sweep: bool,
    _lock: MutexGuard<'a, ()>,
}

impl<'a> Transaction<'a> {
    /// Waits for the write lock, unless `monitor` is cancelled first.
    pub fn begin(shared: &'a Shared, monitor: &Monitor) -> Result<Self> {
        shared.check_writable()?;
        let lock = loop {
            match shared.writer.try_lock_for(CANCEL_POLL) {
                Some(lock) => break lock,
                None => monitor.check()?,
            }
        };
        let state = shared.current()?;
        state.disk.directory.check_in_place()?;
        let mut transaction = Self {
            shared,
            last_id: state.catalog.counters.next_id,
            state,
            changes: Changes::default(),
            needs_sweep: false,
            _lock: lock,
        };
        if transaction.state.disk.needs_reopening() {
            transaction.recover()?;
        }
        Ok(transaction)
    }

    /// An empty blob that is to hold about `bytes`.
    pub fn new_blob(&mut self, bytes: u64) -> Result<Blob> {
        let bulk = bytes > 0 && bytes >= self.shared.config.bulk_bytes;
        if bulk {
            self.state.disk.make_index_folder()?;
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
        self.state
            .disk
            .write_blob(*blob, blocks, compress, &mut self.changes)
    }

    /// Durably sets or removes the entry `name`, and deletes what only the old entry used.
    pub fn commit(
        mut self,
        name: &str,
        entry: Option<Entry>,
        snapshot: Option<Snapshot>,
    ) -> Result<()> {
        let mut changes = std::mem::take(&mut self.changes);
        changes.set_entry(name, entry.as_ref());
        let kept = entry.as_ref().map(Entry::blobs).unwrap_or_default();
        let mut catalog = Catalog::clone(&self.state.catalog);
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

        self.state.disk.directory.check_in_place()?;
        let shared = self.shared;
        let no_block_reads = shared.blocks.write();
        let commit = catalog.counters.commit;
        match self.state.disk.commit(changes, &catalog) {
            Ok(()) => {
                let snapshots = Arc::make_mut(&mut self.state.snapshots);
                match snapshot {
                    Some(snapshot) => snapshots.insert(name.to_owned(), Arc::new(snapshot.into())),
                    None => snapshots.remove(name),
                };
                self.state.catalog = Arc::new(catalog);
                *shared.state.lock() = self.state.clone();
                Ok(())
            }
            Err(error) if self.state.disk.needs_reopening() => {
                drop(no_block_reads);
                self.resolve_failed_commit(commit, error)
            }
            Err(error) => Err(error),
        }
    }

    /// A write that failed may be in the log all the same. Only recovery can tell.
    fn resolve_failed_commit(&mut self, commit: u64, error: Error) -> Result<()> {
        // Until that is known, its files must stay. A successful recovery removes unused files.
        let needs_sweep = std::mem::take(&mut self.needs_sweep);
        let recovered = self.recover();
        let is_known = self.state.disk.rocks().is_ok();
        match (self.state.catalog.counters.commit == commit, recovered) {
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

    /// Reopens RocksDB, and continues from the catalog that it holds.
    fn recover(&mut self) -> Result<()> {
        let (shared, disk) = (self.shared, self.state.disk.clone());
        let _no_block_reads = shared.blocks.write();
        disk.reopen(|stored| {
            if stored.counters.commit != self.state.catalog.counters.commit {
                self.last_id = self.last_id.max(stored.counters.next_id);
                self.state = State::new(disk.clone(), stored);
                *shared.state.lock() = self.state.clone();
            }
        })
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // Ids are not handed out again, in case a file of this transaction could not be removed.
        if self.state.catalog.counters.next_id != self.last_id {
            let mut state = self.shared.state.lock();
            Arc::make_mut(&mut state.catalog).counters.next_id = self.last_id;
        }
        if !self.needs_sweep || self.state.disk.directory.is_gone() {
            return;
        }
        let _ = self.state.disk.sweep(&self.state.catalog);
        if self.state.disk.needs_reopening() {
            // What cannot be removed even so is removed by the next write or the next open.
            let _ = self.recover();
        }
    }
}
