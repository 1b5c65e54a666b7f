//! Reclaims the space of deleted data, and leaves no copy of it in any file.

use std::sync::Arc;

use tidegraph_core::Monitor;

use crate::block::{Names, RowBuffer};
use crate::disk::remove;
use crate::index::SegmentIndex;
use crate::version::Deletions;
use crate::write::GraphWriter;
use crate::write::{Transaction, random_stamp};
use crate::{Error, NodeId, Result, SegmentConfig, Snapshot, Store};

impl Store {
    /// Rewrites one graph, or else all, in as few segments as fit and without the names of nodes
    /// that have no edge. Then purges deleted and dropped data from RocksDB's files.
    ///
    /// No answer changes, but nodes may get new internal ids. Each graph is its own transaction.
    pub fn compact(&self, graph: Option<&str>, monitor: &Monitor) -> Result<()> {
        let names = match graph {
            Some(name) => vec![name.to_owned()],
            None => self.graph_names()?,
        };
        for name in names {
            match GraphWriter::edit(&self.0, &name, monitor) {
                // Another thread has dropped it.
                Err(Error::NotFound { .. }) if graph.is_none() => {}
                writer => compact_graph(writer?, &format!("compacting {name}"), monitor)?,
            }
        }
        let transaction = Transaction::begin(&self.0, monitor)?;
        transaction.state.disk.sweep(&transaction.state.catalog)?;
        // Model caches may have been computed from deleted rows.
        for blob in transaction.state.catalog.blobs() {
            remove(&transaction.state.disk.cache_path(blob))?;
        }
        transaction.state.disk.write(|rocks| rocks.purge())
    }

    /// The bytes in the database's files.
    pub fn bytes_on_disk(&self) -> Result<u64> {
        let disk = self.0.current()?.disk;
        let folders = [disk.directory.rocks(), disk.directory.index()];
        let files = folders.iter().flat_map(std::fs::read_dir).flatten();
        let config = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len()));
        Ok(config.sum())
    }
}

fn compact_graph(mut writer: GraphWriter<'_>, task: &str, monitor: &Monitor) -> Result<()> {
    let before = writer.before.clone();
    let has_isolated_nodes = before.nodes_with_edges() < u64::from(before.node_bound());
    let groups = groups(before.segments(), writer.config());
    if !has_isolated_nodes && groups.len() == before.segments().len() {
        return Ok(());
    }
    let mut new_ids = has_isolated_nodes.then(|| Renumbering::new(&before));
    writer.segments()?.clear();
    for group in groups {
        monitor.progress(task, group[0].meta.first_row, Some(before.len()));
        if let ([only], None) = (group, &new_ids) {
            writer.keep(only.clone())?;
            continue;
        }
        let mut rows = RowBuffer::default();
        for segment in group {
            monitor.check()?;
            rows.extend(writer.rows_of(&segment.meta)?);
        }
        if let Some(new_ids) = &mut new_ids {
            new_ids.apply(&mut rows);
        }
        writer.add(rows)?;
    }
    monitor.check()?;
    if has_isolated_nodes {
        (writer.graph.id, writer.graph.deletions) = (random_stamp(), Deletions::default());
    }
    writer.commit()
}

/// Splits `segments` into the fewest groups that each fit in one segment.
fn groups(mut segments: &[Arc<SegmentIndex>], config: SegmentConfig) -> Vec<&[Arc<SegmentIndex>]> {
    let mut groups = Vec::new();
    while !segments.is_empty() {
        let (mut edges, mut bytes) = (0, 0);
        let fitting = segments.iter().take_while(|segment| {
            (edges, bytes) = (edges + segment.meta.edges, bytes + segment.meta.bytes);
            config.allow(edges, bytes)
        });
        let (group, rest) = segments.split_at(fitting.count().max(1));
        groups.push(group);
        segments = rest;
    }
    groups
}

/// Assigns internal ids in order of first appearance, as an import of the same rows would.
struct Renumbering<'a> {
    graph: &'a Snapshot,
    /// Indexed by the old id.
    new_ids: Vec<NodeId>,
    next: NodeId,
}

impl<'a> Renumbering<'a> {
    fn new(graph: &'a Snapshot) -> Self {
        Self {
            graph,
            new_ids: vec![NodeId::UNSEEN; graph.node_bound() as usize],
            next: NodeId(0),
        }
    }

    fn apply(&mut self, rows: &mut RowBuffer) {
        rows.names = Names::default();
        let [src, dst] = [&mut rows.src, &mut rows.dst].map(Arc::make_mut);
        for node in src.iter_mut().zip(dst).flat_map(|(src, dst)| [src, dst]) {
            let new_id = &mut self.new_ids[node.index()];
            if *new_id == NodeId::UNSEEN {
                rows.names
                    .push(self.graph.side(*node), self.graph.name(*node));
                *new_id = self.next;
                self.next.0 += 1;
            }
            *node = *new_id;
        }
    }
}
