//! The next state of a graph, put together segment by segment.

use std::sync::Arc;

use tidegraph_core::Monitor;

use crate::catalog::{Entry, Graph};
use crate::indexer::Indexer;
use crate::rows::Rows;
use crate::run::Run;
use crate::segment::Segment;
use crate::transaction::{Transaction, random_stamp};
use crate::{GraphSchema, Result, SegmentConfig, Snapshot, Store};

/// A graph inside a transaction. Other writers wait while it exists.
pub(crate) struct Draft<'a> {
    /// The segment after `runs`. It is declared first, so that its file is whole before a dropped
    /// transaction sweeps it away.
    unindexed: Option<(Segment, Indexer)>,
    transaction: Transaction<'a>,
    monitor: Monitor,
    name: String,
    /// Its segments and snapshot are filled in at the commit.
    pub graph: Graph,
    /// The graph as the transaction found it.
    pub before: Snapshot,
    runs: Vec<Arc<Run>>,
}

impl<'a> Draft<'a> {
    pub fn create(
        transaction: Transaction<'a>,
        name: &str,
        schema: GraphSchema,
        monitor: &Monitor,
    ) -> Self {
        let graph = Graph::new(random_stamp(), schema);
        Self {
            before: Snapshot::new(&graph, &transaction.disk, Vec::new()),
            transaction,
            monitor: monitor.clone(),
            name: name.to_owned(),
            graph,
            runs: Vec::new(),
            unindexed: None,
        }
    }

    pub fn edit(store: &'a Store, name: &str, monitor: &Monitor) -> Result<Self> {
        let transaction = Transaction::begin(store, monitor)?;
        let (stored, before) = (transaction.catalog.graph(name)?, store.snapshot(name)?);
        Ok(Self {
            transaction,
            monitor: monitor.clone(),
            name: name.to_owned(),
            graph: Graph {
                deletions: stored.deletions.clone(),
                ..Graph::new(stored.id, stored.schema.clone())
            },
            runs: before.runs().to_vec(),
            unindexed: None,
            before,
        })
    }

    pub fn sizes(&self) -> SegmentConfig {
        self.transaction.store.sizes
    }

    /// The runs so far, at first those of `before`.
    pub fn runs(&mut self) -> Result<&mut Vec<Arc<Run>>> {
        if let Some((segment, indexer)) = self.unindexed.take() {
            indexer.finish(&self.monitor)?;
            let run = segment.open(&self.transaction.disk)?;
            self.runs.push(Arc::new(run));
        }
        Ok(&mut self.runs)
    }

    /// Whether a segment was committed or is large. Other blocks are not written until the commit.
    pub fn can_read(&self, segment: &Segment) -> bool {
        let mut committed = self.before.runs().iter();
        segment.blocks.bulk || committed.any(|run| run.segment.blocks == segment.blocks)
    }

    /// The rows of a segment that [can be read](Self::can_read).
    pub fn rows_of(&self, segment: &Segment) -> Result<Rows> {
        segment.read_rows(&*self.transaction.disk.rocks()?)
    }

    /// Adds a run of `before` with its blocks and its index file as they are.
    pub fn keep(&mut self, run: Arc<Run>) -> Result<()> {
        let segment = Segment {
            first_row: self.next_row()?,
            ..run.segment
        };
        self.runs.push(match segment == run.segment {
            true => run,
            false => Arc::new(segment.open(&self.transaction.disk)?),
        });
        Ok(())
    }

    /// Adds a segment of `rows`, unless they have no edge. A large one is indexed on another thread,
    /// while the caller puts the next together.
    pub fn add(&mut self, rows: Rows) -> Result<()> {
        if rows.len() == 0 {
            return Ok(());
        }
        let first_node = self.runs()?.last().map_or(0, |run| run.names.end());
        let mut segment = Segment {
            blocks: self.transaction.new_blob(rows.bytes() as u64)?,
            first_row: self.next_row()?,
            edges: rows.len() as u64,
            first_node,
            new_nodes: rows.names.len() as u32,
            bytes: rows.bytes() as u64,
        };
        let (rows, compress) = (Arc::new(rows), self.graph.is_worth_compressing());
        let indexer = segment.blocks.bulk.then(|| {
            let (rows, path) = (rows.clone(), self.transaction.disk.run_path(segment.blocks));
            Indexer::start(path, segment.blocks.stamp, move || segment.build(&rows))
        });
        let blocks = rows.encode().map(|block| {
            self.monitor
                .check()
                .map_or_else(|it| Err(it.into()), |()| block)
        });
        (self.transaction).write(&mut segment.blocks, blocks, compress)?;
        match indexer {
            Some(indexer) => self.unindexed = Some((segment, indexer)),
            None => (self.runs).push(Arc::new(Run::in_memory(segment, segment.build(&rows)?)?)),
        }
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        self.graph.segments = self.runs()?.iter().map(|run| run.segment).collect();
        let snapshot = Snapshot::new(&self.graph, &self.transaction.disk, self.runs);
        self.graph.snapshot = snapshot.into();
        let entry = Entry::Graph(Arc::new(self.graph));
        self.transaction.commit(&self.name, Some(entry))
    }

    fn next_row(&mut self) -> Result<u64> {
        Ok(self.runs()?.last().map_or(0, |run| run.segment.rows().end))
    }
}
