//! The rows of a chat graph, as Arrow batches.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, Float16Array, Float64Array, RecordBatch, StringViewArray, UInt32Array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use half::f16;
use tidegraph_io::value::vector;
use tidegraph_io::{Batches, Result};
use tidegraph_storage::chat::{
    AMOUNT, CHANNEL, CURRENCY, EMBEDDING, FILTERED, KIND, MESSAGE, PAID, SIMILAR, STREAM, TEXT,
    WEIGHT,
};
use tidegraph_storage::{PropertyType, TIMESTAMP};

use super::ChatGraph;
use super::window::SimilarEdge;
use crate::chat::messages::{Messages, Position, rows_per_batch};

pub(super) fn schema(width: usize, kept: &Fields) -> SchemaRef {
    let text = |name, is_nullable| Field::new(name, DataType::Utf8View, is_nullable);
    let embedding = PropertyType::HalfVector(width as u32).data_type();
    let fixed = [
        text("src", false),
        text("dst", false),
        Field::new("ts", TIMESTAMP, false),
        text(KIND, false),
        text(TEXT, true),
        Field::new(EMBEDDING, embedding, true),
        Field::new(PAID, DataType::Boolean, true),
        Field::new(AMOUNT, DataType::Float64, true),
        text(CURRENCY, true),
        Field::new(WEIGHT, DataType::Float64, true),
        text(STREAM, true),
        text(CHANNEL, true),
    ];
    Arc::new(Schema::new([&fixed.map(Arc::new), &kept[..]].concat()))
}

pub(super) enum MessageOutcome {
    Filtered,
    /// With the edges to it.
    Kept(Vec<SimilarEdge>),
    /// It has its loop already, and lacks these edges.
    Stored(Vec<SimilarEdge>),
}

/// Messages whose outcome is known.
pub(super) struct MessageBlock {
    graph: ChatGraph,
    messages: Vec<(Position, MessageOutcome)>,
    /// The vectors of the kept ones.
    vectors: Vec<f16>,
}

/// A row, of the message with this index in its block.
#[derive(Clone, Copy)]
enum GraphRow {
    Filtered(usize),
    /// With its index among the kept ones.
    Message(usize, usize),
    /// With its index among the message's edges.
    Similar(usize, usize),
}

impl GraphRow {
    fn message(self) -> usize {
        let (Self::Filtered(at) | Self::Message(at, _) | Self::Similar(at, _)) = self;
        at
    }

    fn kind(self) -> &'static str {
        match self {
            Self::Filtered(_) => FILTERED,
            Self::Message(..) => MESSAGE,
            Self::Similar(..) => SIMILAR,
        }
    }
}

impl MessageBlock {
    pub fn new(
        graph: ChatGraph,
        messages: Vec<(Position, MessageOutcome)>,
        vectors: Vec<f16>,
    ) -> Self {
        Self {
            graph,
            messages,
            vectors,
        }
    }

    pub fn batches(self) -> Batches {
        let (mut rows, mut kept) = (Vec::new(), 0);
        for (at, (_, outcome)) in self.messages.iter().enumerate() {
            match outcome {
                MessageOutcome::Filtered => rows.push(GraphRow::Filtered(at)),
                MessageOutcome::Kept(edges) => {
                    rows.push(GraphRow::Message(at, kept));
                    rows.extend((0..edges.len()).map(|edge| GraphRow::Similar(at, edge)));
                    kept += 1;
                }
                MessageOutcome::Stored(edges) => {
                    rows.extend((0..edges.len()).map(|edge| GraphRow::Similar(at, edge)));
                }
            }
        }
        let step = rows_per_batch(self.graph.width);
        let starts = (0..rows.len()).step_by(step);
        Box::new(starts.map(move |start| self.batch(&rows[start..rows.len().min(start + step)])))
    }

    fn edge(&self, row: GraphRow) -> Option<&SimilarEdge> {
        match (row, &self.messages[row.message()].1) {
            (
                GraphRow::Similar(_, edge),
                MessageOutcome::Kept(edges) | MessageOutcome::Stored(edges),
            ) => Some(&edges[edge]),
            _ => None,
        }
    }

    fn batch(&self, rows: &[GraphRow]) -> Result<RecordBatch> {
        let (first, last) = (rows[0].message(), rows[rows.len() - 1].message());
        let positions = Vec::from_iter(self.messages[first..=last].iter().map(|it| it.0));
        let messages = Messages::gather(&self.graph.chunks, &positions, false)?;
        let indices = rows.iter().map(|row| (row.message() - first) as u32);
        let all = UInt32Array::from_iter_values(indices);
        let is_loop = rows.iter().map(|row| !matches!(row, GraphRow::Similar(..)));
        let loops = UInt32Array::new(all.values().clone(), Some(is_loop.collect()));
        let at = |indices: &UInt32Array, values: &dyn Array| take(values, indices, None);
        let senders = rows.iter().map(|row| match self.edge(*row) {
            Some(edge) => &edge.sender,
            None => messages.author.value(row.message() - first),
        });
        let weights = rows.iter().map(|row| Some(self.edge(*row)?.cosine));
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(StringViewArray::from_iter_values(senders)),
            at(&all, &messages.author)?,
            at(&all, &messages.ts)?,
            Arc::new(StringViewArray::from_iter_values(
                rows.iter().map(|row| row.kind()),
            )),
            at(&loops, &messages.text)?,
            self.embeddings(rows),
            at(&loops, &messages.paid)?,
            at(&loops, &messages.amount)?,
            at(&loops, &messages.currency)?,
            Arc::new(Float64Array::from_iter(weights)),
            at(&all, &messages.stream)?,
            at(&all, &messages.channel)?,
        ];
        for values in &messages.kept {
            columns.push(at(&loops, values)?);
        }
        Ok(RecordBatch::try_new(self.graph.schema(), columns)?)
    }

    fn embeddings(&self, rows: &[GraphRow]) -> ArrayRef {
        let width = self.graph.width;
        let mut numbers = Vec::with_capacity(rows.len() * width);
        let present = rows.iter().map(|row| {
            match row {
                GraphRow::Message(_, kept) => {
                    numbers.extend_from_slice(&self.vectors[kept * width..][..width])
                }
                _ => numbers.resize(numbers.len() + width, f16::ZERO),
            }
            matches!(row, GraphRow::Message(..))
        });
        let present = NullBuffer::from_iter(present);
        vector::of_items(Arc::new(Float16Array::from(numbers)), width, Some(present))
    }
}
