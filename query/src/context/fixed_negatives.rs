//! Reads the table that the option `negatives_from` of EVALUATE names.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use tidegraph_core::{OptionError, TimeRange, Timestamp};
use tidegraph_io::{id_texts, timestamps};
use tidegraph_learning::inputs::column_named;
use tidegraph_learning::{FixedNegatives, Model};
use tidegraph_storage::{Side, Snapshot};

use super::{Nesting, READABLE, StatementContext, rows_of};
use crate::{Error, Result};

/// How many rows' ids are turned into text at once, which bounds the memory for long lists.
const SLICE_ROWS: usize = 1024;

impl StatementContext {
    /// The negatives in the table or view `name` for the edges of `graph` in `range`.
    ///
    /// With a column `negatives`, a row is an edge and its negative receivers. Without one, a row
    /// is a negative for the edges of its sender and time.
    pub fn fixed_negatives(
        self: &Arc<Self>,
        name: &str,
        model: &Model,
        graph: &Snapshot,
        range: TimeRange,
    ) -> Result<FixedNegatives> {
        let _nesting = Nesting::enter(name)?;
        let rows = rows_of(self, name, "*")?.ok_or_else(|| self.not_found(name, READABLE))?;
        let mut reader = Reader {
            name,
            model,
            graph,
            range,
            negatives: FixedNegatives::default(),
            unknown: 0,
        };
        for batch in rows {
            let batch = batch?;
            for start in (0..batch.num_rows()).step_by(SLICE_ROWS) {
                self.monitor.check()?;
                reader.add(&batch.slice(start, SLICE_ROWS.min(batch.num_rows() - start)))?;
            }
        }
        if let unknown @ 1.. = reader.unknown {
            self.monitor.notice(format!(
                "{unknown} negatives in {name} are no nodes of the graph, and are scored as new ones"
            ));
        }
        Ok(reader.negatives)
    }
}

struct Reader<'a> {
    name: &'a str,
    model: &'a Model,
    graph: &'a Snapshot,
    range: TimeRange,
    negatives: FixedNegatives,
    /// How many negatives are no nodes of the graph.
    unknown: u64,
}

impl Reader<'_> {
    fn add(&mut self, rows: &RecordBatch) -> Result<()> {
        let (graph, lists) = (self.graph, column_named(rows, "negatives"));
        let column = |name| {
            column_named(rows, name).ok_or_else(|| self.fault(&format!("has no column {name}")))
        };
        let (senders, receivers) = (id_texts(column("src")?)?, id_texts(column("dst")?)?);
        let (times, negatives) = (timestamps(column("ts")?)?, lists.unwrap_or(column("dst")?));
        if senders.null_count() + receivers.null_count() + times.null_count() > 0 {
            return Err(self.fault("has a NULL in src, dst or ts"));
        }
        let time = |row| graph.schema().stored_time(Timestamp(times.value(row)));
        let wanted = Vec::from_iter((0..times.len()).filter(|row| self.range.contains(time(*row))));
        if wanted.is_empty() {
            return Ok(());
        }
        let (ids, offsets) = flatten(negatives)?;
        let (ids, mut nodes) = (id_texts(&ids)?, Vec::new());
        for row in wanted {
            let src = graph.node(Side::Src, senders.value(row));
            let dst = lists.map(|_| graph.node(Side::Dst, receivers.value(row)));
            let (Some(src), None | Some(Some(_))) = (src, dst) else {
                continue;
            };
            nodes.clear();
            for index in offsets[row]..offsets[row + 1] {
                if ids.is_null(index) {
                    return Err(self.fault("has a NULL among its negatives"));
                }
                let node = self.model.node(graph, Side::Dst, ids.value(index));
                self.unknown += u64::from(node.0 >= graph.node_bound());
                nodes.push(node);
            }
            self.negatives.add(src, dst.flatten(), time(row), &nodes);
        }
        Ok(())
    }

    fn fault(&self, what: &str) -> Error {
        OptionError::invalid("negatives_from", format!("{} {what}", self.name)).into()
    }
}

/// The ids of a column of ids or of lists of ids, and where those of each row start and end.
fn flatten(column: &ArrayRef) -> Result<(ArrayRef, Vec<usize>)> {
    let (DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)) =
        column.data_type()
    else {
        return Ok((column.clone(), Vec::from_iter(0..=column.len())));
    };
    let lists = cast(column, &DataType::LargeList(item.clone()))?;
    let (lists, mut offsets) = (lists.as_list::<i64>(), Vec::new());
    let first = lists.offsets()[0];
    offsets.extend(lists.offsets().iter().map(|at| (at - first) as usize));
    let ids = lists.values().slice(first as usize, offsets[lists.len()]);
    Ok((ids, offsets))
}
