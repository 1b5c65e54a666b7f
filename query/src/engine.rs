//! Optimizes and executes plans with DataFusion.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::{
    ExecutionPlanProperties, execute_stream, execute_stream_partitioned,
};
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use tidegraph_storage::Monitor;
use tokio::runtime::Runtime;

use crate::rewrite::{self, CountInSource, LastTouches};
use crate::scope::Scope;
use crate::tables::{Part, Table};
use crate::{Error, ErrorKind, Result, Rows, models};

/// Under this many input rows, planning partitions takes longer than it saves.
const PARALLEL_ROWS: usize = 50_000;
/// A large join whose keys span less than this, as node numbers mostly do, needs no hashing.
const DIRECT_JOIN_KEYS: usize = 1 << 20;
/// Enough to evaluate the deepest expression that the parser lets through.
const WORKER_STACK: usize = 32 << 20;
/// How long a cancelled query may go on.
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// Each part is made when a statement first needs it.
#[derive(Default)]
pub struct Engine {
    serial: OnceLock<SessionState>,
    parallel: OnceLock<SessionState>,
    runtime: OnceLock<Arc<Runtime>>,
}

impl Engine {
    /// The functions, rules and clock for one statement.
    pub fn planning_state(&self) -> SessionState {
        let mut state = self.serial().clone();
        state.mark_start_execution();
        state
    }

    fn serial(&self) -> &SessionState {
        self.serial.get_or_init(|| {
            let mut config = SessionConfig::new().with_target_partitions(1);
            config.options_mut().sql_parser.collect_spans = true;
            // `FROM (... ORDER BY ...)` is how people order the rows of an INSERT or a view.
            config
                .options_mut()
                .sql_parser
                .enable_subquery_sort_elimination = false;
            let mut builder = SessionStateBuilder::new()
                .with_config(config)
                .with_default_features();
            builder
                .aggregate_functions()
                .get_or_insert_default()
                .extend(models::aggregates());
            builder
                .with_optimizer_rule(Arc::new(CountInSource))
                .with_physical_optimizer_rule(Arc::new(LastTouches))
                .build()
        })
    }

    fn parallel(&self) -> &SessionState {
        self.parallel.get_or_init(|| {
            let mut state = self.serial().clone();
            let execution = &mut state.config_mut().options_mut().execution;
            execution.target_partitions = rayon::current_num_threads();
            execution.perfect_hash_join_small_build_threshold = DIRECT_JOIN_KEYS;
            state
        })
    }

    fn runtime(&self) -> Result<&Arc<Runtime>> {
        if let Some(runtime) = self.runtime.get() {
            return Ok(runtime);
        }
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let built = builder
            .worker_threads(rayon::current_num_threads())
            .thread_stack_size(WORKER_STACK)
            .enable_time()
            .build();
        let runtime = built.map_err(|error| Error::new(ErrorKind::Io, error))?;
        Ok(self.runtime.get_or_init(|| Arc::new(runtime)))
    }

    /// The rows of `plan`. Those of a query that only filters and projects keep the graph's order.
    pub fn execute(&self, plan: &LogicalPlan, scope: &Scope) -> Result<Rows> {
        if let Some(table) = read_whole(plan) {
            let source = table.source(&[]);
            let columns = Vec::from_iter(0..source.schema().fields().len());
            let batches = Part::WHOLE.read(source.clone(), columns, scope.monitor.clone());
            return Ok(Rows::new(source.schema(), batches));
        }
        let mut plan = scope.state.optimize(plan)?;
        let mut is_parallel = gains_from_partitions(&plan)?;
        if is_parallel {
            plan = rewrite::large_plan(plan)?;
            // A narrowed scan may no longer be large.
            is_parallel = gains_from_partitions(&plan)?;
        }
        let state = if is_parallel {
            self.parallel()
        } else {
            &scope.state
        };
        let runtime = self.runtime()?.clone();
        let (schema, streams) = runtime.block_on(async {
            let plan = state
                .query_planner()
                .create_physical_plan(&plan, state)
                .await?;
            let (schema, context) = (plan.schema(), state.task_ctx());
            let streams = match is_parallel || plan.output_partitioning().partition_count() == 1 {
                true => vec![execute_stream(plan, context)?],
                false => execute_stream_partitioned(plan, context)?,
            };
            Ok::<_, Error>((schema, streams))
        })?;
        let monitor = scope.monitor.clone();
        let batches = streams.into_iter().flat_map(move |mut stream| {
            let (runtime, monitor) = (runtime.clone(), monitor.clone());
            std::iter::from_fn(move || {
                runtime
                    .block_on(next_batch(&mut stream, &monitor))
                    .transpose()
            })
        });
        Ok(Rows::new(schema, Box::new(batches)))
    }
}

async fn next_batch(
    stream: &mut SendableRecordBatchStream,
    monitor: &Monitor,
) -> Result<Option<arrow::array::RecordBatch>> {
    loop {
        monitor.check()?;
        if let Ok(batch) = tokio::time::timeout(CANCEL_POLL, stream.next()).await {
            return Ok(batch.transpose()?);
        }
    }
}

/// The table of a bare `SELECT * FROM t`, which needs no optimizer.
fn read_whole(plan: &LogicalPlan) -> Option<&Table> {
    match plan {
        LogicalPlan::Projection(projection) => {
            let columns = projection
                .input
                .schema()
                .columns()
                .into_iter()
                .map(Expr::Column);
            let passes_all = columns.eq(projection.expr.iter().cloned());
            passes_all.then(|| read_whole(&projection.input))?
        }
        LogicalPlan::TableScan(scan) => Table::of(scan),
        _ => None,
    }
}

/// Whether the plan reads much, into an operator that gives up the order of its input anyway.
fn gains_from_partitions(plan: &LogicalPlan) -> Result<bool> {
    let (mut reorders, mut is_large) = (false, false);
    plan.apply_with_subqueries(|node| {
        match node {
            LogicalPlan::Aggregate(_) | LogicalPlan::Join(_) | LogicalPlan::Sort(_) => {
                reorders = true
            }
            LogicalPlan::TableScan(scan) => {
                let rows = Table::of(scan).and_then(|table| table.source(&scan.filters).rows());
                is_large |= rows.is_none_or(|rows| rows >= PARALLEL_ROWS);
            }
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(reorders && is_large)
}
