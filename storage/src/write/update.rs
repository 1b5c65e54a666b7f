//! Changes values: by patching them, or by rewriting a segment in which many change.
//!
//! The indexes order rows by their *key columns*: `src`, `dst` and `ts` in a graph, and the first
//! column and `ts` in a table. A row in which one of those changes is deleted and appended again.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{cast, concat_batches, filter_record_batch, or};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use bytemuck::cast_slice;
use tidegraph_core::Timestamp;

use super::RelationWriter;
use super::append::{check_endpoints, check_times};
use super::delete::DeleteMask;
use super::interner::Interner;
use crate::block::padded_bytes;
use crate::state::Loaded;
use crate::{Edge, EdgeId, Error, RelationSchema, Result, Side, Snapshot};

/// An update of a graph or a table. Its values change together at [`commit`](Self::commit), or
/// never.
///
/// Other writers wait while it exists, so the row ids of the latest snapshot stay valid.
pub struct Update<'a> {
    writer: RelationWriter<'a>,
    changes: Changes,
}

struct Changes {
    /// The rows that have been pushed and not yet applied, all of one segment of `before`.
    row_ids: Vec<u64>,
    values: Vec<RecordBatch>,
    bytes: usize,
    /// The number of rows pushed so far, and one more than the last row id.
    count: u64,
    next_row: u64,
    /// The rows that have been appended again.
    moved: DeleteMask,
    interner: Option<Interner>,
}

impl<'a> Update<'a> {
    pub(crate) fn new(writer: RelationWriter<'a>) -> Self {
        let changes = Changes {
            row_ids: Vec::new(),
            values: Vec::new(),
            bytes: 0,
            count: 0,
            next_row: 0,
            moved: DeleteMask::new(writer.meta.rows),
            interner: writer.before.clone().into_graph().map(Interner::new),
        };
        Self { writer, changes }
    }

    /// The schema that pushed values must fit.
    pub fn schema(&self) -> &RelationSchema {
        &self.writer.meta.schema
    }

    /// Sets some columns of the rows with these [row ids](Snapshot::row_id), which must ascend
    /// strictly over all calls. After an error, the update can only be dropped.
    ///
    /// Every call has the same columns, named and typed as in the schema, except that `src` and
    /// `dst` are text views, as in an [`EdgeBatch`](crate::EdgeBatch).
    pub fn push(&mut self, row_ids: &[u64], values: &RecordBatch) -> Result<()> {
        (self.writer).try_step(|writer| self.changes.push(writer, row_ids, values))
    }

    /// Applies the changes, and returns the number of rows that were pushed.
    pub fn commit(mut self) -> Result<u64> {
        if self.changes.count > 0 {
            self.writer.try_step(|writer| self.changes.flush(writer))?;
            self.writer.delete(self.changes.moved)?;
            self.writer.seal()?;
            self.writer.monitor.check()?;
            self.writer.commit()?;
        }
        Ok(self.changes.count)
    }
}

impl Changes {
    fn push(
        &mut self,
        writer: &mut RelationWriter,
        row_ids: &[u64],
        values: &RecordBatch,
    ) -> Result<()> {
        check_types(&writer.meta.schema, values)?;
        let is_ascending = row_ids.is_sorted_by(|left, right| left < right)
            && row_ids.first().is_none_or(|first| *first >= self.next_row);
        if !is_ascending || row_ids.len() != values.num_rows() {
            let message = "an update takes each row once, in order of row id";
            return Err(Error::Invalid(message.into()));
        }
        let (before, mut start) = (writer.before.clone(), 0);
        let relation = before.relation();
        while start < row_ids.len() {
            let first = *self.row_ids.first().unwrap_or(&row_ids[start]);
            let ordinal = relation.segment_of(first)?;
            let segment_end = relation.first_rows[ordinal] + relation.segments[ordinal].len();
            let end = row_ids.partition_point(|row| *row < segment_end);
            let slice = values.slice(start, end - start);
            for column in slice.columns() {
                self.bytes += padded_bytes(column)?;
            }
            self.row_ids.extend(&row_ids[start..end]);
            self.values.push(slice);
            if end < row_ids.len() || self.bytes as u64 >= writer.config().max_bytes {
                self.flush(writer)?;
            }
            start = end;
        }
        self.count += row_ids.len() as u64;
        self.next_row = row_ids.last().map_or(self.next_row, |last| last + 1);
        Ok(())
    }

    fn flush(&mut self, writer: &mut RelationWriter) -> Result<()> {
        let (row_ids, batches) = (
            std::mem::take(&mut self.row_ids),
            std::mem::take(&mut self.values),
        );
        self.bytes = 0;
        let Some(first) = batches.first() else {
            return Ok(());
        };
        writer.monitor.check()?;
        writer
            .monitor
            .progress("updating", row_ids[0], Some(writer.meta.rows));
        let values = concat_batches(first.schema_ref(), &batches)?;
        drop(batches);
        let schema = writer.meta.schema.clone();
        let is_key = |name: &String| schema.is_key_column(name);
        if !values
            .schema_ref()
            .fields()
            .iter()
            .any(|it| is_key(it.name()))
        {
            return writer.patch(&row_ids, &values);
        }
        let old = OldRows::new(writer.before.clone(), &row_ids)?;
        let is_moved = old.keys_differ(&values)?;
        let select = |mask: &BooleanArray| {
            let rows = mask.values().set_indices().map(|row| row_ids[row]);
            Ok::<_, Error>((Vec::from_iter(rows), filter_record_batch(&values, mask)?))
        };
        let (staying, values) = select(&BooleanArray::from(!is_moved.values()))?;
        writer.patch(&staying, &values)?;
        let (moving, values) = select(&is_moved)?;
        self.moved.add(&moving)?;
        let old = old.retain(&is_moved);
        match &mut self.interner {
            Some(interner) => old.append_edges(writer, interner, &values),
            None => {
                let rows = old.properties(&values)?;
                writer.append(moving.len(), |buffer, range| {
                    buffer.push_properties(&rows, range)
                })
            }
        }
    }
}

fn check_types(schema: &RelationSchema, values: &RecordBatch) -> Result<()> {
    let (expected, is_graph) = (
        schema.arrow_schema(),
        matches!(schema, RelationSchema::Graph(_)),
    );
    for (field, column) in values.schema_ref().fields().iter().zip(values.columns()) {
        let name = field.name().as_str();
        let data_type = match name {
            "src" | "dst" if is_graph => &DataType::Utf8View,
            _ => expected.field_with_name(name)?.data_type(),
        };
        if column.data_type() != data_type {
            return Err(Error::Invalid(format!(
                "the values of {name} are not {data_type}"
            )));
        }
        if is_graph && schema.is_key_column(name) {
            check_endpoints(column)?;
        }
        if is_graph && name == "ts" {
            check_times(times(column))?;
        }
    }
    Ok(())
}

fn times(column: &ArrayRef) -> &[Timestamp] {
    cast_slice(column.as_primitive::<TimestampMicrosecondType>().values())
}

/// Some rows of one segment, as the statement found them.
struct OldRows {
    before: Loaded,
    ordinal: u32,
    positions: Vec<u32>,
}

impl OldRows {
    fn new(before: Loaded, row_ids: &[u64]) -> Result<Self> {
        let relation = before.relation();
        let ordinal = relation.segment_of(row_ids[0])?;
        let rows = (row_ids.iter()).map(|row| (row - relation.first_rows[ordinal]) as u32);
        Ok(Self {
            positions: relation.segments[ordinal].positions_of(rows),
            ordinal: ordinal as u32,
            before,
        })
    }

    fn retain(self, mask: &BooleanArray) -> Self {
        let kept = mask.values().set_indices().map(|row| self.positions[row]);
        let positions = kept.collect();
        Self { positions, ..self }
    }

    fn edges(&self, graph: &Snapshot) -> Vec<Edge> {
        let edge = |position: &u32| graph.edge(EdgeId::new(self.ordinal, *position));
        self.positions.iter().map(edge).collect()
    }

    fn property(&self, index: usize) -> Result<ArrayRef> {
        let rows = self.positions.iter().map(|at| Some((self.ordinal, *at)));
        self.before.relation().gather(index, &Vec::from_iter(rows))
    }

    /// For each row, whether `values` change one of its key columns.
    fn keys_differ(&self, values: &RecordBatch) -> Result<BooleanArray> {
        let schema = &self.before.relation().meta.schema;
        let mut differ = BooleanArray::from(vec![false; values.num_rows()]);
        for (field, new) in values.schema_ref().fields().iter().zip(values.columns()) {
            let column_differs = match (&self.before, field.name().as_str()) {
                (_, name) if !schema.is_key_column(name) => continue,
                (Loaded::Graph(graph), "ts") => {
                    let pairs = self.edges(graph).into_iter().zip(times(new));
                    let differs =
                        pairs.map(|(old, new)| old.ts != graph.schema().stored_time(*new));
                    BooleanArray::from(Vec::from_iter(differs))
                }
                (Loaded::Graph(graph), name) => {
                    let endpoint = |edge: Edge| if name == "src" { edge.src } else { edge.dst };
                    let nodes = Vec::from_iter(self.edges(graph).into_iter().map(endpoint));
                    distinct(&cast(&graph.names(&nodes), &DataType::Utf8View)?, new)?
                }
                (Loaded::Table(table), name) => distinct(
                    &self.property(table.schema().arrow_schema().index_of(name)?)?,
                    new,
                )?,
            };
            differ = or(&differ, &column_differs)?;
        }
        Ok(differ)
    }

    /// Every property of the rows: from `values` if they have it, and otherwise as it was.
    fn properties(&self, values: &RecordBatch) -> Result<Option<RecordBatch>> {
        let schema = self.before.relation().meta.schema.property_schema();
        let columns = schema.fields().iter().enumerate().map(|(index, field)| {
            (values.column_by_name(field.name()))
                .map_or_else(|| self.property(index), |new| Ok(new.clone()))
        });
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let batch = (!columns.is_empty()).then(|| RecordBatch::try_new(schema.clone(), columns));
        Ok(batch.transpose()?)
    }

    fn append_edges(
        &self,
        writer: &mut RelationWriter,
        interner: &mut Interner,
        values: &RecordBatch,
    ) -> Result<()> {
        let graph = interner.graph().clone();
        let (edges, properties) = (self.edges(&graph), self.properties(values)?);
        writer.append(edges.len(), |buffer, range| {
            let edges = &edges[range.clone()];
            for (side, nodes) in [(Side::Src, &mut buffer.src), (Side::Dst, &mut buffer.dst)] {
                let nodes = Arc::make_mut(nodes);
                match values.column_by_name(side.name()) {
                    Some(new) => interner.intern_column(
                        side,
                        new.as_string_view(),
                        range.clone(),
                        nodes,
                        &mut buffer.names,
                    )?,
                    None => nodes.extend(edges.iter().map(|it| [it.src, it.dst][side as usize])),
                }
            }
            let ts = Arc::make_mut(&mut buffer.ts);
            match values.column_by_name("ts") {
                Some(new) => ts.extend(
                    times(new)[range.clone()]
                        .iter()
                        .map(|ts| graph.schema().stored_time(*ts)),
                ),
                None => ts.extend(edges.iter().map(|edge| edge.ts)),
            }
            buffer.push_properties(&properties, range)
        })
    }
}
