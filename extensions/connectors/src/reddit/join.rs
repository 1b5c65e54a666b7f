//! Merges posts and comments by time, and joins each with the author of its parent.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions, StringViewArray,
    StringViewBuilder,
};
use arrow::buffer::ScalarBuffer;
use arrow::compute::interleave;
use arrow::datatypes::{SchemaRef, TimestampMicrosecondType};
use tidegraph_core::Monitor;
use tidegraph_io::{Batches, Result, counted};

use super::ids::{Ids, Key};
use super::index::{DropReason, RowIndex};

const BATCH_ROWS: usize = 8192;
/// What follows the count of each reason in a notice.
const DROP_REASONS: [(DropReason, &str); 4] = [
    (
        DropReason::NoAuthor,
        "whose author is deleted, removed or empty",
    ),
    (
        DropReason::NoParentAuthor,
        "whose parent's author is deleted, removed or empty",
    ),
    (DropReason::NoParent, "whose parent is not in the files"),
    (DropReason::Repeat, "whose id came before"),
];

/// A position in the rows of one dump.
pub(super) struct DumpCursor {
    payloads: Batches,
    /// The current batch, its times, and its index among those of the selection under way.
    payload: Option<RecordBatch>,
    times: ScalarBuffer<i64>,
    slot: Option<usize>,
    /// The index of the next row in that batch, and its number in the [`RowIndex`].
    at: usize,
    row: usize,
}

impl DumpCursor {
    pub fn new(payloads: Batches, first_row: usize) -> Self {
        Self {
            payloads,
            payload: None,
            times: Vec::new().into(),
            slot: None,
            at: 0,
            row: first_row,
        }
    }

    /// The time of the next row, if there is one.
    fn peek(&mut self) -> Result<Option<i64>> {
        while self.at == self.times.len() {
            let Some(payload) = self.payloads.next().transpose()? else {
                return Ok(None);
            };
            self.times = payload["ts"]
                .as_primitive::<TimestampMicrosecondType>()
                .values()
                .clone();
            (self.payload, self.slot, self.at) = (Some(payload), None, 0);
        }
        Ok(Some(self.times[self.at]))
    }
}

/// The rows of one batch of edges.
#[derive(Default)]
pub(super) struct SelectedRows {
    payloads: Vec<RecordBatch>,
    /// For each edge, a payload and a row of it.
    positions: Vec<(usize, usize)>,
    /// For each edge, the numbers of its row and of its receiver's.
    rows: Vec<(usize, usize)>,
}

/// Takes the earlier of the next post and the next comment, and counts those that are no edge.
pub(super) struct Merge {
    /// Posts first.
    pub cursors: Vec<DumpCursor>,
    pub index: Arc<RowIndex>,
    /// By [`DropReason`].
    pub dropped: [u64; DROP_REASONS.len()],
    pub monitor: Monitor,
}

impl Merge {
    pub fn next(&mut self) -> Result<Option<SelectedRows>> {
        self.monitor.check()?;
        let mut selected = SelectedRows::default();
        self.cursors
            .iter_mut()
            .for_each(|cursor| cursor.slot = None);
        while selected.rows.len() < BATCH_ROWS {
            let mut earliest = None::<(i64, &mut DumpCursor)>;
            for cursor in &mut self.cursors {
                if let Some(time) = cursor.peek()?
                    && earliest.as_ref().is_none_or(|it| time < it.0)
                {
                    earliest = Some((time, cursor));
                }
            }
            let Some((_, cursor)) = earliest else { break };
            match self.index.receiver(cursor.row) {
                Err(reason) => self.dropped[reason as usize] += 1,
                Ok(receiver) => {
                    let slot = cursor.slot.get_or_insert_with(|| {
                        selected.payloads.extend(cursor.payload.clone());
                        selected.payloads.len() - 1
                    });
                    selected.positions.push((*slot, cursor.at));
                    selected.rows.push((cursor.row, receiver));
                }
            }
            (cursor.at, cursor.row) = (cursor.at + 1, cursor.row + 1);
        }
        if selected.rows.is_empty() {
            self.report();
        }
        Ok(Some(selected).filter(|selected| !selected.rows.is_empty()))
    }

    fn report(&self) {
        let counts = DROP_REASONS.map(|(reason, words)| (self.dropped[reason as usize], words));
        let reasons = counts.iter().filter(|(count, _)| *count > 0);
        let reasons = Vec::from_iter(reasons.map(|(count, words)| format!("{count} {words}")));
        if !reasons.is_empty() {
            let total = counted(self.dropped.iter().sum(), "row");
            self.monitor
                .notice(format!("dropped {total}: {}", reasons.join("; ")));
        }
    }
}

impl SelectedRows {
    /// The columns that `schema` names.
    pub fn edges(&self, schema: &SchemaRef, index: &RowIndex, ids: &Ids) -> Result<RecordBatch> {
        let rows = || self.rows.iter().map(|(row, _)| *row);
        let id_column = |keys: &[Key]| -> ArrayRef {
            let mut column = StringViewBuilder::with_capacity(self.rows.len());
            for row in rows() {
                match keys[row] {
                    Key::NONE => column.append_null(),
                    key => ids.with_id(key, |id| column.append_value(id)),
                }
            }
            Arc::new(column.finish())
        };
        let column = |name: &str| {
            Ok(match name {
                "src" => text_column(rows().map(|row| index.author(row))),
                "dst" => text_column(
                    self.rows
                        .iter()
                        .map(|(_, receiver)| index.author(*receiver)),
                ),
                "kind" => text_column(rows().map(|row| index.ids[row].kind().name())),
                "id" => id_column(&index.ids),
                "parent_id" => id_column(&index.parents),
                "thread" => id_column(&index.threads),
                "depth" => Arc::new(Int64Array::from_iter(
                    rows().map(|row| index.depth(row).map(i64::from)),
                )),
                _ => {
                    let arrays = self.payloads.iter().map(|it| it[name].as_ref());
                    interleave(&Vec::<&dyn Array>::from_iter(arrays), &self.positions)?
                }
            })
        };
        let columns = schema.fields().iter().map(|field| column(field.name()));
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows.len()));
        Ok(RecordBatch::try_new_with_options(
            schema.clone(),
            columns.collect::<Result<_>>()?,
            &options,
        )?)
    }
}

fn text_column<'a>(texts: impl Iterator<Item = &'a str>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter_values(texts))
}
