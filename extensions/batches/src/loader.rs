//! Whole batches, one at a time or made ahead on other threads.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};

use serde::Deserialize;
use tidegraph_core::Span;
use tidegraph_sampling::NO_ANCHOR;
use tidegraph_storage::{Direction, Edge, NodeId, Snapshot};

use crate::{Edges, Features, History, LinkSource, Links, NONE, Result};

/// The most bytes in the histories of one batch.
const MAX_BYTES: usize = 4 << 30;
/// The bytes of one place in a [`History`], features aside.
const SLOT_BYTES: usize = 26;
/// The most batches that are made ahead of their reader.
const MAX_AHEAD: usize = 8;

/// What a batch holds beside its links.
#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct LoaderOptions {
    /// The length of each history.
    pub neighbors: usize,
    /// Which of a node's edges make its history.
    pub direction: Direction,
    /// How long before a link's time its histories stop.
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

/// Some edges, the links to score for them, and the past of each link.
#[derive(Debug, Clone, PartialEq)]
pub struct Batch {
    /// The batch's edges. They are also its first links.
    pub edges: Edges,
    /// The senders' node numbers.
    pub src: Vec<i64>,
    /// The receivers' node numbers.
    pub dst: Vec<i64>,
    /// The times, in microseconds since 1970.
    pub ts: Vec<i64>,
    /// 1 for an edge of the graph, and otherwise 0.
    pub label: Vec<f32>,
    /// Places in [`LinkSource::kinds`].
    pub kind: Vec<i64>,
    /// The place in `edges` of the edge that each link was made from, or [`NONE`].
    pub anchor: Vec<i64>,
    /// That edge's row in the graph's input, or [`NONE`].
    pub row: Vec<i64>,
    /// The senders' edges strictly before each link's time.
    pub src_history: History,
    /// The receivers' edges strictly before each link's time.
    pub dst_history: History,
}

/// Makes the batches of a [`LinkSource`].
pub struct Loader {
    graph: Snapshot,
    link_source: Arc<dyn LinkSource>,
    labels: Vec<f32>,
    options: LoaderOptions,
    features: Features,
}

impl Loader {
    /// Checks the options. `link_source` must have been made from `graph`.
    pub fn new(
        graph: &Snapshot,
        link_source: Arc<dyn LinkSource>,
        options: LoaderOptions,
    ) -> Result<Self> {
        let labels = link_source
            .kinds()
            .into_iter()
            .map(|(_, label)| f32::from(label));
        let loader = Self {
            graph: graph.clone(),
            labels: labels.collect(),
            link_source,
            features: Features::new(graph, &options.features)?,
            options,
        };
        let sizes = loader.link_source.batches().iter().map(|batch| batch.len);
        loader.check_size(sizes.max().unwrap_or(0) as usize)?;
        Ok(loader)
    }

    /// The graph, as it was when the loader was made.
    pub fn graph(&self) -> &Snapshot {
        &self.graph
    }

    /// What it was asked for.
    pub fn options(&self) -> &LoaderOptions {
        &self.options
    }

    /// The links that it loads.
    pub fn link_source(&self) -> &dyn LinkSource {
        &*self.link_source
    }

    /// The length of each history, and how many numbers each edge's features have.
    pub fn shape(&self) -> (usize, usize) {
        (self.options.neighbors, self.features.width())
    }

    /// One batch, made on the calling thread alone. Its number must be one of the syllabus's.
    pub fn batch(&self, number: usize) -> Result<Batch> {
        let (span, links) = (
            self.link_source.batches()[number],
            self.link_source.links(number),
        );
        self.check_size(links.ts.len())?;
        let edges = Edges::new(&self.graph, &self.edges_of(span, &links), &self.features)?;
        let index = |anchor: &u64| match *anchor {
            NO_ANCHOR => NONE,
            anchor => (anchor - span.offset) as i64,
        };
        let anchor = Vec::from_iter(links.anchor.iter().map(index));
        let row = |anchor: &i64| usize::try_from(*anchor).map_or(NONE, |at| edges.row[at]);
        let numbers = |nodes: &[NodeId]| nodes.iter().map(|node| node.0.into()).collect();
        let history =
            |nodes| History::new(&self.graph, nodes, &links.ts, &self.options, &self.features);
        Ok(Batch {
            src: numbers(&links.src),
            dst: numbers(&links.dst),
            ts: links.ts.iter().map(|ts| ts.0).collect(),
            label: Vec::from_iter(
                links
                    .kind
                    .iter()
                    .map(|kind| self.labels[usize::from(*kind)]),
            ),
            kind: links.kind.iter().map(|kind| i64::from(*kind)).collect(),
            row: anchor.iter().map(row).collect(),
            src_history: history(&links.src)?,
            dst_history: history(&links.dst)?,
            anchor,
            edges,
        })
    }

    /// Every batch in order. The next few are made on rayon's threads while the reader works.
    pub fn prefetch(self: Arc<Self>) -> Prefetch {
        Prefetch {
            unstarted: 0..self.link_source.batches().len(),
            started: VecDeque::new(),
            loader: self,
        }
    }

    /// The edges that are the first of `links`. A syllabus may leave out those of some nodes.
    fn edges_of(&self, span: tidegraph_storage::BatchRange, links: &Links) -> Vec<Edge> {
        let mut wanted = (0..span.len as usize).peekable();
        let is_next = |edge: &Edge| {
            let is_edge = |at: &usize| {
                (links.src[*at], links.dst[*at], links.ts[*at]) == (edge.src, edge.dst, edge.ts)
            };
            wanted.next_if(is_edge).is_some()
        };
        self.graph.edges(span.range).filter(is_next).collect()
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
        Err(tidegraph_core::OptionError::invalid("neighbors", reason).into())
    }
}

/// The batches of [`Loader::prefetch`].
pub struct Prefetch {
    loader: Arc<Loader>,
    unstarted: Range<usize>,
    started: VecDeque<mpsc::Receiver<std::thread::Result<Result<Batch>>>>,
}

impl Iterator for Prefetch {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        // A thread of the pool that waited for the pool could wait for ever.
        if rayon::current_thread_index().is_some() && self.started.is_empty() {
            return Some(self.loader.batch(self.unstarted.next()?));
        }
        let ahead = (2 * rayon::current_num_threads()).min(MAX_AHEAD);
        for number in self
            .unstarted
            .by_ref()
            .take(ahead.saturating_sub(self.started.len()))
        {
            let (loader, (sender, receiver)) = (self.loader.clone(), mpsc::channel());
            rayon::spawn(move || {
                // The reader may have stopped.
                let _ = sender.send(catch_unwind(AssertUnwindSafe(|| loader.batch(number))));
            });
            self.started.push_back(receiver);
        }
        let made = self.started.pop_front()?.recv().ok()?;
        Some(made.unwrap_or_else(|cause| resume_unwind(cause)))
    }
}
