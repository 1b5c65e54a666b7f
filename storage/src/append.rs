//! The one way in which edges enter a graph.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StringViewArray};

use crate::catalog::{Entry, Graph};
use crate::interner::Interner;
use crate::rows::Rows;
use crate::run::{Run, RunFile};
use crate::segment::Segment;
use crate::store::Transaction;
use crate::{Error, GraphSchema, Result, Snapshot, Timestamp};

/// Edges to append, in order of arrival. Integer ids are given as their decimal text.
#[derive(Debug, Clone)]
pub struct EdgeBatch {
    /// The senders' ids. None is NULL.
    pub src: StringViewArray,
    /// The receivers' ids. None is NULL.
    pub dst: StringViewArray,
    /// The times, inside [`Timestamp::STORABLE`]. The append applies the graph's resolution.
    pub ts: Vec<Timestamp>,
    /// One array for each property of the graph, in its order and of its exact type.
    pub properties: Vec<ArrayRef>,
}

impl EdgeBatch {
    /// Edges without properties.
    pub fn from_edges<I: ToString>(edges: impl IntoIterator<Item = (I, I, Timestamp)>) -> Self {
        let texts = |(src, dst, ts): (I, I, _)| (src.to_string(), dst.to_string(), ts);
        let (src, dst, ts): (Vec<_>, Vec<_>, _) = edges.into_iter().map(texts).collect();
        Self {
            src: src.into(),
            dst: dst.into(),
            ts,
            properties: Vec::new(),
        }
    }

    fn validate(&self) -> Result<()> {
        let ids = [&self.src as &dyn Array, &self.dst];
        let properties = self.properties.iter().map(AsRef::as_ref);
        let mut columns = ids.into_iter().chain(properties);
        if columns.any(|column| column.len() != self.ts.len()) {
            return Err(Error::Invalid("the columns differ in length".into()));
        }
        if ids.iter().any(|ids| ids.null_count() > 0) {
            return Err(Error::Invalid("src and dst cannot be NULL".into()));
        }
        match self
            .ts
            .iter()
            .find(|ts| !Timestamp::STORABLE.contains(**ts))
        {
            Some(ts) => Err(Error::Invalid(format!(
                "the time {ts} is outside the years 1 to 2200"
            ))),
            None => Ok(()),
        }
    }
}

/// Edges on their way into a graph. They appear together at [`commit`](Self::commit), or never.
///
/// Other writers wait while it exists.
pub struct Append<'a> {
    transaction: Transaction<'a>,
    name: String,
    graph_id: u64,
    schema: GraphSchema,
    interner: Interner,
    runs: Vec<Arc<Run>>,
    pending: Rows,
    added: u64,
    /// Set while a push is under way, so that half a batch can never be committed.
    broken: bool,
}

impl<'a> Append<'a> {
    pub(crate) fn new(transaction: Transaction<'a>, name: &str, before: Snapshot) -> Self {
        Self {
            transaction,
            name: name.to_owned(),
            graph_id: before.version().graph,
            schema: before.schema().clone(),
            runs: before.runs().to_vec(),
            interner: Interner::new(before),
            pending: Rows::default(),
            added: 0,
            broken: false,
        }
    }

    /// The schema that pushed edges must fit.
    pub fn schema(&self) -> &GraphSchema {
        &self.schema
    }

    /// Adds edges. After an error, the append can only be dropped.
    pub fn push(&mut self, batch: &EdgeBatch) -> Result<()> {
        self.check_unbroken()?;
        self.broken = true;
        batch.validate()?;
        let sizes = self.transaction.store.sizes;
        let mut start = 0;
        while start < batch.ts.len() {
            let room = sizes.most_edges as usize - self.pending.len();
            let end = batch.ts.len().min(start + room);
            self.push_rows(batch, start..end)?;
            if end - start == room || self.pending.bytes() as u64 >= sizes.most_bytes {
                self.seal()?;
            }
            start = end;
        }
        self.added += batch.ts.len() as u64;
        self.broken = false;
        Ok(())
    }

    /// Makes the edges durable and visible, and returns their number.
    pub fn commit(mut self) -> Result<u64> {
        self.check_unbroken()?;
        self.seal()?;
        self.schema.ids.get_or_insert(self.interner.id_type());
        let graph = Graph {
            id: self.graph_id,
            schema: self.schema.clone(),
            segments: self.runs.iter().map(|run| run.segment).collect(),
            snapshot: Snapshot::new(self.graph_id, self.schema, self.runs).into(),
        };
        let entry = Entry::Graph(Arc::new(graph));
        self.transaction.commit(&self.name, Some(entry))?;
        Ok(self.added)
    }

    fn check_unbroken(&self) -> Result<()> {
        match self.broken {
            true => Err(Error::Invalid("an earlier error ended this append".into())),
            false => Ok(()),
        }
    }

    fn push_rows(&mut self, batch: &EdgeBatch, rows: Range<usize>) -> Result<()> {
        let pending = &mut self.pending;
        pending.make_room(rows.len(), self.transaction.store.sizes.most_edges as usize);
        let nodes = [&mut pending.src, &mut pending.dst].map(Arc::make_mut);
        let ids = [&batch.src, &batch.dst];
        self.interner
            .intern_edges(ids, rows.clone(), nodes, &mut pending.names)?;
        let (times, ts) = (
            batch.ts[rows.clone()].iter(),
            Arc::make_mut(&mut pending.ts),
        );
        ts.extend(times.map(|ts| self.schema.stored_time(*ts)));
        if self.schema.properties.is_empty() && batch.properties.is_empty() {
            return Ok(());
        }
        let all = RecordBatch::try_new(self.schema.property_table(), batch.properties.clone())?;
        pending.push_properties(all.slice(rows.start, rows.len()))
    }

    /// Turns the pending rows, and the small segments before them, into one segment.
    fn seal(&mut self) -> Result<()> {
        if self.pending.len() == 0 {
            return Ok(());
        }
        let mut rows = self.merged_rows()?;
        let properties = rows.properties(&self.schema.property_table())?;
        let before = self.runs.last().map(|run| run.segment);
        let mut segment = Segment {
            blocks: self.transaction.new_blob(rows.bytes() as u64),
            first_row: before.map_or(0, |before| before.first_row + before.edges),
            edges: rows.len() as u64,
            first_node: before.map_or(0, |before| before.first_node + before.new_nodes),
            new_nodes: rows.names.len() as u32,
            bytes: rows.bytes() as u64,
        };
        let (disk, planned) = (self.transaction.disk.clone(), segment);
        let blocks = rows.encode(properties.as_ref());
        // Node numbers hardly compress; properties and text do.
        let compress = properties.is_some();
        let write = || {
            self.transaction
                .write(&mut segment.blocks, blocks, compress)
        };
        let build = || planned.build(&rows, properties.as_ref());
        let run = if planned.blocks.bulk {
            let index = || {
                RunFile::write(
                    &disk.run_path(planned.blocks),
                    planned.blocks.stamp,
                    &build()?,
                )
            };
            // The blocks mostly wait for the disk, so they get no thread of the pool.
            std::thread::scope(|scope| {
                let index = scope.spawn(index);
                write().and(
                    index
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                )
            })?;
            segment.open(&disk, &self.schema)?
        } else {
            write()?;
            Run::in_memory(segment, build()?)
        };
        self.runs.push(Arc::new(run));
        Ok(())
    }

    fn merged_rows(&mut self) -> Result<Rows> {
        let mut rows = std::mem::take(&mut self.pending);
        let sizes = self.transaction.store.sizes;
        while let Some(earlier) = self.runs.last().map(|run| run.segment) {
            if !sizes.should_merge(&earlier, rows.len() as u64, rows.bytes() as u64) {
                break;
            }
            let later = std::mem::replace(&mut rows, earlier.read_rows(&self.transaction.disk)?);
            rows.extend(later);
            self.runs.pop();
        }
        Ok(rows)
    }
}
