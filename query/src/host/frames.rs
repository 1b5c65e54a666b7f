//! A program's own Arrow rows, as a table or as edges.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use tidegraph_core::{Monitor, Options};
use tidegraph_io::Input;
use tidegraph_storage::Snapshot;

use crate::error::guarded;
use crate::parse::{Creation, Object};
use crate::run::Runner;
use crate::scope::name_in_string;
use crate::{Error, Result, Rows, Session};

/// A data frame is often one batch. In pieces of this many rows it stays in cache, and work on it
/// can be cancelled.
const PIECE_ROWS: usize = 1 << 15;

impl Session {
    /// The graph `name` as it is now. The name may be spelt as it was stored or as it was typed.
    pub fn snapshot(&self, name: &str) -> Result<Snapshot> {
        guarded(|| name_in_string(name, |name| Ok(self.store().snapshot(name)?)))
    }

    /// Makes `rows` the temporary table `name`, without copying them.
    pub fn register(&self, name: &str, rows: Rows, monitor: &Monitor) -> Result<()> {
        let scope = &self.scope(monitor);
        guarded(|| Runner { scope }.register(new_name(name)?, prepared(rows, without_zone)))
    }

    /// Forgets the temporary table or view `name`.
    pub fn unregister(&self, name: &str) -> Result<()> {
        let scope = &self.scope(&Monitor::default());
        name_in_string(name, |name| Runner { scope }.drop_temporary(name))
    }

    /// Creates the graph `name` as `CREATE GRAPH ... AS` does, and gives the number of its edges.
    pub fn create_graph(
        &self,
        name: &str,
        rows: Rows,
        options: Options,
        monitor: &Monitor,
    ) -> Result<u64> {
        let scope = &self.scope(monitor);
        let target = Creation {
            name: new_name(name)?,
            or_replace: false,
            if_not_exists: false,
        };
        guarded(|| {
            Runner { scope }.claim(&target, Object::Graph)?;
            let (store, name) = (self.store(), &target.name);
            let edges = tidegraph_io::create_graph(store, name, input(rows), options, monitor);
            Ok(edges?)
        })
    }

    /// Adds `rows` to a graph in one transaction, matching columns by name, and gives their number.
    pub fn append(
        &self,
        graph: &str,
        rows: Rows,
        options: Options,
        monitor: &Monitor,
    ) -> Result<u64> {
        guarded(|| {
            let (store, graph) = (self.store(), self.stored_name(graph)?);
            let edges = tidegraph_io::append(store, &graph, input(rows), options, monitor);
            Ok(edges?)
        })
    }

    fn stored_name(&self, graph: &str) -> Result<String> {
        name_in_string(graph, |name| {
            self.store().snapshot(name)?;
            Ok(name.to_owned())
        })
    }
}

/// The name as a statement would read it without quotes.
fn new_name(name: &str) -> Result<String> {
    match name.is_empty() {
        true => Err(Error::invalid("a name cannot be empty")),
        false => Ok(name.to_ascii_lowercase()),
    }
}

/// Times stay in UTC.
fn without_zone(given: &DataType) -> DataType {
    match given {
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, None),
        other => other.clone(),
    }
}

fn input(rows: Rows) -> Input {
    prepared(rows, DataType::clone).into_input()
}

/// `rows` in pieces, with columns named as a file's are, and without their producer's metadata.
fn prepared(rows: Rows, type_for: fn(&DataType) -> DataType) -> Rows {
    let given = rows.schema();
    let fields = given.fields().iter().map(|field| {
        let name = field.name().trim().to_lowercase();
        Field::new(name, type_for(field.data_type()), true)
    });
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let renamed = schema.clone();
    let pieces = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let rows = batch.num_rows();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let columns = batch.columns().iter().zip(renamed.fields());
        let columns = columns.map(|(column, field)| Ok(cast(column, field.data_type())?));
        let columns = columns.collect::<Result<_>>()?;
        let batch = RecordBatch::try_new_with_options(renamed.clone(), columns, &options)?;
        let piece = |start| Ok(batch.slice(start, PIECE_ROWS.min(rows - start)));
        Ok(Vec::from_iter((0..rows).step_by(PIECE_ROWS).map(piece)))
    };
    let batches =
        rows.flat_map(move |batch| pieces(batch).unwrap_or_else(|error| vec![Err(error)]));
    Rows::new(schema, Box::new(batches))
}
