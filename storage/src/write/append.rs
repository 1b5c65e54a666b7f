//! Adds edges to a graph.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StringViewArray};
use tidegraph_core::{Monitor, Timestamp};

use super::delete::DeleteMask;
use super::interner::Interner;
use crate::block::RowBuffer;
use crate::write::GraphWriter;
use crate::{Error, GraphSchema, IdType, Result, Version};

/// Edges to append, in order of insertion. Integer ids are given as their decimal text.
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
        let is_invalid = |ts: &&Timestamp| !Timestamp::STORABLE.contains(**ts);
        if let Some(ts) = self.ts.iter().find(is_invalid) {
            let message = format!("the time {ts} is outside the years 1 to 2200");
            return Err(Error::Invalid(message));
        }
        Ok(())
    }
}

/// An append in progress. Its edges appear together at [`commit`](Self::commit), or never.
///
/// Other writers wait while it exists.
pub struct Append<'a> {
    writer: GraphWriter<'a>,
    interner: Interner,
    pending: RowBuffer,
    added: u64,
    /// Set during a push, so that half a batch can never be committed.
    broken: bool,
}

impl<'a> Append<'a> {
    pub(crate) fn new(writer: GraphWriter<'a>) -> Self {
        Self {
            interner: Interner::new(writer.before.clone()),
            writer,
            pending: RowBuffer::default(),
            added: 0,
            broken: false,
        }
    }

    /// The schema that pushed edges must fit.
    pub fn schema(&self) -> &GraphSchema {
        &self.writer.graph.schema
    }

    /// Lets a non-integer id change the graph's id type to TEXT, as it would have at creation.
    pub fn allow_text_ids(&mut self) {
        if self.schema().ids == Some(IdType::BigInt) && self.writer.before.node_bound() > 0 {
            self.writer.graph.schema.ids = None;
            self.interner.needs_integers = false;
        }
    }

    /// Adds edges. After an error, the append can only be dropped.
    pub fn push(&mut self, batch: &EdgeBatch) -> Result<()> {
        self.check_unbroken()?;
        self.broken = true;
        batch.validate()?;
        let config = self.writer.config();
        let mut start = 0;
        while start < batch.ts.len() {
            let room = config.max_edges as usize - self.pending.len();
            let end = batch.ts.len().min(start + room);
            self.push_rows(batch, start..end)?;
            if end - start == room || self.pending.bytes() as u64 >= config.max_bytes {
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
        let ids = &mut self.writer.graph.schema.ids;
        ids.get_or_insert(self.interner.id_type());
        self.writer.commit()?;
        Ok(self.added)
    }

    /// As [`commit`](Self::commit), and in the same commit removes the edges that had these [row
    /// ids](crate::Snapshot::row_id) in the version `read`.
    pub fn commit_replacing(
        mut self,
        read: Version,
        row_ids: &[u64],
        monitor: &Monitor,
    ) -> Result<u64> {
        self.check_unbroken()?;
        let now = self.writer.before.version();
        if !row_ids.is_empty() && (now.lineage, now.deletions) != (read.lineage, read.deletions) {
            let message =
                "another statement removed or moved rows of the graph; run this one again";
            return Err(Error::Invalid(message.into()));
        }
        let segments = self.writer.segments()?;
        let mut marks = DeleteMask::new(segments);
        marks.add(segments, row_ids)?;
        if let Some((_, last)) = marks.apply(&mut self.writer, self.pending.len() > 0, monitor)? {
            let added = std::mem::replace(&mut self.pending, last);
            let config = self.writer.config();
            // A large segment is kept apart from the new rows, so that later commits skip it.
            if self.pending.bytes() as u64 >= config.bulk_bytes
                || !config.fit(&self.pending, &added)
            {
                self.seal()?;
            }
            self.pending.extend(added);
        }
        self.commit()
    }

    fn check_unbroken(&self) -> Result<()> {
        match self.broken {
            true => Err(Error::Invalid("an earlier error ended this append".into())),
            false => Ok(()),
        }
    }

    fn push_rows(&mut self, batch: &EdgeBatch, rows: Range<usize>) -> Result<()> {
        let (pending, schema) = (&mut self.pending, &self.writer.graph.schema);
        pending.reserve(rows.len(), self.writer.config().max_edges as usize);
        let nodes = [&mut pending.src, &mut pending.dst].map(Arc::make_mut);
        let ids = [&batch.src, &batch.dst];
        self.interner
            .intern_edges(ids, rows.clone(), nodes, &mut pending.names)?;
        let times = batch.ts[rows.clone()].iter();
        Arc::make_mut(&mut pending.ts).extend(times.map(|ts| schema.stored_time(*ts)));
        if schema.properties.is_empty() && batch.properties.is_empty() {
            return Ok(());
        }
        let all = RecordBatch::try_new(schema.property_schema(), batch.properties.clone())?;
        pending.properties.push(all.slice(rows.start, rows.len()))
    }

    /// Turns the pending rows, and the small segments before them, into one segment.
    fn seal(&mut self) -> Result<()> {
        if self.pending.len() == 0 {
            return Ok(());
        }
        let (rows, config) = (std::mem::take(&mut self.pending), self.writer.config());
        // The segments to merge are chosen before any is read, so that each row is copied once.
        let (mut edges, mut bytes) = (rows.len() as u64, rows.bytes() as u64);
        let mut absorbed = Vec::new();
        while let Some(earlier) = self.writer.segments()?.last().map(|segment| segment.meta)
            && config.should_merge(&earlier, edges, bytes)
            && self.writer.can_read(&earlier)
        {
            (edges, bytes) = (edges + earlier.edges, bytes + earlier.bytes);
            absorbed.push(earlier);
            self.writer.segments()?.pop();
        }
        let mut merged = RowBuffer::default();
        for earlier in absorbed.iter().rev() {
            merged.extend(self.writer.rows_of(earlier)?);
        }
        merged.extend(rows);
        self.writer.add(merged)
    }
}
