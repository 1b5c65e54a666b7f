//! Reads a segment's blocks, and opens or rebuilds its index.

use std::sync::{Arc, Weak};

use crate::block::RowBuffer;
use crate::catalog::{Blob, SegmentKind, StoredRows};
use crate::disk::{Disk, Rocks};
use crate::index::{IndexFile, IndexSections, SegmentIndex, map};
use crate::{Error, Result};

impl StoredRows {
    /// The rows as they were written. `read` passes each block of a blob to a visitor.
    pub fn read(
        &self,
        read: impl FnOnce(Blob, &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<RowBuffer> {
        let mut rows = RowBuffer::default();
        read(self.blocks, &mut |block| rows.decode(block))?;
        let (edges, names) = match self.kind {
            SegmentKind::Graph { new_nodes, .. } => (self.rows as usize, new_nodes as usize),
            SegmentKind::Table { .. } => (0, 0),
        };
        let lengths = [rows.src.len(), rows.dst.len(), rows.ts.len()];
        match lengths == [edges; 3] && (rows.len() as u64, rows.names.len()) == (self.rows, names) {
            true => Ok(rows),
            false => Err(Error::damaged("the blocks of a segment are not its own")),
        }
    }

    /// The segment's index: from its file if that is valid, and otherwise rebuilt from its blocks.
    pub fn open_index(self, disk: &Arc<Disk>) -> Result<SegmentIndex> {
        if let Some(index) = self.open_file(disk) {
            return Ok(index);
        }
        let sections = self.rebuild(disk)?;
        // Prefer the file just written, since the indexes of a graph may not all fit in memory.
        (self.open_file(disk)).map_or_else(|| SegmentIndex::in_memory(self.kind, sections), Ok)
    }

    fn open_file(self, disk: &Arc<Disk>) -> Option<SegmentIndex> {
        if !self.blocks.bulk {
            return None;
        }
        let file = IndexFile::open(&disk.index_path(self.blocks), self.blocks.stamp)?;
        // A snapshot must not keep the database locked or stop a writer from deleting blocks. A
        // mapping of the SST file keeps the blocks readable for a repair, and costs nothing.
        let table = map(disk
            .rocks()
            .ok()?
            .large_blob_paths()
            .ok()?
            .get(&self.blocks.id)?)
        .ok()?;
        let disk = Arc::downgrade(disk);
        Some(SegmentIndex::mapped(self.kind, file, move || {
            if let Some(Ok(sections)) = Weak::upgrade(&disk).map(|disk| self.rebuild(&disk)) {
                return Ok(sections);
            }
            let read = |rocks: &Rocks| self.read(|blob, visit| rocks.read(blob, visit));
            IndexSections::build(self.kind, &Rocks::over_table(&table, read)?)
        }))
    }

    fn rebuild(&self, disk: &Disk) -> Result<IndexSections> {
        let rows = self.read(|blob, visit| disk.read(blob, visit))?;
        let sections = IndexSections::build(self.kind, &rows)?;
        if self.blocks.bulk && disk.directory.is_writer() {
            // If the disk is full, the index is used from memory, and the next open tries again.
            let _ = IndexFile::write(&disk.index_path(self.blocks), self.blocks.stamp, &sections);
        }
        Ok(sections)
    }
}
