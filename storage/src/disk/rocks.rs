//! RocksDB, which is the source of truth.
//!
//! The default column family holds the catalog and small blobs, and changes in one synced write for
//! each commit. The `bulk` family holds one SST file for each large blob. Those files never overlap
//! and are never compacted, so deleting a blob is deleting its file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rocksdb::{
    BottommostLevelCompaction, ColumnFamily, ColumnFamilyDescriptor, CompactOptions, DB,
    DBCompressionType, DBPinnableSlice, DBRecoveryMode, InfoLogger, IngestExternalFileOptions,
    IteratorMode, LogLevel, Options, ReadOptions, SstFileWriter, WriteBatch, WriteOptions,
};
use tempfile::TempDir;

use super::codec::{
    COUNTERS_KEY, ENTRY_PREFIX, blob_id, block_key, checksum_sum, decode_catalog_entry,
    decode_extended,
};
use super::log_files::checked_logs;
use crate::catalog::{Blob, Catalog};
use crate::{Error, Result};

const LZ4_LEVEL: i32 = -16;
const BULK: &str = "bulk";
/// Each open flushes the log to a file, and a short process ends before a background compaction.
const MAX_FLUSHED_FILES: u64 = 8;
/// Well under the usual limit on a process's open files, whatever the size of the database.
const MAX_OPEN_FILES: i32 = 128;

/// How many databases this process has [abandoned](Rocks::abandon).
static ABANDONED: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub(super) enum Mode {
    Write {
        create: bool,
    },
    /// A read-only view of the current state. It keeps every SST file open and never catches up.
    Read,
    /// A read-only view for the holder of the writer's lock, so no file can be deleted meanwhile.
    Inspect,
}

pub(crate) struct Rocks {
    db: DB,
}

impl Rocks {
    pub(super) fn open(path: &Path, mode: Mode) -> Result<Self> {
        let mut options = options();
        options.set_max_open_files(match mode {
            Mode::Read => -1,
            Mode::Write { .. } | Mode::Inspect => MAX_OPEN_FILES,
        });
        let Mode::Write { create } = mode else {
            return Self::open_view(path, &options);
        };
        options.create_if_missing(create);
        options.create_missing_column_families(create);
        // RocksDB keeps an abandoned database's path locked, but only in that exact spelling.
        let mut path = path.as_os_str().to_owned();
        path.push("/".repeat(ABANDONED.load(Ordering::Relaxed)));
        let db = DB::open_cf_descriptors(&options, path, families())?;
        if db.property_int_value("rocksdb.num-files-at-level0")? >= Some(MAX_FLUSHED_FILES) {
            db.compact_range::<&[u8], &[u8]>(None, None);
        }
        Ok(Self { db })
    }

    fn open_view(path: &Path, options: &Options) -> Result<Self> {
        let logs = checked_logs(path)?;
        // The second path is only for the secondary's info log, which is disabled.
        let db = DB::open_cf_descriptors_as_secondary(options, path, path, families())?;
        // RocksDB reads its list of table files and then the logs. Commits that the writer moved
        // from a log to a table file in between are in neither, and it does not notice.
        if !logs.iter().all(|log| log.exists()) {
            let cause = "the writer kept replacing its files; try again";
            return Err(Error::Engine(cause.into()));
        }
        Ok(Self { db })
    }

    /// Runs `read` on a scratch database that holds the SST file of one large blob. RocksDB has no
    /// other way to read a file that is no longer part of a database.
    pub fn over_table<T>(table: &[u8], read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let scratch = TempDir::new().map_err(Error::at(&std::env::temp_dir()))?;
        let copy = scratch.path().join("table.sst");
        std::fs::write(&copy, table).map_err(Error::at(&copy))?;
        let rocks = Self::open(&scratch.path().join("rocks"), Mode::Write { create: true })?;
        rocks.ingest(&copy)?;
        read(&rocks)
    }

    /// Whether all of RocksDB's work in the background has succeeded.
    pub(super) fn is_healthy(&self) -> bool {
        let errors = self.db.property_int_value("rocksdb.background-errors");
        errors == Ok(Some(0))
    }

    pub(super) fn catalog(&self) -> Result<Catalog> {
        let (mut catalog, mut sum) = (Catalog::default(), None);
        if let Some(counters) = self.db.get(COUNTERS_KEY)? {
            (catalog.counters, sum) = decode_extended(&counters)?;
        }
        let from = IteratorMode::From(&[ENTRY_PREFIX], rocksdb::Direction::Forward);
        for item in self.db.iterator(from) {
            let (key, value) = item?;
            let name = std::str::from_utf8(&key[1..]).map_err(Error::damaged)?;
            let (entry, checksum) = decode_catalog_entry(name, &value)?;
            catalog.entries.insert(name.to_owned(), entry);
            catalog.checksums.insert(name.to_owned(), checksum);
        }
        match sum.is_none_or(|stored: u32| stored == checksum_sum(&catalog)) {
            true => Ok(catalog),
            false => Err(Error::damaged("the catalog lacks part of a commit")),
        }
    }

    pub fn block(&self, blob: Blob, number: u32) -> Result<DBPinnableSlice<'_>> {
        let (mut options, key) = (ReadOptions::default(), block_key(blob.id, number));
        options.fill_cache(false);
        let value = match blob.bulk {
            true => self.db.get_pinned_cf_opt(self.bulk(), key, &options)?,
            false => self.db.get_pinned_opt(key, &options)?,
        };
        value.ok_or_else(|| Error::damaged("a block is missing"))
    }

    /// Passes each block of `blob` to `visit`, in order.
    pub fn read(&self, blob: Blob, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        (0..blob.blocks).try_for_each(|number| visit(&self.block(blob, number)?))
    }

    /// Reads the whole default family, which checks it against its checksums.
    pub fn verify_default_family(&self) -> Result<()> {
        let mut items = self.db.iterator(IteratorMode::Start);
        Ok(items.try_for_each(|item| item.map(drop))?)
    }

    /// Ingests a file that [`stage`] wrote.
    pub(super) fn ingest(&self, staged: &Path) -> Result<()> {
        let mut options = IngestExternalFileOptions::default();
        options.set_move_files(true);
        let (db, files) = (&self.db, vec![staged]);
        Ok(db.ingest_external_file_cf_opts(self.bulk(), &options, files)?)
    }

    /// The file of each large blob that is stored, whether or not the catalog refers to it.
    pub fn large_blob_paths(&self) -> Result<HashMap<u64, PathBuf>> {
        let files = self.db.live_files()?.into_iter();
        let bulk = files.filter(|file| file.column_family_name == BULK);
        let located = bulk.filter_map(|file| {
            let path = self.db.path().join(file.name.trim_start_matches('/'));
            Some((blob_id(&file.start_key?)?, path))
        });
        Ok(located.collect())
    }

    pub(super) fn delete_bulk(&self, id: u64) -> Result<()> {
        let (first, last) = (block_key(id, 0), block_key(id, u32::MAX));
        Ok(self.db.delete_file_in_range_cf(self.bulk(), first, last)?)
    }

    /// Applies `batch` whole or not at all, and returns once it survives a power loss.
    pub(super) fn commit(&self, batch: WriteBatch) -> Result<()> {
        let mut options = WriteOptions::default();
        options.set_sync(true);
        Ok(self.db.write_opt(batch, &options)?)
    }

    /// Rewrites the log and the default family's files without what has been deleted from them.
    pub fn purge(&self) -> Result<()> {
        self.db.flush()?;
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
        self.db
            .compact_range_opt::<&[u8], &[u8]>(None, None, &options);
        // A manual compaction reports no error, so its result is inspected.
        let mut small = self.db.live_files()?;
        small.retain(|file| file.column_family_name != BULK);
        let is_purged = small
            .iter()
            .all(|file| file.num_deletions == 0 && file.level == small[0].level && file.level > 0);
        if !is_purged {
            self.verify_default_family()?;
            let cause = "its files could not be rewritten; see that the disk has free space";
            return Err(Error::Engine(cause.into()));
        }
        Ok(())
    }

    /// Stops without closing, for when another database has taken the path. Closing would rewrite
    /// the manifest there, and delete the files that this one does not know.
    pub(super) fn abandon(self) {
        let _ = self.db.disable_file_deletions();
        self.db.cancel_all_background_work(true);
        ABANDONED.fetch_add(1, Ordering::Relaxed);
        std::mem::forget(self);
    }

    fn bulk(&self) -> &ColumnFamily {
        self.db.cf_handle(BULK).expect("opened with this family")
    }
}

/// Writes the blocks of a large blob to a table file at `path`.
pub(super) fn stage(
    id: u64,
    blocks: impl Iterator<Item = Result<Vec<u8>>>,
    compress: bool,
    path: &Path,
) -> Result<()> {
    let mut options = Options::default();
    options.set_compression_type(match compress {
        true => DBCompressionType::Lz4,
        false => DBCompressionType::None,
    });
    // A negative level is LZ4's acceleration. At its default, it is half of a wide import.
    options.set_compression_options(-14, LZ4_LEVEL, 0, 0);
    let mut writer = SstFileWriter::create(&options);
    writer.open(path)?;
    for (number, block) in (0..).zip(blocks) {
        writer.put(block_key(id, number), block?)?;
    }
    Ok(writer.finish()?)
}

fn options() -> Options {
    let mut options = Options::default();
    options.set_max_file_opening_threads(1);
    // The default mode silently drops every commit after damage in the middle of the log.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    // Errors reach the caller anyway, and without an info log a reader needs no free space.
    options.set_info_logger(InfoLogger::new_callback_logger(LogLevel::Header, |_, _| {}));
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    options
}

fn families() -> [ColumnFamilyDescriptor; 2] {
    let mut small = Options::default();
    small.set_compression_type(DBCompressionType::Lz4);
    // Opening replays the log, so this bounds the time to open.
    small.set_write_buffer_size(4 << 20);
    let mut bulk = Options::default();
    bulk.set_compression_type(DBCompressionType::Lz4);
    bulk.set_disable_auto_compactions(true);
    [
        ColumnFamilyDescriptor::new(rocksdb::DEFAULT_COLUMN_FAMILY_NAME, small),
        ColumnFamilyDescriptor::new(BULK, bulk),
    ]
}
