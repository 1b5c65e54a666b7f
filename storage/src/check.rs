//! Reads a whole database back from its files, and compares each index with a rebuilt one.

use tidegraph_core::{Monitor, Timestamp};

use crate::block::RowBuffer;
use crate::catalog::{Entry, RelationMeta, SegmentKind, SegmentMeta, StoredRows};
use crate::disk::Disk;
use crate::index::{IndexFile, IndexSections};
use crate::segment::{DeletedRows, Patch};
use crate::state::State;
use crate::{DatabaseStats, Error, Result, Store};

impl Store {
    /// Checks the latest commit, beside any writer. Damaged rows or models are an error that names
    /// them all. A damaged index is a notice, and the writer rebuilds it.
    pub fn check(&self, monitor: &Monitor) -> Result<DatabaseStats> {
        let State { disk, catalog, .. } = self.pinned()?;
        let mut faults = Vec::new();
        for (name, entry) in &catalog.entries {
            monitor.check()?;
            let checked = match entry {
                Entry::Relation(relation) => self.check_relation(&disk, name, relation, monitor),
                Entry::View(_) => Ok(()),
                Entry::Model(model) => disk.read(model.weights, |_| Ok(())),
            };
            match checked {
                Err(Error::Damaged(cause)) => {
                    faults.push(format!("{} {name}: {cause}", entry.kind()))
                }
                other => other?,
            }
        }
        if !faults.is_empty() {
            return Err(Error::Damaged(faults.join("; ")));
        }
        disk.rocks()?.verify_default_family()?;
        Ok(catalog.stats())
    }

    fn check_relation(
        &self,
        disk: &Disk,
        name: &str,
        relation: &RelationMeta,
        monitor: &Monitor,
    ) -> Result<()> {
        let (task, mut live_rows, mut next_node) = (format!("checking {name}"), 0, 0);
        for segment in &relation.segments {
            monitor.check()?;
            monitor.progress(&task, live_rows, Some(relation.rows));
            let stored = segment.stored;
            let rows = stored.read(|blob, visit| disk.read(blob, visit))?;
            check_edges(&stored, next_node, &rows)?;
            next_node = stored.node_end();
            live_rows += check_changes(disk, relation, segment)?;
            let sections = IndexSections::build(stored.kind, &rows)?;
            let (blob, path) = (stored.blocks, disk.index_path(stored.blocks));
            let is_valid = || IndexFile::open(&path, blob.stamp).is_some_and(|it| it.is(&sections));
            // The writer may have replaced the segment since the check began.
            let current = self.shared.current()?;
            if !blob.bulk || is_valid() || !current.catalog.blobs().contains(&blob) {
                continue;
            }
            let outcome = if current.disk.directory.is_writer() {
                disk.make_index_folder()?;
                IndexFile::write(&path, blob.stamp, &sections)?;
                "has been rebuilt"
            } else {
                "is rebuilt by CHECK DATABASE without --read-only; answers are right meanwhile"
            };
            monitor.notice(format!(
                "an index of {name} was missing, outdated or damaged, and {outcome}"
            ));
        }
        require(live_rows == relation.rows, "a segment is missing")
    }
}

fn check_edges(stored: &StoredRows, next_node: u32, rows: &RowBuffer) -> Result<()> {
    if let SegmentKind::Graph { first_node, .. } = stored.kind {
        require(first_node == next_node, "a segment is missing")?;
    }
    let mut endpoints = rows.src.iter().chain(&*rows.dst);
    // A resolution may floor a time to before the first that can be given.
    let is_valid = endpoints.all(|node| node.0 < stored.node_end())
        && rows.ts.iter().all(|ts| *ts < Timestamp::STORABLE.end);
    require(is_valid, "an edge has an impossible node or time")
}

/// Checks a segment's deleted rows and patches, and gives the number of its live rows.
fn check_changes(disk: &Disk, relation: &RelationMeta, segment: &SegmentMeta) -> Result<u64> {
    let rows = segment.stored.rows;
    let is_inside = |positions: &[u32]| positions.last().is_none_or(|last| u64::from(*last) < rows);
    for meta in &segment.patches {
        let patch = Patch::decode(disk.read_whole(meta.blob)?)?;
        let is_valid = is_inside(patch.keys()) && meta.column < relation.schema.properties().len();
        require(is_valid, "an updated value has no row or no column")?;
    }
    let Some(blob) = segment.deleted else {
        return Ok(rows);
    };
    let deleted = DeletedRows::decode(&disk.read_whole(blob)?)?;
    let (positions, in_blocks) = (deleted.positions.members(), deleted.rows.members());
    let is_valid =
        is_inside(positions) && is_inside(in_blocks) && positions.len() == in_blocks.len();
    require(is_valid, "a deleted row does not exist")?;
    Ok(rows - positions.len() as u64)
}

fn require(holds: bool, cause: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| Error::damaged(cause))
}
