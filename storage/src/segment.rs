//! A segment is a stretch of a graph's arrivals: blocks in RocksDB and the run derived from them.

use std::ops::Range;
use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};

use crate::disk::{Blob, Disk, Rocks};
use crate::rows::Rows;
use crate::run::{Parts, Run, RunFile, map};
use crate::{Error, NodeId, Result};

/// A segment absorbs the one before it unless that is more than this many times as large.
const MERGE_RATIO: u64 = 4;

/// The thresholds that shape segments. Answers never depend on them; tests shrink them.
#[derive(Debug, Clone, Copy)]
pub struct SegmentConfig {
    /// A segment under this many bytes is always merged with the next append.
    pub tiny_bytes: u64,
    /// From this many bytes a segment skips the log and has an index file. Smaller ones are the
    /// tail, whose runs are built in memory.
    pub bulk_bytes: u64,
    /// The most edges in a segment, which bounds the memory to build its run.
    pub max_edges: u64,
    /// About the most bytes in a segment.
    pub max_bytes: u64,
}

impl Default for SegmentConfig {
    fn default() -> Self {
        Self {
            tiny_bytes: 2 << 10,
            bulk_bytes: 256 << 10,
            max_edges: 1 << 23,
            max_bytes: 512 << 20,
        }
    }
}

impl SegmentConfig {
    /// Whether one segment may be this large.
    pub(crate) fn allow(&self, edges: u64, bytes: u64) -> bool {
        edges <= self.max_edges && bytes <= self.max_bytes
    }

    /// Whether one segment may hold both.
    pub(crate) fn fit(&self, earlier: &Rows, later: &Rows) -> bool {
        let (edges, bytes) = (earlier.len() + later.len(), earlier.bytes() + later.bytes());
        self.allow(edges as u64, bytes as u64)
    }

    /// Whether new rows of this size should be merged with the segment before them.
    pub(crate) fn should_merge(&self, earlier: &Segment, edges: u64, bytes: u64) -> bool {
        let fits = self.allow(earlier.edges + edges, earlier.bytes + bytes);
        fits && (earlier.bytes < self.tiny_bytes || earlier.bytes <= MERGE_RATIO * bytes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The arrival numbers of its edges.
    pub fn rows(&self) -> Range<u64> {
        self.first_row..self.first_row + self.edges
    }

    pub fn read_rows(&self, rocks: &Rocks) -> Result<Rows> {
        let mut rows = Rows::default();
        rocks.read(self.blocks, |block| rows.decode(block))?;
        let lengths = [rows.src.len(), rows.dst.len(), rows.ts.len()];
        match lengths == [self.edges as usize; 3] && rows.names.len() == self.new_nodes as usize {
            true => Ok(rows),
            false => Err(Error::damaged("the blocks of a segment are not its own")),
        }
    }

    pub fn build(&self, rows: &Rows) -> Result<Parts> {
        Parts::build(rows, NodeId(self.first_node))
    }

    /// The segment's run, from its file if that is sound, and otherwise from its blocks.
    pub fn open(self, disk: &Arc<Disk>) -> Result<Run> {
        if let Some(run) = self.open_file(disk) {
            return Ok(run);
        }
        let parts = self.rebuild(disk)?;
        // Once written, it need not stay in memory, where all the runs of a graph might not fit.
        (self.open_file(disk)).map_or_else(|| Run::in_memory(self, parts), Ok)
    }

    fn open_file(self, disk: &Arc<Disk>) -> Option<Run> {
        if !self.blocks.bulk {
            return None;
        }
        let file = RunFile::open(&disk.run_path(self.blocks), self.blocks.stamp)?;
        // A snapshot must neither keep the database locked nor keep a writer from deleting blocks.
        // Mapped, the blocks outlast both, at no cost until they are read.
        let table = map(disk.rocks().ok()?.bulk_files().ok()?.get(&self.blocks.id)?).ok()?;
        let disk = Arc::downgrade(disk);
        Some(Run::mapped(self, file, move || {
            if let Some(Ok(parts)) = Weak::upgrade(&disk).map(|disk| self.rebuild(&disk)) {
                return Ok(parts);
            }
            let rows = Rocks::over_table(&table, |rocks| self.read_rows(rocks))?;
            self.build(&rows)
        }))
    }

    fn rebuild(&self, disk: &Disk) -> Result<Parts> {
        let rows = self.read_rows(&*disk.rocks()?)?;
        let parts = self.build(&rows)?;
        if self.blocks.bulk && disk.directory.is_writer() {
            // On a full disk the run still serves from memory, and the next open tries again.
            let _ = RunFile::write(&disk.run_path(self.blocks), self.blocks.stamp, &parts);
        }
        Ok(parts)
    }
}
