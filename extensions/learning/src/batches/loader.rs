//! Assembles batches, one at a time or ahead of their reader on other threads.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, mpsc};

use serde::Deserialize;
use tidegraph_core::Span;
use tidegraph_sampling::NO_ANCHOR;
use tidegraph_storage::{BatchRange, Direction, Edge, NodeId, Snapshot};

use super::arrays::{Batch, Edges, HistoryArrays, NONE};
use super::link_source::{LinkBatch, LinkSource};
use crate::error::{Error, Result, catch_panics};
use crate::inputs::{Features, Histories};
use crate::link::{Link, cutoff};

/// The limit on the bytes in the histories of one batch.
const MAX_BYTES: usize = 4 << 30;
/// The bytes of one slot in [`HistoryArrays`], without its features.
const SLOT_BYTES: usize = 26;
/// The limit on the batches that are assembled ahead of their reader.
const MAX_AHEAD: usize = 8;

/// What a batch holds besides its links.
#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct LoaderOptions {
    /// The length of each history.
    pub neighbors: usize,
    /// Which of a node's edges make its history.
    pub direction: Direction,
    /// How long before a link's time its histories end.
    pub lead: Option<Span>,
    /// The properties to give with each edge.
    pub features: Vec<String>,
}

impl Default for LoaderOptions {
    fn default() -> Self {
        Self {
            neighbors: 20,
            direction: Direction::Both,
            lead: None,
            features: Vec::new(),
        }
    }
}

/// Assembles the batches of a [`LinkSource`].
pub struct Loader {
    pub(crate) graph: Snapshot,
    pub(crate) options: LoaderOptions,
    source: Arc<dyn LinkSource>,
    /// The label of each kind of link.
    labels: Vec<f32>,
    features: Features,
}

impl Loader {
    /// Checks the options. `source` must have been made from `graph`.
    pub fn new(
        graph: &Snapshot,
        source: Arc<dyn LinkSource>,
        options: LoaderOptions,
    ) -> Result<Self> {
        let loader = Self {
            graph: graph.clone(),
            labels: source.kinds().iter().map(|it| f32::from(it.1)).collect(),
            source,
            features: Features::raw(&options.features, graph)?,
            options,
        };
        let sizes = loader.source.batches().iter().map(|batch| batch.len);
        loader.check_size(sizes.max().unwrap_or(0) as usize)?;
        Ok(loader)
    }

    /// The links that it loads.
    pub fn source(&self) -> &dyn LinkSource {
        &*self.source
    }

    /// The length of each history, and how many numbers each edge's features have.
    pub fn shape(&self) -> (usize, usize) {
        (self.options.neighbors, self.features.width())
    }

    /// One batch of the source, assembled on the calling thread alone.
    pub fn batch(&self, index: usize) -> Result<Batch> {
        let (range, graph) = (self.source.batches()[index], &self.graph);
        let LinkBatch {
            links,
            kind,
            anchor,
            ..
        } = self.source.links(index);
        self.check_size(links.len())?;
        let edges =
            (self.source.batch_edges(index)).unwrap_or_else(|| self.edges_of(range, &links));
        let edges = Edges::new(graph, &edges, &self.features)?;
        let anchor = Vec::from_iter(anchor.into_iter().map(|anchor| match anchor {
            NO_ANCHOR => NONE,
            _ => (anchor - range.offset) as i64,
        }));
        let row = |anchor: &i64| usize::try_from(*anchor).map_or(NONE, |at| edges.row[at]);
        Ok(Batch {
            src: links.iter().map(|link| link.src.0.into()).collect(),
            dst: links.iter().map(|link| link.dst.0.into()).collect(),
            ts: links.iter().map(|link| link.ts.0).collect(),
            label: Vec::from_iter(kind.iter().map(|kind| self.labels[usize::from(*kind)])),
            kind: kind.into_iter().map(i64::from).collect(),
            row: anchor.iter().map(row).collect(),
            src_history: self.histories(&links, |link| link.src)?,
            dst_history: self.histories(&links, |link| link.dst)?,
            samples: self.source.sample_arrays(index, self.options.neighbors)?,
            anchor,
            edges,
        })
    }

    /// Every batch in order. The next few are assembled on rayon's threads while the reader works.
    pub fn prefetch(self: Arc<Self>) -> Prefetch {
        Prefetch {
            unstarted: 0..self.source.batches().len(),
            started: VecDeque::new(),
            loader: self,
        }
    }

    fn histories(&self, links: &[Link], endpoint: fn(&Link) -> NodeId) -> Result<HistoryArrays> {
        let (graph, options) = (&self.graph, &self.options);
        let node_at = |link: &Link| (endpoint(link), cutoff(graph, link.ts, options.lead));
        let nodes = Vec::from_iter(links.iter().map(node_at));
        let histories = Histories::new(graph, options.direction, options.neighbors);
        HistoryArrays::new(
            graph,
            &nodes,
            (histories, options.neighbors),
            &self.features,
        )
    }

    /// The edges that `links` start with. A source may leave out the edges of some nodes.
    fn edges_of(&self, batch: BatchRange, links: &[Link]) -> Vec<Edge> {
        if links.first().is_some_and(|link| link.row.is_some()) {
            let row = |sample: &Link| self.graph.edge(sample.sample_row().edge);
            return links.iter().map(row).collect();
        }
        let mut wanted = links[..batch.len as usize].iter().peekable();
        let is_next = |edge: &Edge| {
            let link = Link::new(edge.src, edge.dst, edge.ts);
            wanted.next_if_eq(&&link).is_some()
        };
        self.graph.edges(batch.range).filter(is_next).collect()
    }

    fn check_size(&self, links: usize) -> Result<()> {
        let (neighbors, width) = self.shape();
        let slots = (2 * links).saturating_mul(neighbors);
        if slots.saturating_mul(SLOT_BYTES + width * size_of::<f32>()) <= MAX_BYTES {
            return Ok(());
        }
        let reason = format!(
            "the histories of {links} links would take over {} GiB; lower neighbors or batch_size, \
             or leave out features and look them up by row",
            MAX_BYTES >> 30
        );
        Err(Error::option("neighbors", reason))
    }
}

/// The batches of [`Loader::prefetch`].
pub struct Prefetch {
    loader: Arc<Loader>,
    unstarted: Range<usize>,
    started: VecDeque<mpsc::Receiver<Result<Batch>>>,
}

impl Iterator for Prefetch {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        // A thread of the pool that waited for the pool could deadlock.
        if rayon::current_thread_index().is_some() && self.started.is_empty() {
            return Some(self.loader.batch(self.unstarted.next()?));
        }
        let ahead = (2 * rayon::current_num_threads()).min(MAX_AHEAD);
        let missing = ahead.saturating_sub(self.started.len());
        for index in self.unstarted.by_ref().take(missing) {
            let (loader, (sender, receiver)) = (self.loader.clone(), mpsc::channel());
            // Sending fails only if the reader has stopped.
            rayon::spawn(move || drop(sender.send(catch_panics(|| loader.batch(index)))));
            self.started.push_back(receiver);
        }
        self.started.pop_front()?.recv().ok()
    }
}
