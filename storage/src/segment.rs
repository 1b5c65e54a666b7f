//! A segment is a stretch of a graph's arrivals: blocks in RocksDB and the run derived from them.

use std::sync::{Arc, Weak};

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::disk::{Blob, Disk};
use crate::rows::Rows;
use crate::run::{Parts, Run, RunFile};
use crate::{Error, GraphSchema, NodeId, Result};

/// A segment absorbs the one before it unless that is more than this many times as large.
const MERGE_RATIO: u64 = 4;

/// The thresholds that shape segments. Answers never depend on them; tests shrink them.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    /// A segment under this many bytes is always merged with the next append.
    pub tiny_bytes: u64,
    /// From this many bytes a segment skips the log and has an index file. Smaller ones are the
    /// tail, whose runs are built in memory.
    pub bulk_bytes: u64,
    /// The most edges in a segment, which bounds the memory to build its run.
    pub most_edges: u64,
    /// About the most bytes in a segment.
    pub most_bytes: u64,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            tiny_bytes: 2 << 10,
            bulk_bytes: 256 << 10,
            most_edges: 1 << 23,
            most_bytes: 512 << 20,
        }
    }
}

impl Sizes {
    /// Whether new rows of this size should be merged with the segment before them.
    pub(crate) fn should_merge(&self, earlier: &Segment, edges: u64, bytes: u64) -> bool {
        let fits =
            earlier.edges + edges <= self.most_edges && earlier.bytes + bytes <= self.most_bytes;
        fits && (earlier.bytes < self.tiny_bytes || earlier.bytes <= MERGE_RATIO * bytes)
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub blocks: Blob,
    /// The arrival number of its first edge.
    pub first_row: u64,
    pub edges: u64,
    /// The first of the nodes that it names.
    pub first_node: u32,
    pub new_nodes: u32,
    pub bytes: u64,
}

impl Segment {
    pub fn read_rows(&self, disk: &Disk) -> Result<Rows> {
        let mut rows = Rows::default();
        disk.rocks.read(self.blocks, |block| rows.decode(block))?;
        Ok(rows)
    }

    pub fn build(&self, rows: &Rows, properties: Option<&RecordBatch>) -> Result<Parts> {
        Parts::build(rows, properties, NodeId(self.first_node))
    }

    /// The segment's run, from its file if that is sound, and otherwise from its blocks.
    pub fn open(self, disk: &Arc<Disk>, schema: &GraphSchema) -> Result<Run> {
        match self.open_file(disk, schema) {
            Some(run) => Ok(run),
            None => Ok(Run::in_memory(self, self.rebuild(disk, schema)?)),
        }
    }

    pub fn open_file(self, disk: &Arc<Disk>, schema: &GraphSchema) -> Option<Run> {
        if !self.blocks.bulk {
            return None;
        }
        let file = RunFile::open(&disk.run_path(self.blocks), self.blocks.stamp)?;
        // A snapshot must not keep the database open, and locked, after its store is dropped.
        let (disk, schema) = (Arc::downgrade(disk), schema.clone());
        Some(Run::mapped(self, file, move || {
            let closed = || Error::Invalid("an index is damaged; reopen the database".into());
            self.rebuild(&*Weak::upgrade(&disk).ok_or_else(closed)?, &schema)
        }))
    }

    fn rebuild(&self, disk: &Disk, schema: &GraphSchema) -> Result<Parts> {
        let mut rows = self.read_rows(disk)?;
        let properties = rows.properties(&schema.property_table())?;
        let parts = self.build(&rows, properties.as_ref())?;
        if self.blocks.bulk && disk.directory.is_writer() {
            // On a full disk the run still serves from memory, and the next open tries again.
            let _ = RunFile::write(&disk.run_path(self.blocks), self.blocks.stamp, &parts);
        }
        Ok(parts)
    }
}
