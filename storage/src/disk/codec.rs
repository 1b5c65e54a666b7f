//! The keys and values in RocksDB.
//!
//! A value may be followed by an optional extension, so a field can be added without a new format.

use rocksdb::WriteBatch;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::catalog::{Blob, Catalog, Entry};
use crate::{Error, Result};

const BLOCK_PREFIX: u8 = b'b';
pub(super) const COUNTERS_KEY: &[u8] = b"c";
pub(super) const ENTRY_PREFIX: u8 = b'e';

/// The writes of one commit.
#[derive(Default)]
pub(crate) struct Changes(WriteBatch);

impl Changes {
    pub fn set_entry(&mut self, name: &str, entry: Option<&Entry>) {
        let key = [&[ENTRY_PREFIX], name.as_bytes()].concat();
        match entry {
            Some(entry @ Entry::Graph(graph)) if graph.deletions.any() => {
                self.0.put(key, encode(&(entry, &graph.deletions)));
            }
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

    /// The write batch, with the counters of the resulting catalog added.
    pub(super) fn finish(mut self, catalog: &Catalog) -> WriteBatch {
        let counters = (catalog.counters, catalog.fingerprint());
        self.0.put(COUNTERS_KEY, encode(&counters));
        self.0
    }
}

pub(super) fn decode_entry(bytes: &[u8]) -> Result<Entry> {
    let (mut entry, deletions) = decode_extended(bytes)?;
    if let (Entry::Graph(graph), Some(deletions)) = (&mut entry, deletions) {
        std::sync::Arc::make_mut(graph).deletions = deletions;
    }
    Ok(entry)
}

pub(super) fn block_key(id: u64, number: u32) -> Vec<u8> {
    [
        &[BLOCK_PREFIX][..],
        &id.to_be_bytes(),
        &number.to_be_bytes(),
    ]
    .concat()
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
