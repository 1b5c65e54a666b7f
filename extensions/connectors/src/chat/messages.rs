//! Messages as typed columns, whichever input they came from.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, FixedSizeListArray, Float64Array, StringViewArray,
    TimestampMicrosecondArray,
};
use arrow::compute::interleave;
use arrow::datatypes::{DataType, Field, Float16Type, Schema, SchemaRef};
use half::f16;
use hashbrown::HashMap;
use tidegraph_core::Timestamp;
use tidegraph_storage::chat::{AMOUNT, CHANNEL, CURRENCY, EMBEDDING, PAID, STREAM, TEXT};
use tidegraph_storage::{PropertyType, TIMESTAMP};

use tidegraph_io::Result;

/// The columns before the embedding.
const PLAIN_COLUMNS: usize = 8;

/// The columns of messages, with an embedding of this type.
pub fn message_schema(embedding: Option<PropertyType>) -> SchemaRef {
    let text = |name, is_nullable| Field::new(name, DataType::Utf8View, is_nullable);
    let mut fields = vec![
        Field::new("ts", TIMESTAMP, false),
        text("author", false),
        text(TEXT, false),
        Field::new(PAID, DataType::Boolean, false),
        Field::new(AMOUNT, DataType::Float64, true),
        text(CURRENCY, true),
        text(STREAM, true),
        text(CHANNEL, true),
    ];
    fields.extend(embedding.map(|kind| Field::new(EMBEDDING, kind.data_type(), true)));
    Arc::new(Schema::new(fields))
}

/// The number of rows in a batch that has vectors of this width.
pub fn rows_per_batch(width: usize) -> usize {
    const MAX_ITEMS: usize = 4 << 20;
    (MAX_ITEMS / width.max(1)).min(8192)
}

/// The time, chunk and row of a message. Positions compare by time, and then by input order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub ts: Timestamp,
    pub chunk: u32,
    pub row: u32,
}

impl Position {
    pub fn locate_in(self, chunks: &[Messages]) -> (&Messages, usize) {
        (&chunks[self.chunk as usize], self.row as usize)
    }
}

#[derive(Clone)]
pub struct Messages {
    pub ts: TimestampMicrosecondArray,
    pub author: StringViewArray,
    /// Empty, and never NULL, where nothing was said.
    pub text: StringViewArray,
    pub paid: BooleanArray,
    pub amount: Float64Array,
    pub currency: StringViewArray,
    pub stream: StringViewArray,
    pub channel: StringViewArray,
    /// Of 16-bit floats, as a graph keeps them.
    pub embedding: Option<FixedSizeListArray>,
    /// The columns that `keep` names.
    pub kept: Vec<ArrayRef>,
    /// The times as they were written, where they are the last cells of a table's rows.
    pub written_times: Option<StringViewArray>,
}

impl Messages {
    /// `columns` are in the order of [`message_schema`].
    pub fn of_columns(columns: &[ArrayRef], kept: Vec<ArrayRef>) -> Self {
        let text = |column: usize| columns[column].as_string_view().clone();
        Self {
            ts: columns[0].as_primitive().clone(),
            author: text(1),
            text: text(2),
            paid: columns[3].as_boolean().clone(),
            amount: columns[4].as_primitive().clone(),
            currency: text(5),
            stream: text(6),
            channel: text(7),
            embedding: columns
                .get(PLAIN_COLUMNS)
                .map(|it| it.as_fixed_size_list().clone()),
            kept,
            written_times: None,
        }
    }

    fn arrays(&self) -> impl Iterator<Item = &dyn Array> {
        let always: [&dyn Array; PLAIN_COLUMNS] = [
            &self.ts,
            &self.author,
            &self.text,
            &self.paid,
            &self.amount,
            &self.currency,
            &self.stream,
            &self.channel,
        ];
        let embedding = self.embedding.iter().map(|it| it as &dyn Array);
        always.into_iter().chain(embedding)
    }

    pub fn columns(&self) -> Vec<ArrayRef> {
        let whole = |array: &dyn Array| array.slice(0, array.len());
        self.arrays().map(whole).chain(self.kept.clone()).collect()
    }

    /// The messages at `positions`, of which there is at least one.
    pub fn gather(chunks: &[Self], positions: &[Position], with_embedding: bool) -> Result<Self> {
        // Only the chunks in use take part, so that the cost does not grow with the others.
        let (mut used, mut indices) = (Vec::<&Self>::new(), HashMap::new());
        let rows = Vec::from_iter(positions.iter().map(|position| {
            let index = indices.entry(position.chunk).or_insert_with(|| {
                used.push(&chunks[position.chunk as usize]);
                used.len() - 1
            });
            (*index, position.row as usize)
        }));
        let arrays = Vec::from_iter(used.iter().map(|chunk| Vec::from_iter(chunk.arrays())));
        let column = |column: usize| {
            let arrays = Vec::from_iter(arrays.iter().map(|arrays| arrays[column]));
            Ok(interleave(&arrays, &rows)?)
        };
        let kept = |column: usize| {
            let arrays = Vec::from_iter(used.iter().map(|chunk| chunk.kept[column].as_ref()));
            Ok(interleave(&arrays, &rows)?)
        };
        let wanted = PLAIN_COLUMNS + usize::from(with_embedding);
        let columns: Vec<_> = (0..wanted).map(column).collect::<Result<_>>()?;
        let kept = (0..used[0].kept.len()).map(kept).collect::<Result<_>>()?;
        Ok(Self::of_columns(&columns, kept))
    }

    pub fn len(&self) -> usize {
        self.ts.len()
    }

    /// The positions of all rows, if this is the chunk with that number.
    pub fn positions(&self, chunk: usize) -> impl Iterator<Item = Position> {
        (0..).zip(self.ts.values()).map(move |(row, ts)| Position {
            ts: Timestamp(*ts),
            chunk: chunk as u32,
            row,
        })
    }

    pub fn time(&self, row: usize) -> Timestamp {
        Timestamp(self.ts.value(row))
    }

    pub fn amount(&self, row: usize) -> Option<f64> {
        self.amount.is_valid(row).then(|| self.amount.value(row))
    }

    /// Messages that name no stream are of one, whose name is empty.
    pub fn stream(&self, row: usize) -> &str {
        or_empty(&self.stream, row)
    }

    pub fn vector(&self, row: usize) -> Option<&[f16]> {
        let vectors = self.embedding.as_ref().filter(|it| it.is_valid(row))?;
        let width = vectors.value_length() as usize;
        let items = vectors.values().as_primitive::<Float16Type>().values();
        Some(&items[row * width..][..width])
    }
}

pub fn or_empty(texts: &StringViewArray, row: usize) -> &str {
    tidegraph_io::value::text_at(texts, row).unwrap_or_default()
}

/// `texts` with empty text in place of NULL.
pub fn without_nulls(texts: StringViewArray) -> StringViewArray {
    match texts.null_count() {
        0 => texts,
        _ => StringViewArray::from_iter_values(texts.iter().map(Option::unwrap_or_default)),
    }
}
