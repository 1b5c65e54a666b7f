//! The next state of a graph, put together segment by segment.

use std::sync::Arc;

use crate::catalog::{Entry, Graph};
use crate::rows::Rows;
use crate::run::{Run, RunFile};
use crate::segment::Segment;
use crate::transaction::{Transaction, random_stamp};
use crate::{GraphSchema, Result, Sizes, Snapshot, Store};

/// A graph inside a transaction. Other writers wait while it exists.
pub(crate) struct Draft<'a> {
    transaction: Transaction<'a>,
    name: String,
    /// Its segments and snapshot are filled in at the commit.
    pub graph: Graph,
    /// The graph as the transaction found it.
    pub before: Snapshot,
    /// The runs so far, at first those of `before`.
    pub runs: Vec<Arc<Run>>,
}

impl<'a> Draft<'a> {
    pub fn create(transaction: Transaction<'a>, name: &str, schema: GraphSchema) -> Self {
        let graph = Graph::new(random_stamp(), schema);
        Self {
            before: Snapshot::new(&graph, &transaction.disk, Vec::new()),
            transaction,
            name: name.to_owned(),
            graph,
            runs: Vec::new(),
        }
    }

    pub fn edit(store: &'a Store, name: &str) -> Result<Self> {
        let transaction = Transaction::begin(store)?;
        let (stored, before) = (transaction.catalog.graph(name)?, store.snapshot(name)?);
        Ok(Self {
            transaction,
            name: name.to_owned(),
            graph: Graph {
                deletions: stored.deletions.clone(),
                ..Graph::new(stored.id, stored.schema.clone())
            },
            runs: before.runs().to_vec(),
            before,
        })
    }

    pub fn sizes(&self) -> Sizes {
        self.transaction.store.sizes
    }

    /// The rows of a segment that was committed, or is large.
    pub fn rows_of(&self, segment: &Segment) -> Result<Rows> {
        segment.read_rows(&*self.transaction.disk.rocks()?)
    }

    /// Adds a run of `before` with its blocks and its index file as they are.
    pub fn keep(&mut self, run: Arc<Run>) -> Result<()> {
        let segment = Segment {
            first_row: self.next_row(),
            ..run.segment
        };
        self.runs.push(match segment == run.segment {
            true => run,
            false => Arc::new(segment.open(&self.transaction.disk)?),
        });
        Ok(())
    }

    /// Adds a segment of `rows`, unless they have no edge.
    pub fn add(&mut self, mut rows: Rows) -> Result<()> {
        if rows.len() == 0 {
            return Ok(());
        }
        let properties = rows.properties()?;
        let mut segment = Segment {
            blocks: self.transaction.new_blob(rows.bytes() as u64)?,
            first_row: self.next_row(),
            edges: rows.len() as u64,
            first_node: self.runs.last().map_or(0, |run| run.names.end()),
            new_nodes: rows.names.len() as u32,
            bytes: rows.bytes() as u64,
        };
        let (disk, planned) = (self.transaction.disk.clone(), segment);
        let blocks = rows.encode(properties.as_ref());
        let compress = self.graph.is_worth_compressing();
        let write = || {
            self.transaction
                .write(&mut segment.blocks, blocks, compress)
        };
        let build = || planned.build(&rows, properties.as_ref());
        let run = if planned.blocks.bulk {
            let path = disk.run_path(planned.blocks);
            let index = || RunFile::write(&path, planned.blocks.stamp, &build()?);
            // The blocks mostly wait for the disk, so they get no thread of the pool.
            std::thread::scope(|scope| {
                let index = scope.spawn(index);
                write().and(
                    index
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                )
            })?;
            segment.open(&disk)?
        } else {
            write()?;
            Run::in_memory(segment, build()?)
        };
        self.runs.push(Arc::new(run));
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        self.graph.segments = self.runs.iter().map(|run| run.segment).collect();
        let snapshot = Snapshot::new(&self.graph, &self.transaction.disk, self.runs);
        self.graph.snapshot = snapshot.into();
        let entry = Entry::Graph(Arc::new(self.graph));
        self.transaction.commit(&self.name, Some(entry))
    }

    fn next_row(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.segment.rows().end)
    }
}
