//! Size limits for segments, and loading a segment's rows and index.

use std::sync::{Arc, Weak};

use crate::block::RowBuffer;
use crate::catalog::SegmentMeta;
use crate::disk::{Disk, Rocks};
use crate::index::{IndexFile, IndexSections, SegmentIndex, map};
use crate::{Error, NodeId, Result};

/// A new segment is merged with the previous one unless that is over this many times as large.
const MERGE_RATIO: u64 = 4;

/// The size limits of segments. Answers never depend on them; tests lower them.
#[derive(Debug, Clone, Copy)]
pub struct SegmentConfig {
    /// A segment under this many bytes is always merged with the next append.
    pub tiny_bytes: u64,
    /// From this size on, a segment bypasses the log and has an index file. The index of a smaller
    /// one is built in memory.
    pub bulk_bytes: u64,
    /// The maximum number of edges in a segment, which bounds the memory to build its index.
    pub max_edges: u64,
    /// The approximate maximum size of a segment.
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
    pub(crate) fn fit(&self, earlier: &RowBuffer, later: &RowBuffer) -> bool {
        let (edges, bytes) = (earlier.len() + later.len(), earlier.bytes() + later.bytes());
        self.allow(edges as u64, bytes as u64)
    }

    /// Whether new rows of this size should be merged with the segment before them.
    pub(crate) fn should_merge(&self, earlier: &SegmentMeta, edges: u64, bytes: u64) -> bool {
        let fits = self.allow(earlier.edges + edges, earlier.bytes + bytes);
        fits && (earlier.bytes < self.tiny_bytes || earlier.bytes <= MERGE_RATIO * bytes)
    }
}

impl SegmentMeta {
    pub fn read_rows(&self, rocks: &Rocks) -> Result<RowBuffer> {
        let mut rows = RowBuffer::default();
        rocks.read(self.blocks, |block| rows.decode(block))?;
        let lengths = [rows.src.len(), rows.dst.len(), rows.ts.len()];
        match lengths == [self.edges as usize; 3] && rows.names.len() == self.new_nodes as usize {
            true => Ok(rows),
            false => Err(Error::damaged("the blocks of a segment are not its own")),
        }
    }

    pub fn build(&self, rows: &RowBuffer) -> Result<IndexSections> {
        IndexSections::build(rows, NodeId(self.first_node))
    }

    /// The segment's index: from its file if that is valid, and otherwise rebuilt from its blocks.
    pub fn open(self, disk: &Arc<Disk>) -> Result<SegmentIndex> {
        if let Some(index) = self.open_file(disk) {
            return Ok(index);
        }
        let parts = self.rebuild(disk)?;
        // Prefer the file just written, since the indexes of a graph may not all fit in memory.
        (self.open_file(disk)).map_or_else(|| SegmentIndex::in_memory(self, parts), Ok)
    }

    fn open_file(self, disk: &Arc<Disk>) -> Option<SegmentIndex> {
        if !self.blocks.bulk {
            return None;
        }
        let file = IndexFile::open(&disk.index_path(self.blocks), self.blocks.stamp)?;
        // A snapshot must not keep the database locked or stop a writer from deleting blocks. A
        // mapping of the SST file keeps the blocks readable for a repair, and costs nothing.
        let table = map(disk.rocks().ok()?.bulk_files().ok()?.get(&self.blocks.id)?).ok()?;
        let disk = Arc::downgrade(disk);
        Some(SegmentIndex::mapped(self, file, move || {
            if let Some(Ok(parts)) = Weak::upgrade(&disk).map(|disk| self.rebuild(&disk)) {
                return Ok(parts);
            }
            let rows = Rocks::over_table(&table, |rocks| self.read_rows(rocks))?;
            self.build(&rows)
        }))
    }

    fn rebuild(&self, disk: &Disk) -> Result<IndexSections> {
        let rows = self.read_rows(&*disk.rocks()?)?;
        let parts = self.build(&rows)?;
        if self.blocks.bulk && disk.directory.is_writer() {
            // If the disk is full, the index is used from memory, and the next open tries again.
            let _ = IndexFile::write(&disk.index_path(self.blocks), self.blocks.stamp, &parts);
        }
        Ok(parts)
    }
}
