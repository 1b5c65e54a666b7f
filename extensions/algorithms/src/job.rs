//! Runs an algorithm on a range of a graph, or on each of its rolling windows.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::cmp::eq;
use arrow::datatypes::{Field, SchemaBuilder, SchemaRef};
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, TimeRange, Timestamp};
use tidegraph_storage::{Side, Snapshot};

use crate::algorithm::{Algorithm, Batches, Function};
use crate::error::{Error, Result};
use crate::graph::Window;
use crate::rolling::Rolling;

const BATCH_ROWS: usize = 8192;

/// Holds so many bytes, in place of those that it held before, or says why it cannot.
pub type Reserve = Box<dyn FnMut(usize) -> std::result::Result<(), String> + Send>;

/// The arguments that every algorithm takes.
#[derive(Deserialize)]
struct Arguments {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    every: Option<String>,
    window: Option<String>,
}

#[derive(Deserialize)]
struct SideFilter {
    /// In a bipartite graph, list this side alone.
    side: Option<Side>,
}

/// One call of an algorithm's function.
pub struct Job {
    name: &'static str,
    algorithm: Box<dyn Algorithm>,
    range: TimeRange,
    rolling: Option<Rolling>,
    side: Option<Side>,
}

impl Job {
    /// `options` are the call's arguments, apart from the graph.
    pub fn new(function: &Function, mut options: Options) -> Result<Self> {
        let algorithm = (function.create)(&mut options)?;
        let (arguments, SideFilter { side }): (Arguments, _) = (options.take()?, options.take()?);
        options.finish()?;
        let (since, until) = (arguments.since, arguments.until);
        Ok(Self {
            name: function.name,
            algorithm,
            range: TimeRange::new(
                since.unwrap_or(Timestamp::MIN),
                until.unwrap_or(Timestamp::MAX),
            ),
            rolling: Rolling::new(arguments.every.as_deref(), arguments.window.as_deref())?,
            side,
        })
    }

    /// The algorithm, with its arguments.
    pub fn algorithm(&self) -> &dyn Algorithm {
        &*self.algorithm
    }

    /// What EXPLAIN shows.
    pub fn describe(&self) -> String {
        let windows = self.rolling.map_or("", |_| ", in rolling windows");
        format!("{} of the edges {}{windows}", self.name, self.range)
    }

    /// The columns of its rows. It also checks the arguments against `graph`.
    pub fn schema(mut self, graph: &Snapshot) -> Result<SchemaRef> {
        let nothing = TimeRange::new(Timestamp(0), Timestamp(0));
        let window = Window::new(graph.clone(), nothing, Monitor::default());
        let batch = self.algorithm.run(&window)?.next();
        let batch = batch.expect("an algorithm gives at least one batch")?;
        Ok(labelled(batch, self.rolling.map(|_| nothing), None)?.schema())
    }

    /// Its rows. A window is computed when its first row is read.
    pub fn run(mut self, graph: Snapshot, monitor: Monitor, mut reserve: Reserve) -> Batches {
        let windows: Box<dyn Iterator<Item = _> + Send> = match self.rolling {
            Some(rolling) => Box::new(rolling.windows(graph.clone(), self.range).map(Some)),
            None => Box::new(std::iter::once(None)),
        };
        let mut run = move |bounds: Option<TimeRange>| -> Result<Batches> {
            monitor.check()?;
            let range = self.range.intersect(bounds.unwrap_or(TimeRange::ALL));
            let mut window = Window::new(graph.clone(), range, monitor.clone());
            if bounds.is_some() {
                if !self.algorithm.gives_edges() && graph.edges(range).all(|it| it.src == it.dst) {
                    return Ok(Box::new(std::iter::empty()));
                }
                let done = graph.count(self.range.intersect(TimeRange::before(range.end)));
                monitor.progress(self.name, done, Some(graph.count(self.range)));
                window.reports_progress = false;
            }
            let (per_edge, per_node) = self.algorithm.memory();
            let edges = graph.count(range) as usize;
            let nodes = (graph.node_bound() as usize).min(2 * edges);
            reserve(per_edge * edges + per_node * nodes).map_err(Error::OutOfMemory)?;
            // From inside the pool, a short parallel loop need not wake a thread and wait for it.
            let (algorithm, side) = (&mut self.algorithm, self.side);
            let batches = rayon::scope(|_| algorithm.run(&window))?;
            Ok(Box::new(batches.flat_map(move |batch| {
                or_error(batch.and_then(|it| labelled(it, bounds, side)).map(slices))
            })))
        };
        Box::new(windows.flat_map(move |bounds| or_error(run(bounds))))
    }
}

fn or_error(batches: Result<Batches>) -> Batches {
    batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

fn slices(batch: RecordBatch) -> Batches {
    let starts = (0..batch.num_rows()).step_by(BATCH_ROWS);
    Box::new(
        starts.map(move |start| Ok(batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start)))),
    )
}

/// The rows of `batch` on `side`, with their window's `bounds`.
fn labelled(
    mut batch: RecordBatch,
    bounds: Option<TimeRange>,
    side: Option<Side>,
) -> Result<RecordBatch> {
    if let (Some(side), Some(_), Some(sides)) = (
        side,
        batch.column_by_name("node"),
        batch.column_by_name("side"),
    ) {
        batch = filter_record_batch(&batch, &eq(sides, &StringArray::new_scalar(side.name()))?)?;
    }
    let Some(bounds) = bounds else {
        return Ok(batch);
    };
    let mut schema = SchemaBuilder::from(batch.schema().as_ref());
    let mut columns = batch.columns().to_vec();
    for (name, time) in [("window_start", bounds.start), ("window_end", bounds.end)] {
        let times: ArrayRef = Arc::new(TimestampMicrosecondArray::from_value(
            time.0,
            batch.num_rows(),
        ));
        schema.push(Field::new(name, times.data_type().clone(), false));
        columns.push(times);
    }
    Ok(RecordBatch::try_new(Arc::new(schema.finish()), columns)?)
}
