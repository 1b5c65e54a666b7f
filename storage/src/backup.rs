//! Copies one commit of a database into a new one.
//!
//! The blocks are read through RocksDB and written again, so each is verified against its checksum.
//! A segment with changes is rewritten, so that the copy holds no deleted row, old value or dropped
//! column.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use tidegraph_core::Monitor;

use crate::catalog::{Blob, Entry, RelationMeta, SegmentMeta};
use crate::disk::{Directory, Disk};
use crate::segment::SegmentReader;
use crate::state::{Shared, State};
use crate::write::{WriteTransaction, write_segment};
use crate::{DatabaseStats, Error, Result, Store};

impl Store {
    /// Makes the new or empty directory `path` a durable copy of the latest commit. Writers go on
    /// meanwhile, and a reader may do this too.
    pub fn backup(&self, path: impl AsRef<Path>, monitor: &Monitor) -> Result<DatabaseStats> {
        if path.as_ref().as_os_str().is_empty() {
            return Err(Error::Invalid("a backup needs a directory's name".into()));
        }
        let path = Directory::check_outside(path.as_ref())?;
        let source = self.pinned()?;
        let is_made = !path.exists();
        let directory = Directory::for_backup(&path)?;
        // The copy gets the database's permissions before it holds any row.
        let protect = || match is_made {
            true => std::fs::set_permissions(&path, writable_like(source.disk.directory.path())?),
            false => Ok(()),
        };
        let copied = protect()
            .map_err(Error::at(&path))
            .and_then(|()| Disk::open_writer(directory.clone()))
            .and_then(|(disk, empty)| {
                let target = Shared::new(State::new(Arc::new(disk), empty));
                let target = WriteTransaction::begin(&target, self.config, monitor)?;
                let total_blocks = source
                    .catalog
                    .blobs()
                    .iter()
                    .map(|blob| u64::from(blob.blocks))
                    .sum();
                Backup {
                    source: &source,
                    target,
                    monitor,
                    copied_blocks: 0,
                    total_blocks,
                }
                .run()
            })
            .and_then(|()| directory.seal());
        if copied.is_err() && directory.abandon().is_ok() && is_made {
            let _ = std::fs::remove_dir(&path);
        }
        copied.map(|()| source.catalog.stats())
    }
}

/// The permissions of `folder`, with all of them for the owner.
fn writable_like(folder: &Path) -> std::io::Result<Permissions> {
    let mode = folder.metadata()?.permissions().mode();
    Ok(Permissions::from_mode(mode | 0o700))
}

struct Backup<'a> {
    source: &'a State,
    target: WriteTransaction,
    monitor: &'a Monitor,
    copied_blocks: u64,
    total_blocks: u64,
}

impl Backup<'_> {
    fn run(mut self) -> Result<()> {
        let (source, target) = (self.source, self.target.state.disk.clone());
        self.target.reserve_ids(source.catalog.counters.next_id);
        for (name, entry) in &source.catalog.entries {
            let copy = match entry {
                Entry::Relation(relation) => Entry::Relation(self.copy_relation(relation)?.into()),
                other => {
                    (other.blobs().into_iter()).try_for_each(|it| self.copy_blob(it, false))?;
                    other.clone()
                }
            };
            self.target.state.set(name, Some(copy));
        }
        let catalog = self.target.state.catalog.clone();
        self.target.commit()?;
        // Copying an index only saves time. One that cannot be copied is rebuilt at first use.
        for blob in catalog.blobs().into_iter().filter(|blob| blob.bulk) {
            self.monitor.check()?;
            let copy = target.index_path(blob);
            if !copy.exists() && std::fs::copy(source.disk.index_path(blob), &copy).is_err() {
                let _ = std::fs::remove_file(copy);
            }
        }
        Ok(())
    }

    fn copy_relation(&mut self, relation: &RelationMeta) -> Result<RelationMeta> {
        let (disk, schema) = (&self.source.disk, &relation.schema);
        let mut segments: Vec<SegmentMeta> = Vec::new();
        for segment in &relation.segments {
            if !segment.has_changes() {
                self.copy_blob(segment.stored.blocks, !schema.properties().is_empty())?;
                segments.push(segment.clone());
                continue;
            }
            self.advance(segment.stored.blocks.blocks)?;
            let reader = SegmentReader::open(segment, disk, None)?;
            let rows = reader.read_rows(disk, &schema.property_schema(), self.monitor)?;
            for rows in rows.split(self.target.config.max_bytes as usize)? {
                let first_node = segments.last().map_or(0, |it| it.stored.node_end());
                let (stored, indexer) = write_segment(
                    &mut self.target,
                    schema,
                    first_node,
                    &Arc::new(rows),
                    self.monitor,
                )?;
                indexer.map_or(Ok(()), |indexer| indexer.finish(self.monitor))?;
                segments.push(SegmentMeta::new(stored));
            }
        }
        Ok(RelationMeta {
            segments,
            ..relation.clone()
        })
    }

    fn copy_blob(&mut self, blob: Blob, compress: bool) -> Result<()> {
        let (rocks, target) = (self.source.disk.rocks()?, self.target.state.disk.clone());
        let blocks = (0..blob.blocks).map(|number| {
            self.advance(1)?;
            Ok(rocks.block(blob, number)?.to_vec())
        });
        target.write_blob(blob, blocks, compress)
    }

    fn advance(&mut self, blocks: u32) -> Result<()> {
        self.monitor.check()?;
        (self.monitor).progress("backing up", self.copied_blocks, Some(self.total_blocks));
        self.copied_blocks += u64::from(blocks);
        Ok(())
    }
}
