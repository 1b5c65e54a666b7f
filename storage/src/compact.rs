//! Gives back the space of what was deleted, and leaves no copy of it in any file.

use std::sync::Arc;

use tidegraph_core::Monitor;

use crate::disk::remove;
use crate::draft::Draft;
use crate::rows::{Names, Rows};
use crate::run::Run;
use crate::transaction::{Transaction, random_stamp};
use crate::version::Deletions;
use crate::{Error, NodeId, Result, SegmentConfig, Snapshot, Store};

impl Store {
    /// Rewrites one graph, or else all, in as few segments as fit and without the names of nodes
    /// that have no edge. Then clears RocksDB's files of all that has been deleted or dropped.
    ///
    /// No answer changes, but nodes may get other numbers. Each graph is a transaction of its own.
    pub fn compact(&self, graph: Option<&str>, monitor: &Monitor) -> Result<()> {
        let names = match graph {
            Some(name) => vec![name.to_owned()],
            None => self.graph_names()?,
        };
        for name in names {
            match Draft::edit(self, &name, monitor) {
                // Another thread has dropped it.
                Err(Error::NotFound { .. }) if graph.is_none() => {}
                draft => compact_graph(draft?, &format!("compacting {name}"), monitor)?,
            }
        }
        let transaction = Transaction::begin(self, monitor)?;
        transaction.disk.sweep(&transaction.catalog)?;
        // They may have been computed from deleted rows.
        for blob in transaction.catalog.blobs() {
            remove(&transaction.disk.cache_path(blob))?;
        }
        transaction.disk.write(|rocks| rocks.purge())
    }

    /// The bytes in the database's files.
    pub fn bytes_on_disk(&self) -> Result<u64> {
        let disk = self.current()?.disk;
        let folders = [disk.directory.rocks(), disk.directory.index()];
        let files = folders.iter().flat_map(std::fs::read_dir).flatten();
        let sizes = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len()));
        Ok(sizes.sum())
    }
}

fn compact_graph(mut draft: Draft<'_>, task: &str, monitor: &Monitor) -> Result<()> {
    let before = draft.before.clone();
    let has_idle_nodes = before.nodes_with_edges() < u64::from(before.node_bound());
    let groups = groups(before.runs(), draft.sizes());
    if !has_idle_nodes && groups.len() == before.runs().len() {
        return Ok(());
    }
    let mut numbers = has_idle_nodes.then(|| Renumbering::new(&before));
    draft.runs()?.clear();
    for group in groups {
        monitor.progress(task, group[0].segment.first_row, Some(before.len()));
        if let ([only], None) = (group, &numbers) {
            draft.keep(only.clone())?;
            continue;
        }
        let mut rows = Rows::default();
        for run in group {
            monitor.check()?;
            rows.extend(draft.rows_of(&run.segment)?);
        }
        if let Some(numbers) = &mut numbers {
            numbers.apply(&mut rows);
        }
        draft.add(rows)?;
    }
    monitor.check()?;
    if has_idle_nodes {
        (draft.graph.id, draft.graph.deletions) = (random_stamp(), Deletions::default());
    }
    draft.commit()
}

/// Cuts `runs` into the fewest stretches that each fit a segment.
fn groups(mut runs: &[Arc<Run>], sizes: SegmentConfig) -> Vec<&[Arc<Run>]> {
    let mut groups = Vec::new();
    while !runs.is_empty() {
        let (mut edges, mut bytes) = (0, 0);
        let fitting = runs.iter().take_while(|run| {
            (edges, bytes) = (edges + run.segment.edges, bytes + run.segment.bytes);
            sizes.allow(edges, bytes)
        });
        let (group, rest) = runs.split_at(fitting.count().max(1));
        groups.push(group);
        runs = rest;
    }
    groups
}

/// Numbers the nodes in order of arrival, as an import of the same rows would.
struct Renumbering<'a> {
    graph: &'a Snapshot,
    /// By old number.
    numbers: Vec<NodeId>,
    next: NodeId,
}

impl<'a> Renumbering<'a> {
    fn new(graph: &'a Snapshot) -> Self {
        Self {
            graph,
            numbers: vec![NodeId::UNSEEN; graph.node_bound() as usize],
            next: NodeId(0),
        }
    }

    fn apply(&mut self, rows: &mut Rows) {
        rows.names = Names::default();
        let [src, dst] = [&mut rows.src, &mut rows.dst].map(Arc::make_mut);
        for node in src.iter_mut().zip(dst).flat_map(|(src, dst)| [src, dst]) {
            let number = &mut self.numbers[node.index()];
            if *number == NodeId::UNSEEN {
                rows.names
                    .push(self.graph.side(*node), self.graph.name(*node));
                *number = self.next;
                self.next.0 += 1;
            }
            *node = *number;
        }
    }
}
