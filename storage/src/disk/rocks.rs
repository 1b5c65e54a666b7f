//! The keys and values in RocksDB, which is the source of truth.
//!
//! The default column family holds the catalog and small blobs, and changes in one synced write a
//! commit. The `bulk` family holds one table file for each large blob. Those files never overlap
//! and are never compacted, so deleting a blob is deleting its file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rocksdb::{
    ColumnFamily, ColumnFamilyDescriptor, DB, DBCompressionType, DBRecoveryMode,
    IngestExternalFileOptions, LogLevel, Options, ReadOptions, SstFileWriter, WriteBatch,
    WriteOptions,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::Blob;
use crate::catalog::{Catalog, Counters, Entry};
use crate::{Error, Result};

const BULK: &str = "bulk";
const BLOCK_PREFIX: u8 = b'b';
const COUNTERS_KEY: &[u8] = b"c";
const ENTRY_PREFIX: u8 = b'e';
/// Each open flushes the log to a file, and a short process ends before a background compaction.
const MOST_FLUSHED_FILES: u64 = 8;
/// Well under the usual limit of a process, however many graphs and models there are.
const MOST_OPEN_FILES: i32 = 128;

pub(crate) struct Rocks {
    db: DB,
    /// Where a secondary keeps its own log.
    _scratch: Option<TempDir>,
}

/// The writes of one commit.
#[derive(Default)]
pub(crate) struct Changes(WriteBatch);

impl Rocks {
    pub fn open_writer(path: &Path, create: bool) -> Result<Self> {
        let mut options = options();
        options.set_max_open_files(MOST_OPEN_FILES);
        options.create_if_missing(create);
        options.create_missing_column_families(create);
        let db = DB::open_cf_descriptors(&options, path, families())?;
        if db.property_int_value("rocksdb.num-files-at-level0")? >= Some(MOST_FLUSHED_FILES) {
            db.compact_range::<&[u8], &[u8]>(None, None);
        }
        Ok(Self { db, _scratch: None })
    }

    /// A view of the database as it is now. It holds every table file open and never catches up.
    pub fn open_reader(path: &Path) -> Result<Self> {
        let scratch = TempDir::new().map_err(Error::at(&std::env::temp_dir()))?;
        let logs = logs(path).map_err(Error::at(path))?;
        let mut options = options();
        options.set_max_open_files(-1);
        let db = DB::open_cf_descriptors_as_secondary(&options, path, scratch.path(), families())?;
        // RocksDB reads its list of table files and then the logs. Commits that the writer moved
        // from a log to a table file in between are in neither, and it does not notice.
        if !logs.iter().all(|log| log.exists()) {
            let cause = "the writer kept replacing its files; try again";
            return Err(Error::Engine(cause.into()));
        }
        let _scratch = Some(scratch);
        Ok(Self { db, _scratch })
    }

    pub fn catalog(&self) -> Result<Catalog> {
        let mut catalog = Catalog::default();
        if let Some(counters) = self.db.get(COUNTERS_KEY)? {
            catalog.counters = decode(&counters)?;
        }
        let from = rocksdb::IteratorMode::From(&[ENTRY_PREFIX], rocksdb::Direction::Forward);
        for item in self.db.iterator(from) {
            let (key, value) = item?;
            let name = std::str::from_utf8(&key[1..]).map_err(Error::damaged)?;
            catalog.entries.insert(name.to_owned(), decode(&value)?);
        }
        Ok(catalog)
    }

    /// Passes each block of `blob` to `visit`, in order.
    pub fn read(&self, blob: Blob, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        for block in 0..blob.blocks {
            let key = block_key(blob.id, block);
            let value = match blob.bulk {
                true => self.db.get_pinned_cf_opt(self.bulk(), key, &options)?,
                false => self.db.get_pinned_opt(key, &options)?,
            };
            visit(&value.ok_or_else(|| Error::damaged("a block is missing"))?)?;
        }
        Ok(())
    }

    /// Makes the blocks of a large blob durable, by way of the file `staging`.
    pub fn write_bulk(
        &self,
        id: u64,
        blocks: impl Iterator<Item = Result<Vec<u8>>>,
        compress: bool,
        staging: &Path,
    ) -> Result<()> {
        let mut options = Options::default();
        options.set_compression_type(match compress {
            true => DBCompressionType::Lz4,
            false => DBCompressionType::None,
        });
        let mut writer = SstFileWriter::create(&options);
        writer.open(staging)?;
        for (number, block) in (0..).zip(blocks) {
            writer.put(block_key(id, number), block?)?;
        }
        writer.finish()?;
        let mut ingest = IngestExternalFileOptions::default();
        ingest.set_move_files(true);
        let files = vec![staging];
        Ok(self
            .db
            .ingest_external_file_cf_opts(self.bulk(), &ingest, files)?)
    }

    /// The large blobs that are stored, whether or not the catalog refers to them.
    pub fn bulk_ids(&self) -> Result<HashSet<u64>> {
        let files = self.db.live_files()?.into_iter();
        let bulk = files.filter(|file| file.column_family_name == BULK);
        let id = |key: Vec<u8>| Some(u64::from_be_bytes(key.get(1..9)?.try_into().ok()?));
        Ok(bulk.filter_map(|file| id(file.start_key?)).collect())
    }

    pub fn delete_bulk(&self, id: u64) -> Result<()> {
        let (first, last) = (block_key(id, 0), block_key(id, u32::MAX));
        Ok(self.db.delete_file_in_range_cf(self.bulk(), first, last)?)
    }

    /// Applies `changes` whole or not at all, and returns once they survive a power loss.
    pub fn commit(&self, Changes(mut batch): Changes, counters: Counters) -> Result<()> {
        batch.put(COUNTERS_KEY, encode(&counters));
        let mut options = WriteOptions::default();
        options.set_sync(true);
        Ok(self.db.write_opt(batch, &options)?)
    }

    fn bulk(&self) -> &ColumnFamily {
        self.db.cf_handle(BULK).expect("opened with this family")
    }
}

impl Changes {
    pub fn set_entry(&mut self, name: &str, entry: Option<&Entry>) {
        let key = [&[ENTRY_PREFIX], name.as_bytes()].concat();
        match entry {
            Some(entry) => self.0.put(key, encode(entry)),
            None => self.0.delete(key),
        }
    }

    pub fn put_block(&mut self, id: u64, number: u32, block: &[u8]) {
        self.0.put(block_key(id, number), block);
    }

    pub fn delete_blocks(&mut self, blob: Blob) {
        for number in 0..blob.blocks {
            self.0.delete(block_key(blob.id, number));
        }
    }
}

fn logs(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    let files = std::fs::read_dir(path)?.map(|file| Ok(file?.path()));
    let mut files = files.collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|end| end == "log"));
    Ok(files)
}

fn options() -> Options {
    let mut options = Options::default();
    options.set_max_file_opening_threads(1);
    // The default mode silently drops every commit after damage in the middle of the log.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    options.set_keep_log_file_num(1);
    options.set_log_level(LogLevel::Warn);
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

fn block_key(id: u64, number: u32) -> Vec<u8> {
    [
        &[BLOCK_PREFIX][..],
        &id.to_be_bytes(),
        &number.to_be_bytes(),
    ]
    .concat()
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let bytes = bincode::serde::encode_to_vec(value, bincode::config::standard());
    bytes.expect("writing to memory cannot fail")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let decoded = bincode::serde::decode_from_slice(bytes, bincode::config::standard());
    Ok(decoded.map_err(Error::damaged)?.0)
}
