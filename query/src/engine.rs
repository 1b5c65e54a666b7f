//! Optimizes and executes plans with DataFusion.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::{Arc, OnceLock, mpsc};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, execute_stream, execute_stream_partitioned,
};
use datafusion::prelude::SessionConfig;
use futures::{FutureExt, StreamExt};
use tidegraph_core::Monitor;
use tokio::runtime::Runtime;

use crate::analyzer::ExactExpressions;
use crate::memory::Memory;
use crate::operators::OperatorPlanner;
use crate::optimizer::{self, CountPushdown, PhysicalRewrites, PlanningContext};
use crate::tables::{Partition, SourceExec, SourceTable};
use crate::{Error, ErrorKind, Result, Rows, metrics};

/// Under this many input rows, planning partitions takes longer than it saves.
const PARALLEL_ROWS: usize = 50_000;
/// A plan of at most this many rows runs on the caller's thread.
const MAX_INLINE_ROWS: usize = 2000;
/// A large join whose keys span less than this, as internal ids mostly do, needs no hashing.
const DIRECT_JOIN_KEYS: usize = 1 << 20;
/// Enough to evaluate the deepest expression that the parser lets through.
const WORKER_STACK: usize = 32 << 20;

/// Each part is made when a statement first needs it.
#[derive(Default)]
pub struct Engine {
    serial: OnceLock<SessionState>,
    runtime: OnceLock<Arc<Workers>>,
    pub memory: Arc<Memory>,
}

/// The threads that run plans. Dropping them does not wait for a cancelled query.
struct Workers(Option<Runtime>);

impl Workers {
    fn get(&self) -> &Runtime {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.0
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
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
            // Our memory pool keeps room for a spill by itself.
            config.options_mut().execution.sort_spill_reservation_bytes = 0;
            let mut builder = SessionStateBuilder::new()
                .with_config(config)
                .with_runtime_env(self.memory.runtime())
                .with_default_features();
            builder
                .aggregate_functions()
                .get_or_insert_default()
                .extend(metrics::aggregates());
            builder
                .with_analyzer_rule(Arc::new(ExactExpressions(self.memory.clone())))
                .with_optimizer_rule(Arc::new(CountPushdown))
                .with_physical_optimizer_rule(Arc::new(PhysicalRewrites))
                .with_query_planner(Arc::new(OperatorPlanner))
                .build()
        })
    }

    fn parallel(&self, mut state: SessionState) -> SessionState {
        let execution = &mut state.config_mut().options_mut().execution;
        execution.target_partitions =
            rayon::current_num_threads().min(self.memory.max_partitions());
        execution.perfect_hash_join_small_build_threshold = DIRECT_JOIN_KEYS;
        state
    }

    fn runtime(&self) -> Result<&Arc<Workers>> {
        if let Some(runtime) = self.runtime.get() {
            return Ok(runtime);
        }
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let built = builder
            .worker_threads(rayon::current_num_threads())
            // These write and read spill files, and each has a stack as large as a worker's.
            .max_blocking_threads(rayon::current_num_threads().div_ceil(2))
            .thread_stack_size(WORKER_STACK)
            .build();
        let runtime = built.map_err(|error| Error::new(ErrorKind::Io, error))?;
        Ok(self
            .runtime
            .get_or_init(|| Arc::new(Workers(Some(runtime)))))
    }

    /// The rows of `plan`. Those of a query that only filters and projects keep the graph's order.
    pub fn execute(
        &self,
        plan: &LogicalPlan,
        state: &SessionState,
        monitor: &Monitor,
    ) -> Result<Rows> {
        if let Some(table) = bare_scan(plan) {
            self.memory.measure();
            let source = table.source(&[]);
            let columns = Vec::from_iter(0..source.schema().fields().len());
            let batches = Partition::WHOLE.read(source.clone(), columns, monitor.clone());
            return Ok(Rows::new(source.schema(), batches).within(&self.memory));
        }
        let mut plan = state.optimize(plan)?;
        self.memory.measure();
        let mut shape = Shape::of(&plan)?;
        if shape.is_parallel() || shape.joins_or_windows {
            let context = PlanningContext {
                properties: state.execution_props(),
                memory_share: self.memory.limit() / 2,
            };
            plan = optimizer::improve(plan, &context)?;
            // A narrowed scan may no longer be large.
            shape = Shape::of(&plan)?;
        }
        let is_parallel = shape.is_parallel();
        let stop = StopOnDrop(Monitor::default());
        plan = optimizer::interruptible_joins(plan, &stop.0)?;
        let runtime = self.runtime()?.clone();
        let state = if is_parallel {
            &self.parallel(state.clone())
        } else {
            state
        };
        let (schema, runs_inline, streams) = runtime.get().block_on(async {
            let plan = state
                .query_planner()
                .create_physical_plan(&plan, state)
                .await?;
            let (schema, context) = (plan.schema(), state.task_ctx());
            let runs_inline = runs_inline(&plan);
            let streams = match is_parallel || plan.output_partitioning().partition_count() == 1 {
                true => vec![execute_stream(plan, context)?],
                false => execute_stream_partitioned(plan, context)?,
            };
            Ok::<_, Error>((schema, runs_inline, streams))
        })?;
        let mut streams = VecDeque::from(streams);
        let monitor = monitor.clone();
        let mut next = move || {
            let _until_dropped = &stop;
            while let Some(mut stream) = streams.pop_front() {
                let step = async move { (stream.next().await, stream) };
                let (batch, stream) = match runs_inline {
                    true => runtime.get().block_on(step),
                    false => block_on_cancellable(runtime.get(), step, &monitor)?,
                };
                if let Some(batch) = batch {
                    streams.push_front(stream);
                    return Ok(Some(batch?));
                }
            }
            Ok(None)
        };
        let batches = std::iter::from_fn(move || next().transpose());
        Ok(Rows::new(schema, Box::new(batches)).within(&self.memory))
    }
}

/// Ends the work that is left over once a query's rows are no longer wanted.
struct StopOnDrop(Monitor);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Waits for `work`, which may go for long without yielding. Cancelled, it returns at once, and
/// the work ends at its next yield.
fn block_on_cancellable<T: Send + 'static>(
    runtime: &Runtime,
    work: impl Future<Output = T> + Send + 'static,
    monitor: &Monitor,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    let work = AssertUnwindSafe(work).catch_unwind();
    let task = runtime.spawn(async move { sender.send(work.await).is_ok() });
    // The runtime's own timers stand still while all its threads are busy.
    loop {
        monitor.check().inspect_err(|_| task.abort())?;
        if let Ok(outcome) = receiver.recv_timeout(Monitor::POLL_INTERVAL) {
            return Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        }
    }
}

/// Whether the plan reads so little, and does so little with it, that it need not be interrupted.
fn runs_inline(plan: &Arc<dyn ExecutionPlan>) -> bool {
    match plan.children()[..] {
        [] => match plan.downcast_ref::<SourceExec>() {
            Some(leaf) => leaf.rows().is_some_and(|rows| rows <= MAX_INLINE_ROWS),
            None => plan.is::<PlaceholderRowExec>() || plan.is::<EmptyExec>(),
        },
        [input] => !plan.is::<UnnestExec>() && runs_inline(input),
        _ => false,
    }
}

/// The table of a bare `SELECT * FROM t`, which needs no optimizer.
fn bare_scan(plan: &LogicalPlan) -> Option<&SourceTable> {
    match plan {
        LogicalPlan::Projection(projection) => {
            let columns = projection
                .input
                .schema()
                .columns()
                .into_iter()
                .map(Expr::Column);
            let passes_all = columns.eq(projection.expr.iter().cloned());
            passes_all.then(|| bare_scan(&projection.input))?
        }
        LogicalPlan::TableScan(scan) => SourceTable::of(scan),
        _ => None,
    }
}

/// What a plan contains, which decides how it is optimized and run.
#[derive(Default)]
struct Shape {
    joins_or_windows: bool,
    reorders: bool,
    is_large: bool,
}

impl Shape {
    fn of(plan: &LogicalPlan) -> Result<Self> {
        use LogicalPlan::{Aggregate, AsOfJoin, Extension, Join, Sort, TableScan, Window};
        let mut shape = Self::default();
        plan.apply_with_subqueries(|node| {
            shape.joins_or_windows |= matches!(node, Join(_) | AsOfJoin(_) | Window(_));
            shape.reorders |= matches!(node, Aggregate(_) | Join(_) | Sort(_) | Extension(_));
            if let TableScan(scan) = node {
                let rows =
                    SourceTable::of(scan).and_then(|table| table.source(&scan.filters).rows());
                shape.is_large |= rows.is_none_or(|rows| rows >= PARALLEL_ROWS);
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(shape)
    }

    /// Whether the plan reads much, into an operator that gives up the order of its input anyway.
    fn is_parallel(&self) -> bool {
        self.reorders && self.is_large
    }
}
