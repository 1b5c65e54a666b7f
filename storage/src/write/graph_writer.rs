//! Builds the next version of a graph, segment by segment.

use std::sync::Arc;

use tidegraph_core::Monitor;

use super::indexer::Indexer;
use super::{Transaction, random_stamp};
use crate::block::RowBuffer;
use crate::catalog::SegmentMeta;
use crate::catalog::{Entry, Graph};
use crate::index::SegmentIndex;
use crate::state::Shared;
use crate::{Error, GraphSchema, Result, SegmentConfig, Snapshot};

/// A graph inside a transaction. Other writers wait while it exists.
pub(crate) struct GraphWriter<'a> {
    /// The segment after `segments`, whose index is being built. It is declared first, so that its
    /// thread stops before a dropped transaction removes unused files.
    unindexed: Option<(SegmentMeta, Indexer)>,
    transaction: Transaction<'a>,
    monitor: Monitor,
    name: String,
    /// Its segments are filled in at the commit.
    pub graph: Graph,
    /// The graph as the transaction found it.
    pub before: Snapshot,
    segments: Vec<Arc<SegmentIndex>>,
}

impl<'a> GraphWriter<'a> {
    pub fn create(
        shared: &'a Shared,
        name: &str,
        schema: GraphSchema,
        monitor: &Monitor,
    ) -> Result<Self> {
        let transaction = Transaction::begin(shared, monitor)?;
        transaction.state.catalog.check_name_available(name)?;
        let graph = Graph {
            id: random_stamp(),
            schema,
            ..Graph::default()
        };
        let before = Snapshot::new(&graph, &transaction.state.disk, Vec::new());
        Ok(Self::new(transaction, name, graph, before, monitor))
    }

    pub fn edit(shared: &'a Shared, name: &str, monitor: &Monitor) -> Result<Self> {
        let transaction = Transaction::begin(shared, monitor)?;
        let graph = Graph::clone(&*transaction.state.catalog.graph(name)?);
        let before = transaction.state.snapshot(name)?;
        Ok(Self::new(transaction, name, graph, before, monitor))
    }

    fn new(
        transaction: Transaction<'a>,
        name: &str,
        graph: Graph,
        before: Snapshot,
        monitor: &Monitor,
    ) -> Self {
        Self {
            unindexed: None,
            transaction,
            monitor: monitor.clone(),
            name: name.to_owned(),
            graph,
            segments: before.segments().to_vec(),
            before,
        }
    }

    pub fn config(&self) -> SegmentConfig {
        self.transaction.shared.config
    }

    /// The segments so far, at first those of `before`.
    pub fn segments(&mut self) -> Result<&mut Vec<Arc<SegmentIndex>>> {
        if let Some((meta, indexer)) = self.unindexed.take() {
            indexer.finish(&self.monitor)?;
            let segment = meta.open(&self.transaction.state.disk)?;
            self.segments.push(Arc::new(segment));
        }
        Ok(&mut self.segments)
    }

    /// Whether a segment was committed or is large. Other blocks are not written until the commit.
    pub fn can_read(&self, meta: &SegmentMeta) -> bool {
        let mut committed = self.before.segments().iter();
        meta.blocks.bulk || committed.any(|segment| segment.meta.blocks == meta.blocks)
    }

    /// The rows of a segment that [can be read](Self::can_read).
    pub fn rows_of(&self, meta: &SegmentMeta) -> Result<RowBuffer> {
        meta.read_rows(&*self.transaction.state.disk.rocks()?)
    }

    /// Adds a segment of `before`, with its blocks and its index file unchanged.
    pub fn keep(&mut self, segment: Arc<SegmentIndex>) -> Result<()> {
        let meta = SegmentMeta {
            first_row: self.next_row()?,
            ..segment.meta
        };
        self.segments.push(match meta == segment.meta {
            true => segment,
            false => Arc::new(meta.open(&self.transaction.state.disk)?),
        });
        Ok(())
    }

    /// Adds a segment of `rows`, unless they have no edge. A large one is indexed on another
    /// thread, while the caller prepares the next.
    pub fn add(&mut self, rows: RowBuffer) -> Result<()> {
        if rows.len() == 0 {
            return Ok(());
        }
        let first_node = self
            .segments()?
            .last()
            .map_or(0, |segment| segment.names.end());
        let mut meta = SegmentMeta {
            blocks: self.transaction.new_blob(rows.bytes() as u64)?,
            first_row: self.next_row()?,
            edges: rows.len() as u64,
            first_node,
            new_nodes: rows.names.len() as u32,
            bytes: rows.bytes() as u64,
        };
        let (rows, compress) = (Arc::new(rows), self.graph.is_worth_compressing());
        let indexer = meta.blocks.bulk.then(|| {
            let (rows, path) = (
                rows.clone(),
                self.transaction.state.disk.index_path(meta.blocks),
            );
            Indexer::start(path, meta.blocks.stamp, move || meta.build(&rows))
        });
        let check = || Ok::<_, Error>(self.monitor.check()?);
        let blocks = rows.encode().map(|block| check().and(block));
        (self.transaction).write(&mut meta.blocks, blocks, compress)?;
        match indexer {
            Some(indexer) => self.unindexed = Some((meta, indexer)),
            None => {
                (self.segments).push(Arc::new(SegmentIndex::in_memory(meta, meta.build(&rows)?)?))
            }
        }
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        self.graph.segments = self
            .segments()?
            .iter()
            .map(|segment| segment.meta)
            .collect();
        let snapshot = Snapshot::new(&self.graph, &self.transaction.state.disk, self.segments);
        let entry = Entry::Graph(Arc::new(self.graph));
        self.transaction
            .commit(&self.name, Some(entry), Some(snapshot))
    }

    fn next_row(&mut self) -> Result<u64> {
        Ok(self
            .segments()?
            .last()
            .map_or(0, |segment| segment.meta.rows().end))
    }
}
