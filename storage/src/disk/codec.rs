//! The keys and values in RocksDB: the counters, one JSON document for each entry, and blocks.

use std::collections::{HashMap, HashSet};

use rocksdb::WriteBatch;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format1;
use crate::catalog::{Blob, Catalog, Entry};
use crate::{Error, Result};

const BLOCK_PREFIX: u8 = b'b';
pub(super) const COUNTERS_KEY: &[u8] = b"c";
pub(super) const ENTRY_PREFIX: u8 = b'e';

/// The blobs that the open transaction has written. A small one's blocks wait here for the commit.
pub(super) type Uncommitted = HashMap<Blob, Vec<Vec<u8>>>;

/// The writes that turn the stored catalog `base` into `next`, whose checksums it updates.
pub(super) fn write_batch(base: &Catalog, next: &mut Catalog, new: &Uncommitted) -> WriteBatch {
    let (mut batch, mut kept) = (WriteBatch::default(), HashSet::new());
    let key = |name: &str| [&[ENTRY_PREFIX], name.as_bytes()].concat();
    let is_in = |catalog: &Catalog, name, entry: &Entry| {
        (catalog.entries.get::<String>(name)).is_some_and(|other| other.is_same(entry))
    };
    let changed = next.entries.iter();
    for (name, entry) in changed.filter(|(name, entry)| !is_in(base, name, entry)) {
        let value = serde_json::to_vec(entry).expect("an entry has only text keys");
        next.checksums.insert(name.clone(), checksum(name, &value));
        batch.put(key(name), value);
        kept.extend(entry.blobs());
    }
    for (name, entry) in &base.entries {
        if is_in(next, name, entry) {
            continue;
        }
        if !next.entries.contains_key(name) {
            next.checksums.remove(name);
            batch.delete(key(name));
        }
        let is_unused = |blob: &Blob| !blob.bulk && !kept.contains(blob);
        for blob in entry.blobs().into_iter().filter(is_unused) {
            (0..blob.blocks).for_each(|number| batch.delete(block_key(blob.id, number)));
        }
    }
    for (blob, blocks) in new.iter().filter(|(blob, _)| kept.contains(blob)) {
        for (number, block) in (0..).zip(blocks) {
            batch.put(block_key(blob.id, number), block);
        }
    }
    batch.put(COUNTERS_KEY, encode(&(next.counters, checksum_sum(next))));
    batch
}

/// An entry of either format, and its checksum.
pub(super) fn decode_catalog_entry(name: &str, bytes: &[u8]) -> Result<(Entry, u32)> {
    if !bytes.starts_with(b"{") {
        return Ok(format1::upgrade(name, decode_extended(bytes)?));
    }
    match serde_json::from_slice(bytes) {
        Ok(entry) => Ok((entry, checksum(name, bytes))),
        // RocksDB has verified the bytes, so valid JSON of another shape is a later release's.
        Err(error) if error.is_data() => Err(Error::Invalid(format!(
            "{name} was written by a newer release; upgrade Tidegraph ({error})"
        ))),
        Err(error) => Err(Error::damaged(error)),
    }
}

fn checksum(name: &str, value: &[u8]) -> u32 {
    crc32fast::hash(name.as_bytes()) ^ crc32fast::hash(value).rotate_left(16)
}

pub(super) fn checksum_sum(catalog: &Catalog) -> u32 {
    (catalog.checksums.values().copied()).fold(0, u32::wrapping_add)
}

pub(super) fn block_key(id: u64, number: u32) -> Vec<u8> {
    let parts: [&[u8]; 3] = [&[BLOCK_PREFIX], &id.to_be_bytes(), &number.to_be_bytes()];
    parts.concat()
}

/// The blob that a [`block_key`] belongs to.
pub(super) fn blob_id(key: &[u8]) -> Option<u64> {
    Some(u64::from_be_bytes(key.get(1..9)?.try_into().ok()?))
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let bytes = bincode::serde::encode_to_vec(value, bincode::config::standard());
    bytes.expect("writing to memory cannot fail")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Ok(decode_start(bytes)?.0)
}

/// A value, and the optional second value that follows it.
pub(super) fn decode_extended<T, E>(bytes: &[u8]) -> Result<(T, Option<E>)>
where
    T: DeserializeOwned,
    E: DeserializeOwned,
{
    let (value, length) = decode_start(bytes)?;
    let extension = (length < bytes.len()).then(|| decode(&bytes[length..]));
    Ok((value, extension.transpose()?))
}

fn decode_start<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, usize)> {
    bincode::serde::decode_from_slice(bytes, bincode::config::standard()).map_err(Error::damaged)
}
