//! What stands in for models in a build without the `models` feature.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::logical_expr::AggregateUDF;
use tidegraph_storage::StoredModel;

use crate::parse::{Embedded, Statement};
use crate::plan::{Binder, ScalarFunction, TableFunction};
use crate::run::Runner;
use crate::scope::Scope;
use crate::tables::Source;
use crate::{Error, Output, Result};

pub type ModelCache = ();

pub const TABLE_FUNCTIONS: &[TableFunction] = &[];
pub const SCALAR_FUNCTIONS: &[ScalarFunction] = &[];

fn absent<T>() -> Result<T> {
    Err(Error::invalid(
        "this build has no models; build Tidegraph with the `models` feature",
    ))
}

pub fn aggregates() -> [Arc<AggregateUDF>; 0] {
    []
}

pub fn statement(_runner: &Runner, _statement: Statement) -> Result<Output> {
    absent()
}

pub fn embedded(_binder: &Binder, _statement: Embedded) -> Result<Arc<dyn Source>> {
    absent()
}

pub fn show(_scope: &Scope) -> Result<RecordBatch> {
    absent()
}

pub fn describe(_model: &StoredModel) -> Result<RecordBatch> {
    absent()
}
