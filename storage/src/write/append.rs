//! Adds edges to a graph, and rows to a table.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StringViewArray};
use tidegraph_core::Timestamp;

use super::RelationWriter;
use super::delete::DeleteMask;
use super::interner::Interner;
use crate::{Error, GraphSchema, IdType, RelationSchema, Result, TableSchema, Version};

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
        ids.into_iter().try_for_each(check_endpoints)?;
        check_times(&self.ts)
    }
}

pub(super) fn check_endpoints(column: &dyn Array) -> Result<()> {
    match column.null_count() {
        0 => Ok(()),
        _ => Err(Error::Invalid("src, dst and ts cannot be NULL".into())),
    }
}

pub(super) fn check_times(times: &[Timestamp]) -> Result<()> {
    match times.iter().find(|ts| !Timestamp::STORABLE.contains(**ts)) {
        Some(ts) => Err(Error::Invalid(format!(
            "the time {ts} is outside the years 1 to 2200"
        ))),
        None => Ok(()),
    }
}

/// An append in progress. Its edges appear together at [`commit`](Self::commit), or never.
///
/// Other writers wait while it exists.
pub struct Append<'a> {
    writer: RelationWriter<'a>,
    schema: GraphSchema,
    interner: Interner,
    added: u64,
}

impl<'a> Append<'a> {
    pub(crate) fn new(writer: RelationWriter<'a>) -> Self {
        let graph = writer
            .before
            .clone()
            .into_graph()
            .expect("it was opened as a graph");
        Self {
            writer,
            schema: graph.schema().clone(),
            interner: Interner::new(graph),
            added: 0,
        }
    }

    /// The schema that pushed edges must fit.
    pub fn schema(&self) -> &GraphSchema {
        &self.schema
    }

    /// Lets a non-integer id change the graph's id type to TEXT, as it would have at creation.
    pub fn allow_text_ids(&mut self) {
        if self.schema.ids == Some(IdType::BigInt) && self.interner.graph().node_bound() > 0 {
            self.schema.ids = None;
            self.interner.needs_integers = false;
        }
    }

    /// Adds edges. After an error, the append can only be dropped.
    pub fn push(&mut self, batch: &EdgeBatch) -> Result<()> {
        let (schema, max_edges) = (&self.schema, self.writer.config().max_edges as usize);
        self.writer.try_step(|writer| {
            batch.validate()?;
            let has_properties = !(schema.properties.is_empty() && batch.properties.is_empty());
            let as_batch =
                || RecordBatch::try_new(schema.property_schema(), batch.properties.clone());
            let properties = (has_properties && !batch.ts.is_empty())
                .then(as_batch)
                .transpose()?;
            writer.append(batch.ts.len(), |buffer, rows| {
                buffer.reserve(rows.len(), max_edges);
                let nodes = [&mut buffer.src, &mut buffer.dst].map(Arc::make_mut);
                let ids = [&batch.src, &batch.dst];
                (self.interner).intern_edges(ids, rows.clone(), nodes, &mut buffer.names)?;
                let times = batch.ts[rows.clone()].iter();
                Arc::make_mut(&mut buffer.ts).extend(times.map(|ts| schema.stored_time(*ts)));
                buffer.push_properties(&properties, rows)
            })
        })?;
        self.added += batch.ts.len() as u64;
        Ok(())
    }

    /// Adds the edges to the graph, and returns their number.
    pub fn commit(mut self) -> Result<u64> {
        self.schema.ids.get_or_insert(self.interner.id_type());
        self.writer.meta.schema = RelationSchema::Graph(self.schema);
        self.writer.commit()?;
        Ok(self.added)
    }

    /// As [`commit`](Self::commit), and in the same commit removes the edges that had these
    /// [row ids](crate::Snapshot::row_id) in the version `read`.
    pub fn commit_replacing(mut self, read: Version, row_ids: &[u64]) -> Result<u64> {
        let before = self.writer.before.relation();
        let is_current = before.shares_lineage(read) && before.version().changes == read.changes;
        if !row_ids.is_empty() && !is_current {
            let message = "another statement changed rows of the graph; run this one again";
            return Err(Error::Invalid(message.into()));
        }
        let mut mask = DeleteMask::new(self.writer.meta.rows);
        mask.add(row_ids)?;
        self.writer
            .try_step(|writer| writer.delete(mask).map(drop))?;
        self.commit()
    }
}

/// An append to a table. Its rows appear together at [`commit`](Self::commit), or never.
///
/// Other writers wait while it exists.
pub struct TableAppend<'a> {
    writer: RelationWriter<'a>,
    schema: TableSchema,
    added: u64,
}

impl<'a> TableAppend<'a> {
    pub(crate) fn new(writer: RelationWriter<'a>) -> Self {
        let columns = writer.meta.schema.properties().to_vec();
        let (schema, added) = (TableSchema { columns }, 0);
        Self {
            writer,
            schema,
            added,
        }
    }

    /// The schema that pushed rows must fit.
    pub fn schema(&self) -> &TableSchema {
        &self.schema
    }

    /// Adds rows: one array for each column of the table, in its order and of its exact type.
    /// After an error, the append can only be dropped.
    pub fn push(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        self.writer.try_step(|writer| {
            let batch = RecordBatch::try_new(self.schema.arrow_schema(), columns)?;
            let (count, batch) = (batch.num_rows(), Some(batch));
            self.added += count as u64;
            writer.append(count, |buffer, rows| buffer.push_properties(&batch, rows))
        })
    }

    /// Adds the rows to the table, and returns their number.
    pub fn commit(self) -> Result<u64> {
        self.writer.commit()?;
        Ok(self.added)
    }
}
