//! Result tables, declared once as columns over a list of rows.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use tidegraph_core::Timestamp;

/// A table under construction. With no rows, it gives the schema.
pub(crate) struct RecordBatchBuilder<'a, R> {
    rows: &'a [R],
    /// Each with its name, and whether it may hold NULL.
    columns: Vec<(&'static str, ArrayRef, bool)>,
}

impl<'a, R> RecordBatchBuilder<'a, R> {
    pub fn new(rows: &'a [R]) -> Self {
        let columns = Vec::new();
        Self { rows, columns }
    }

    pub fn array(mut self, name: &'static str, values: ArrayRef, nullable: bool) -> Self {
        self.columns.push((name, values, nullable));
        self
    }

    pub fn count(self, name: &'static str, value: impl Fn(&R) -> u64) -> Self {
        let values = Int64Array::from_iter_values(self.rows.iter().map(|row| value(row) as i64));
        self.array(name, Arc::new(values), false)
    }

    pub fn optional_int(self, name: &'static str, value: impl Fn(&R) -> Option<i64>) -> Self {
        let values = Int64Array::from_iter(self.rows.iter().map(value));
        self.array(name, Arc::new(values), true)
    }

    pub fn metric(self, name: &'static str, value: impl Fn(&R) -> Option<f64>) -> Self {
        let values = Float64Array::from_iter(self.rows.iter().map(value));
        self.array(name, Arc::new(values), true)
    }

    pub fn flag(self, name: &'static str, value: impl Fn(&R) -> bool) -> Self {
        let values = BooleanArray::from(Vec::from_iter(self.rows.iter().map(value)));
        self.array(name, Arc::new(values), false)
    }

    pub fn text<T: AsRef<str>>(self, name: &'static str, value: impl Fn(&'a R) -> T) -> Self {
        let values = StringArray::from_iter_values(self.rows.iter().map(value));
        self.array(name, Arc::new(values), false)
    }

    pub fn time(self, name: &'static str, value: impl Fn(&R) -> Timestamp) -> Self {
        let micros = self.rows.iter().map(|row| value(row).0);
        let values = TimestampMicrosecondArray::from_iter_values(micros);
        self.array(name, Arc::new(values), false)
    }

    pub fn finish(self) -> RecordBatch {
        RecordBatch::try_from_iter_with_nullable(self.columns).expect("every column has every row")
    }
}
