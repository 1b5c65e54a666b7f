//! Reads from the graph and the tables all that the summaries of some samples need.

use std::ops::Range;

use arrow::array::{RecordBatch, UInt32Array};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, Edge, NodeId, Snapshot};

use super::{ListSpec, MAX_WINDOWS, Summary};
use crate::error::Result;
use crate::inputs::{ColumnKind, required_column};
use crate::label::edge_list::EdgeList;
use crate::label::task::LabelTask;
use crate::link::Link;

pub struct Gathered<'a> {
    pub summary: &'a Summary,
    pub task: &'a LabelTask,
    pub samples: Vec<Link>,
    /// One for each sample and list.
    pub histories: Vec<History>,
    /// A partner, and the place of its latest edges in `edges`.
    pub partners: Vec<(NodeId, Range<usize>)>,
    pub edges: Vec<Edge>,
    /// For each column, its value at each of `edges`. A vector has none.
    pub values: Vec<Vec<f32>>,
    /// For each column, its value at each sample's own row. A node has only its latest vectors.
    pub own: Vec<Vec<f32>>,
    /// For each attribute, its value for each sample and then for each of `partners`.
    pub attributes: Vec<Vec<f32>>,
    /// For each edge, the count and the last time of its pair's edges, and of those in reverse.
    pub pairs: Vec<[(u64, Option<Timestamp>); 2]>,
}

/// One list of one node.
#[derive(Clone, Default)]
pub struct History {
    pub node: NodeId,
    /// The place of its latest edges in [`Gathered::edges`], newest first.
    pub edges: Range<usize>,
    /// How many edges it has in each window, and in all.
    pub counts: [u32; MAX_WINDOWS],
    pub total: u64,
    pub first: Option<Timestamp>,
    /// The place of its latest partners in [`Gathered::partners`].
    pub partners: Range<usize>,
}

impl<'a> Gathered<'a> {
    /// One sample about which nothing is known.
    pub fn blank(summary: &'a Summary, task: &'a LabelTask) -> Self {
        let (columns, attributes) = (summary.columns.len(), summary.attributes.len());
        Self {
            summary,
            task,
            samples: vec![Link::new(NodeId::UNSEEN, NodeId::UNSEEN, Timestamp(0))],
            histories: vec![History::default(); summary.lists.len()],
            partners: Vec::new(),
            edges: Vec::new(),
            values: vec![Vec::new(); columns],
            own: vec![Vec::new(); columns],
            attributes: vec![Vec::new(); attributes],
            pairs: vec![Default::default()],
        }
    }

    /// `rows` holds the columns of `samples`, if those are edges that are not stored.
    pub fn read(
        summary: &'a Summary,
        (task, graph): (&'a LabelTask, &Snapshot),
        samples: &[Link],
        rows: Option<&RecordBatch>,
    ) -> Result<Self> {
        let stored = Vec::from_iter(
            samples
                .iter()
                .filter_map(|it| Some(graph.edge(it.row?.edge))),
        );
        let mut all = Self {
            samples: samples.to_vec(),
            histories: Vec::new(),
            pairs: Vec::new(),
            edges: Vec::with_capacity(samples.len() * summary.depth.min(64)),
            ..Self::blank(summary, task)
        };
        (all.samples.iter_mut().zip(&stored)).for_each(|(sample, edge)| sample.dst = edge.dst);
        let mut newest = Vec::new();
        for Link { src, dst, ts, .. } in all.samples.clone() {
            for spec in &summary.lists {
                all.add_history(
                    graph,
                    spec,
                    ([src, dst][spec.end as usize], ts),
                    &mut newest,
                );
            }
            if task.is_of_edges() {
                all.pairs.push([(src, dst), (dst, src)].map(|(from, to)| {
                    let pair = graph.timeline(AdjacencyKey::Pair(from, to));
                    (pair.count(TimeRange::before(ts)), pair.last_before(ts))
                }));
            }
        }
        for (index, column) in summary.columns.iter().enumerate() {
            let is_vector = matches!(column.kind, ColumnKind::Vector(_));
            if !is_vector {
                all.values[index] = summary.values((task, graph), index, &all.edges)?;
            }
            all.own[index] = match rows {
                Some(rows) => column.encode(required_column(rows, &column.name)?)?,
                None if task.is_of_edges() => summary.values((task, graph), index, &stored)?,
                None if is_vector => all.latest_vectors(graph, index)?,
                None => Vec::new(),
            };
        }
        all.read_attributes(graph)?;
        Ok(all)
    }

    fn add_history(
        &mut self,
        graph: &Snapshot,
        spec: &ListSpec,
        (node, ts): (NodeId, Timestamp),
        newest: &mut Vec<Edge>,
    ) {
        let (summary, before) = (self.summary, TimeRange::before(ts));
        let depth = spec.depth.unwrap_or(usize::MAX).min(summary.depth);
        spec.list.recent(graph, (node, ts), depth, newest);
        let mut history = History {
            node,
            edges: self.edges.len()..self.edges.len() + newest.len(),
            total: newest.len() as u64,
            first: newest.last().map(|edge| edge.ts),
            partners: self.partners.len()..self.partners.len(),
            ..History::default()
        };
        let mut within = 0;
        for (count, window) in history.counts.iter_mut().zip(&summary.windows) {
            let since = ts - *window;
            within += newest[within..]
                .iter()
                .take_while(|edge| edge.ts >= since)
                .count();
            *count = match within {
                count if count < depth => count as u32,
                _ => spec.list.count(graph, node, TimeRange::new(since, ts)) as u32,
            };
        }
        if newest.len() == depth {
            history.total = spec.list.count(graph, node, before);
            let timelines = spec.list.timelines(graph, node);
            history.first = timelines.filter_map(|it| it.first(before)).min();
        }
        self.edges.extend_from_slice(newest);
        for index in history.edges.clone() {
            if history.partners.len() == spec.partners {
                break;
            }
            let partner = self.edges[index].other_end(node);
            let mut known = self.partners[history.partners.clone()].iter();
            if partner != node && known.all(|it| it.0 != partner) {
                EdgeList::Both.recent(graph, (partner, ts), summary.partner_depth, newest);
                let start = self.edges.len();
                self.edges.extend_from_slice(newest);
                self.partners.push((partner, start..self.edges.len()));
                history.partners.end += 1;
            }
        }
        self.histories.push(history);
    }

    /// The value of a column of vectors at the latest of each node's own edges.
    fn latest_vectors(&self, graph: &Snapshot, column: usize) -> Result<Vec<f32>> {
        let own = || self.histories.iter().step_by(self.summary.lists.len());
        let latest = own().filter_map(|it| self.edges[it.edges.clone()].first().copied());
        let found = (self.summary).values((self.task, graph), column, &Vec::from_iter(latest))?;
        let missing = vec![f32::NAN; self.summary.columns[column].width()];
        let mut found = found.chunks(missing.len());
        let rows = own().map(|it| (!it.edges.is_empty()).then(|| found.next()).flatten());
        Ok(Vec::from_iter(rows.map(|row| row.unwrap_or(&missing))).concat())
    }

    fn read_attributes(&mut self, graph: &Snapshot) -> Result<()> {
        let (tables, mut rows) = (&self.task.tables, [None, None]);
        for (index, attribute @ (side, _)) in self.summary.attributes.iter().enumerate() {
            let rows = rows[*side as usize].get_or_insert_with(|| {
                let row = |node, ts| tables.row(graph, *side, node, ts);
                let own =
                    (self.samples.iter()).map(|it| row([it.src, it.dst][*side as usize], it.ts));
                let lists = self.histories.chunks(self.summary.lists.len());
                let of_partners = lists.zip(&self.samples).flat_map(|(histories, sample)| {
                    let partners = histories.iter().flat_map(|it| it.partners.clone());
                    partners.map(|partner| row(self.partners[partner].0, sample.ts))
                });
                UInt32Array::from_iter(own.chain(of_partners))
            });
            self.attributes[index] = tables.encode(attribute, rows)?;
        }
        Ok(())
    }
}
