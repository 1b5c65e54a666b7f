//! Rewrites a graph or a table without its deleted rows, old values, dropped columns and unused names.

use std::sync::Arc;

use super::RelationWriter;
use super::transaction::random_stamp;
use crate::block::{Names, RowBuffer};
use crate::segment::SegmentReader;
use crate::version::ChangeLog;
use crate::{NodeId, Result, SegmentConfig, Snapshot};

pub(crate) fn compact(mut writer: RelationWriter<'_>, task: &str) -> Result<()> {
    let (before, monitor) = (writer.before.clone(), writer.monitor.clone());
    let graph = before.clone().into_graph();
    let graph = graph.filter(|graph| graph.nodes_with_edges() < u64::from(graph.node_bound()));
    let mut new_ids = graph.as_ref().map(Renumbering::new);
    let groups = groups(&before.relation().segments, writer.config());
    let is_kept = |group: &[SegmentReader]| {
        graph.is_none() && matches!(group, [only] if !only.meta.has_changes())
    };
    if groups.iter().copied().all(is_kept) {
        return Ok(());
    }
    writer.segments()?.clear();
    let total = groups.len() as u64;
    for (done, group) in (0..).zip(groups) {
        monitor.progress(task, done, Some(total));
        if is_kept(group) {
            writer.segments()?.push(group[0].clone());
            continue;
        }
        let mut rows = RowBuffer::default();
        for segment in group {
            rows.extend(writer.read_rows(segment)?);
        }
        if let Some(new_ids) = &mut new_ids {
            new_ids.apply(&mut rows);
        }
        writer.add(rows)?;
    }
    monitor.check()?;
    if new_ids.is_some() {
        (writer.meta.id, writer.meta.changes) = (random_stamp(), ChangeLog::default());
    }
    writer.commit()
}

/// Splits `segments` into the fewest groups that each fit in one segment.
fn groups(mut segments: &[SegmentReader], config: SegmentConfig) -> Vec<&[SegmentReader]> {
    let mut groups = Vec::new();
    while !segments.is_empty() {
        let (mut rows, mut bytes) = (0, 0);
        let fitting = segments.iter().take_while(|segment| {
            (rows, bytes) = (rows + segment.len(), bytes + segment.bytes());
            config.allow(rows, bytes)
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
