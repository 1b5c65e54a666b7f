//! A join on equal keys and on bounds for one column, which is nearly always a time.
//!
//! A hash join compares every two rows with equal keys, which is quadratic for a hub. This join
//! sorts the rows of its build side by key and time, and finds each probe row's range by binary
//! search. It serves joins within a time gap, EXISTS of an earlier or later row, and ASOF JOIN.

mod keys;
mod probe;
mod sorted_rows;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{TaskContext, async_try_stream};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::OnceCell;

use super::Operator;
pub use keys::{Bound, Keys};
use probe::Probe;
pub use sorted_rows::BYTES_PER_ROW;
use sorted_rows::SortedRows;

/// Which of the rows in its range a probe row is joined with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Matches {
    All,
    Earliest,
    Latest,
}

/// Where a column of the output, or of the residual filter's input, comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JoinColumn {
    Probe(usize),
    Build(usize),
    /// Whether the probe row has a match.
    Mark,
}

#[derive(Debug)]
pub struct Projection {
    pub columns: Vec<JoinColumn>,
    pub schema: SchemaRef,
}

/// The first input is the probe side, and the second the build side.
#[derive(Debug)]
pub struct RangeJoinPlan {
    pub description: String,
    pub matches: Matches,
    pub emits_matched: bool,
    pub emits_unmatched: bool,
    pub keys: Keys,
    /// The expression of the build side that the bounds apply to.
    pub time: Arc<dyn PhysicalExpr>,
    pub bounds: Vec<Bound>,
    /// The conditions on the probe side alone. A row that fails them has no match.
    pub probe_filter: Option<Arc<dyn PhysicalExpr>>,
    /// The conditions that neither the keys nor the bounds settle.
    pub residual: Option<(Arc<dyn PhysicalExpr>, Projection)>,
    pub output: Projection,
}

#[derive(Debug)]
pub struct RangeJoin {
    plan: Arc<RangeJoinPlan>,
    /// Made by the first partition that needs it.
    build: OnceCell<Result<BuildSide, Arc<DataFusionError>>>,
}

#[derive(Debug)]
struct BuildSide {
    rows: SortedRows,
    /// Only the columns that are read have values.
    columns: Vec<ArrayRef>,
    _reservation: Arc<MemoryReservation>,
}

impl RangeJoin {
    pub fn new(plan: Arc<RangeJoinPlan>) -> Self {
        let build = OnceCell::new();
        Self { plan, build }
    }
}

impl RangeJoinPlan {
    async fn build(
        self: &Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        context: &Arc<TaskContext>,
    ) -> Result<BuildSide> {
        let reservation = Arc::new(MemoryConsumer::new("join").register(context.memory_pool()));
        let mut tasks = Vec::new();
        for partition in 0..input.output_partitioning().partition_count() {
            let (plan, reservation) = (self.clone(), reservation.clone());
            let mut counter = RecordBatchMemoryCounter::new();
            let batches = input
                .execute(partition, context.clone())?
                .map(move |batch| {
                    let batch = batch?;
                    let bytes = 2 * counter.count_batch(&batch) + BYTES_PER_ROW * batch.num_rows();
                    reservation.try_grow(bytes)?;
                    Ok::<_, DataFusionError>((plan.keys.of_build_rows(&plan.time, &batch)?, batch))
                });
            tasks.push(SpawnedTask::spawn(batches.try_collect::<Vec<_>>()));
        }
        let mut parts = Vec::new();
        for task in tasks {
            let part = task.join_unwind().await;
            parts.extend(part.map_err(|error| DataFusionError::ExecutionJoin(error.into()))??);
        }
        let (keys, mut batches): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let empty = RecordBatch::new_empty(input.schema());
        batches.push(empty.clone());
        let residual = self.residual.iter().map(|(_, input)| input);
        let read = Vec::from_iter(residual.chain([&self.output]).flat_map(|it| &it.columns));
        let column = |index: usize| match read.contains(&&JoinColumn::Build(index)) {
            true => concat(&Vec::from_iter(
                batches.iter().map(|it| &**it.column(index)),
            )),
            false => Ok(empty.column(index).clone()),
        };
        Ok(BuildSide {
            rows: SortedRows::new(&keys, self.keys.node_bound)?,
            columns: (0..empty.num_columns())
                .map(column)
                .collect::<Result<_, _>>()?,
            _reservation: reservation,
        })
    }
}

impl Operator for RangeJoin {
    fn describe(&self) -> String {
        format!("RangeJoin: {}", self.plan.description)
    }

    fn reset(self: Arc<Self>) -> Arc<dyn Operator> {
        Arc::new(Self::new(self.plan.clone()))
    }

    fn execute(
        self: Arc<Self>,
        inputs: &[Arc<dyn ExecutionPlan>],
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let mut probe_input = inputs[0].execute(partition, context.clone())?;
        let build_input = inputs[1].clone();
        let stream = async_try_stream(move |mut output| async move {
            let build = async || (self.plan.build(&build_input, &context).await).map_err(Arc::new);
            let build = self.build.get_or_init(build).await.as_ref()?;
            while let Some(batch) = probe_input.try_next().await? {
                let mut probe = Probe::new(&self.plan, build, batch)?;
                while let Some(joined) = probe.step()? {
                    if joined.num_rows() > 0 {
                        output.emit(joined).await;
                    }
                    // A cancelled query ends here, even if no pair passes the residual filter.
                    tokio::task::coop::consume_budget().await;
                }
            }
            Ok(())
        });
        Ok(stream.boxed())
    }
}
