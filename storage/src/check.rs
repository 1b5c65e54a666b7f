//! Reads a whole database back from its files, and compares each index with a rebuilt one.

use tidegraph_core::{Monitor, Timestamp};

use crate::block::RowBuffer;
use crate::catalog::SegmentMeta;
use crate::catalog::{Entry, Graph};
use crate::disk::Disk;
use crate::index::IndexFile;
use crate::{DatabaseStats, Error, Result, Store};

impl Store {
    /// Checks the latest commit, beside any writer. Damaged edges or models are an error that names
    /// them all. A damaged index is a notice, and the writer rebuilds it.
    pub fn check(&self, monitor: &Monitor) -> Result<DatabaseStats> {
        let (disk, catalog) = self.pinned()?;
        let mut faults = Vec::new();
        for (name, entry) in catalog.entries() {
            monitor.check()?;
            let checked = match entry {
                Entry::Graph(graph) => self.check_graph(&disk, name, graph, monitor),
                Entry::Model(model) => disk.rocks()?.read(model.weights, |_| Ok(())),
            };
            match checked {
                Err(Error::Damaged(cause)) => {
                    faults.push(format!("{} {name}: {cause}", entry.what()));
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

    fn check_graph(&self, disk: &Disk, name: &str, graph: &Graph, monitor: &Monitor) -> Result<()> {
        let (task, total) = (format!("checking {name}"), graph.edges());
        let (mut next_row, mut next_node) = (0, 0);
        for segment in &graph.segments {
            monitor.check()?;
            monitor.progress(&task, next_row, Some(total));
            if (segment.first_row, segment.first_node) != (next_row, next_node) {
                return Err(Error::damaged("a segment is missing"));
            }
            (next_row, next_node) = (segment.rows().end, next_node + segment.new_nodes);
            let rows = segment.read_rows(&*disk.rocks()?)?;
            check_rows(segment, &rows)?;
            let parts = segment.build(&rows)?;
            let (blob, path) = (segment.blocks, disk.index_path(segment.blocks));
            let is_valid =
                || IndexFile::open(&path, blob.stamp).is_some_and(|file| file.is(&parts));
            // The writer may have replaced the segment since the check began.
            if !blob.bulk || is_valid() || !self.0.current()?.catalog.blobs().contains(&blob) {
                continue;
            }
            let outcome = if self.check_writable().is_ok() {
                disk.make_index_folder()?;
                IndexFile::write(&path, blob.stamp, &parts)?;
                "has been rebuilt"
            } else {
                "is rebuilt by CHECK DATABASE without --read-only; answers are right meanwhile"
            };
            monitor.notice(format!(
                "an index of {name} was missing, outdated or damaged, and {outcome}"
            ));
        }
        Ok(())
    }
}

fn check_rows(segment: &SegmentMeta, rows: &RowBuffer) -> Result<()> {
    let bound = segment.first_node + segment.new_nodes;
    let mut endpoints = rows.src.iter().chain(&*rows.dst);
    // A resolution may floor a time to before the first that can be given.
    let is_valid = endpoints.all(|node| node.0 < bound)
        && rows.ts.iter().all(|ts| *ts < Timestamp::STORABLE.end);
    match is_valid {
        true => Ok(()),
        false => Err(Error::damaged("an edge has an impossible node or time")),
    }
}
