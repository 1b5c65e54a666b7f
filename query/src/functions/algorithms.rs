//! The graph algorithms as functions of a graph, a table or a view.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;
use rayon::prelude::*;
use serde::Deserialize;
use sqlparser::ast::Ident;
use tempfile::TempDir;
use tidegraph_algorithms::{Algorithm, Function, Job, Window, arrival_rows};
use tidegraph_core::{Monitor, Options, TimeRange, Timestamp};
use tidegraph_storage::{Access, Side, Snapshot, Store};

use super::scalar::{Call, list_of};
use crate::context::{Nesting, StatementContext, rows_of};
use crate::memory::Memory;
use crate::tables::{Batches, Partition, Source};
use crate::{Error, ErrorKind, Result};

#[derive(Deserialize)]
struct GraphArguments {
    graph: String,
    /// Whether a table's senders and receivers are two kinds of node.
    bipartite: Option<bool>,
}

pub fn bind(
    function: &'static Function,
    context: &Arc<StatementContext>,
    mut options: Options,
) -> Result<Arc<dyn Source>> {
    let edges: GraphArguments = options.take()?;
    let job = Job::new(function, options.clone())?;
    let (graph, folder) = match context.graph_argument(&edges.graph) {
        Ok(graph)
            if edges
                .bipartite
                .is_some_and(|it| it != graph.schema().bipartite) =>
        {
            let message = "bipartite is an argument for a table or a view; a graph has its own";
            return Err(Error::invalid(message).about("bipartite"));
        }
        Ok(graph) => (graph, None),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            imported(context, &edges, job.algorithm())?.ok_or(error)?
        }
        Err(error) => return Err(error),
    };
    Ok(Arc::new(AlgorithmSource {
        description: job.describe(),
        gives_edges: job.algorithm().gives_edges(),
        schema: job.schema(&graph)?,
        function,
        options,
        graph,
        memory: context.session.engine.memory.clone(),
        monitor: context.monitor.clone(),
        _folder: folder,
    }))
}

/// The rows of a table or a view as a graph in a temporary database, so that their ids and times
/// are read by the one ingest path.
fn imported(
    context: &Arc<StatementContext>,
    edges: &GraphArguments,
    algorithm: &dyn Algorithm,
) -> Result<Option<(Snapshot, Option<TempDir>)>> {
    let columns = match algorithm.weight_column() {
        _ if algorithm.gives_edges() => "*".to_owned(),
        Some(weight) => format!(
            "src, dst, ts, {}",
            Ident::with_quote('"', weight.to_lowercase())
        ),
        None => "src, dst, ts".to_owned(),
    };
    let _nesting = Nesting::enter(&edges.graph)?;
    let Some(rows) = rows_of(context, &edges.graph, &columns)? else {
        return Ok(None);
    };
    let folder = tempfile::tempdir().map_err(|error| Error::new(ErrorKind::Io, error))?;
    let store = Store::open(folder.path(), Access::ReadWrite)?;
    let mut options = Options::new(["src", "dst", "ts"].map(|column| (column, column)))?;
    (edges.bipartite).inspect(|it| options.set_default("bipartite", it));
    tidegraph_io::create_graph(
        &store,
        "edges",
        rows.into_input(),
        options,
        &context.monitor,
    )?;
    Ok(Some((store.snapshot("edges")?, Some(folder))))
}

struct AlgorithmSource {
    description: String,
    gives_edges: bool,
    schema: SchemaRef,
    function: &'static Function,
    options: Options,
    graph: Snapshot,
    memory: Arc<Memory>,
    monitor: Monitor,
    _folder: Option<TempDir>,
}

impl Source for AlgorithmSource {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn bipartite_columns(&self) -> Option<[usize; 2]> {
        (self.gives_edges && self.graph.schema().bipartite).then_some([0, 1])
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, _whole: Partition) -> Batches {
        let job = Job::new(self.function, self.options.clone()).expect("binding has checked them");
        let reservation = self
            .memory
            .reservation(&format!("{}()", self.function.name));
        let reserve = move |bytes| {
            let reserved = reservation.try_resize(bytes);
            reserved.map_err(|error| Error::from(error).message().to_owned())
        };
        let batches = job.run(self.graph.clone(), self.monitor.clone(), Box::new(reserve));
        Box::new(batches.map(move |batch| {
            let _keeps_the_folder = &self;
            Ok(batch?.project(&columns)?)
        }))
    }
}

#[derive(Deserialize)]
struct ListArguments {
    graph: String,
    hops: Option<u64>,
    #[serde(default)]
    side: Side,
}

pub fn reachable_list(context: &StatementContext, mut call: Call) -> Result<ArrayRef> {
    /// The bytes of one arrival, as it is found and as a row.
    const ARRIVAL_BYTES: usize = 80;
    let ListArguments { graph, hops, side } = call.constants.take()?;
    let graph = context.graph_argument(&graph)?;
    let (nodes, since) = (call.ids("node")?, call.times_or("since", Timestamp::MIN)?);
    let rows = nodes
        .iter()
        .zip(&since)
        .zip(&call.times_or("until", Timestamp::MAX)?)
        .collect::<Vec<_>>();
    let reservation = context
        .session
        .engine
        .memory
        .reservation("reachable_list()");
    let search = |((node, since), until): ((Option<&str>, Option<i64>), Option<i64>)| -> Result<_> {
        let (Some(node), Some(since), Some(until)) = (node, since, until) else {
            return Ok(None);
        };
        let range = TimeRange::new(Timestamp(since), Timestamp(until));
        let window = Window::new(graph.clone(), range, context.monitor.clone());
        let reached = window.arrivals(side, node, hops)?;
        reservation.try_grow(ARRIVAL_BYTES * reached.len())?;
        Ok(Some(reached))
    };
    let lists = rows
        .into_par_iter()
        .map(search)
        .collect::<Result<Vec<_>>>()?;
    let lengths = lists
        .iter()
        .map(|list| list.as_ref().map(Vec::len))
        .collect();
    let reached = Vec::from_iter(lists.into_iter().flatten().flatten());
    list_of(arrival_rows(&graph, &reached)?, lengths)
}
