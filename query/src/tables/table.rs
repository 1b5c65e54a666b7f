//! A stored table's rows, looked up by its first column where the filters allow that.

use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use tidegraph_storage::{TIMESTAMP, TableRows, TableSnapshot};

use super::stream::span_of_times;
use super::{Batches, Partition, Source, batch_of};
use crate::Result;
use crate::time::TimeSpan;

/// Looking a row up costs about as much as scanning this many.
const ROWS_PER_LOOKUP: u64 = 256;
/// This many rows are looked up in a table of any size.
const MIN_LOOKUP_LIMIT: usize = 64;

/// A filter on a table's first column. Every row that passes it has one of these keys.
pub enum KeyFilter {
    Values(ArrayRef),
    /// In the units of a BIGINT, a DATE or a TIMESTAMP.
    Range(RangeInclusive<i64>),
}

impl KeyFilter {
    pub fn of(filter: &Expr, table: &TableSnapshot) -> Option<Self> {
        let key = &table.schema().columns[0];
        let is_key = |expr: &Expr| expr.try_as_col().is_some_and(|it| it.name == key.name);
        let constant = |expr: &Expr| {
            let value = expr.as_literal()?;
            // The index and a comparison may disagree on which floats are equal.
            let is_comparable = !matches!(value, ScalarValue::Float64(_));
            (is_comparable && value.data_type() == key.kind.data_type()).then(|| value.clone())
        };
        let comparison = |expr: &Expr| match expr {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_key(left) => {
                Some((*op, constant(right)?))
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_key(right) => {
                Some((op.swap()?, constant(left)?))
            }
            _ => None,
        };
        if let Some(range) = comparison(filter).and_then(|(op, bound)| range(op, &bound)) {
            return Some(Self::Range(range));
        }
        let mut values = Vec::new();
        for alternative in split_binary(filter, Operator::Or) {
            match alternative {
                Expr::InList(list) if !list.negated && is_key(&list.expr) => {
                    values.extend(list.list.iter().map(constant).collect::<Option<Vec<_>>>()?)
                }
                other => values.push(comparison(other).filter(|(op, _)| *op == Operator::Eq)?.1),
            }
        }
        ScalarValue::iter_to_array(values).ok().map(Self::Values)
    }
}

/// A range that holds every key for which `key op bound` holds.
fn range(op: Operator, bound: &ScalarValue) -> Option<RangeInclusive<i64>> {
    let bound = match *bound {
        ScalarValue::Int64(bound) | ScalarValue::TimestampMicrosecond(bound, _) => bound?,
        ScalarValue::Date32(days) => days?.into(),
        _ => return None,
    };
    match op {
        Operator::Lt | Operator::LtEq => Some(i64::MIN..=bound),
        Operator::Gt | Operator::GtEq => Some(bound..=i64::MAX),
        _ => None,
    }
}

/// Its rows are in order of insertion, and may include some that do not pass its filters.
pub struct StoredTableScan {
    table: TableSnapshot,
    /// The table's columns, and perhaps one of row ids after them.
    schema: SchemaRef,
    filters: Vec<KeyFilter>,
    /// The rows that the index has found, unless they are so many that a scan is faster.
    found: OnceLock<Option<Vec<TableRows>>>,
}

impl StoredTableScan {
    pub fn new(table: TableSnapshot, schema: SchemaRef, filters: Vec<KeyFilter>) -> Self {
        Self {
            table,
            schema,
            filters,
            found: OnceLock::new(),
        }
    }

    fn found(&self) -> Option<&Vec<TableRows>> {
        self.found.get_or_init(|| self.look_up()).as_ref()
    }

    fn look_up(&self) -> Option<Vec<TableRows>> {
        let limit = MIN_LOOKUP_LIMIT.max((self.table.len() / ROWS_PER_LOOKUP) as usize);
        let (mut min, mut max) = (i64::MIN, i64::MAX);
        for filter in &self.filters {
            match filter {
                KeyFilter::Values(keys) => return self.table.find(keys, limit).ok()?,
                KeyFilter::Range(keys) => {
                    (min, max) = (min.max(*keys.start()), max.min(*keys.end()))
                }
            }
        }
        self.filters.first()?;
        self.table.find_range(min..=max, limit)
    }

    fn column(&self, rows: &TableRows, column: usize) -> Result<ArrayRef> {
        match column < self.table.schema().columns.len() {
            true => Ok(rows.column(column)?),
            false => Ok(Arc::new(rows.row_ids())),
        }
    }
}

impl Source for StoredTableScan {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn describe(&self) -> String {
        match self.found() {
            Some(_) => format!(
                "rows of a table, by the index of {}",
                self.schema.field(0).name()
            ),
            None => "all rows of a table".into(),
        }
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, partition: Partition) -> Batches {
        let table = self.table.clone();
        let chunks: Box<dyn Iterator<Item = TableRows> + Send> = match self.found() {
            Some(found) => Box::new(found.clone().into_iter()),
            None => Box::new((partition.share(table.num_chunks())).map(move |at| table.chunk(at))),
        };
        Box::new(chunks.filter(|rows| !rows.is_empty()).map(move |rows| {
            batch_of(&self.schema, &columns, rows.len(), |column| {
                self.column(&rows, column)
            })
        }))
    }

    fn splits(&self) -> bool {
        self.found().is_none()
    }

    fn rows(&self) -> Option<usize> {
        let count = |found: &Vec<TableRows>| found.iter().map(TableRows::len).sum();
        Some(self.found().map_or(self.table.len() as usize, count))
    }

    fn time_span(&self) -> Option<TimeSpan> {
        let is_time = |column: &usize| *self.schema.field(*column).data_type() == TIMESTAMP;
        let columns = (0..self.schema.fields().len()).filter(is_time);
        span_of_times(columns.flat_map(|column| {
            let chunks = 0..self.table.num_chunks();
            chunks.filter_map(move |chunk| self.table.chunk(chunk).column(column).ok())
        }))
    }

    fn sorted_by(&self) -> Option<usize> {
        let last = self.schema.fields().len() - 1;
        (*self.schema.field(last).data_type() == DataType::UInt64).then_some(last)
    }
}
