//! Finds each row's group without hashing, where the key is a node or rises with time.
//!
//! This replaces the first stage of an aggregate, which each thread runs on its own rows. That
//! stage may give one key several times, as DataFusion's second stage merges them.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};

use super::group_keys::GroupKeys;

/// The most groups in one batch of output.
const GROUPS_PER_BATCH: usize = 8192;

pub fn use_direct_aggregate(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let replace = |node: Arc<dyn ExecutionPlan>| {
        Ok(
            match node.downcast_ref().and_then(DirectAggregateExec::replacing) {
                Some(ours) => Transformed::yes(Arc::new(ours) as _),
                None => Transformed::no(node),
            },
        )
    };
    plan.transform_up(replace).data()
}

#[derive(Debug)]
struct DirectAggregateExec {
    stage: AggregateExec,
    /// The empty state that each partition starts from.
    keys: GroupKeys,
    metrics: ExecutionPlanMetricsSet,
}

impl DirectAggregateExec {
    fn replacing(stage: &AggregateExec) -> Option<Self> {
        let [(key, _)] = stage.group_expr().expr() else {
            return None;
        };
        let mut aggregates = stage.aggr_expr().iter();
        let is_plain = *stage.mode() == AggregateMode::Partial
            && stage.group_expr().is_single()
            && aggregates.all(|it| it.groups_accumulator_supported() && it.order_bys().is_empty());
        if !is_plain {
            return None;
        }
        let keys = GroupKeys::of(key, stage.input())?;
        let (stage, metrics) = (stage.clone(), ExecutionPlanMetricsSet::new());
        Some(Self {
            stage,
            keys,
            metrics,
        })
    }
}

/// The groups of one partition that have not been emitted yet.
struct GroupState {
    stage: AggregateExec,
    keys: GroupKeys,
    /// The group keys, in chunks, and their number.
    found: Vec<ArrayRef>,
    count: usize,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    reservation: MemoryReservation,
}

impl GroupState {
    fn new(
        DirectAggregateExec { stage, keys, .. }: &DirectAggregateExec,
        context: &TaskContext,
    ) -> Self {
        let consumer = MemoryConsumer::new("DirectAggregateExec").with_can_spill(true);
        Self {
            stage: stage.clone(),
            keys: keys.clone(),
            found: Vec::new(),
            count: 0,
            accumulators: Vec::new(),
            reservation: consumer.register(context.memory_pool()),
        }
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let (rows, aggregates) = (batch.num_rows(), self.stage.aggr_expr());
        if rows == 0 {
            return Ok(());
        }
        if self.count == 0 {
            let fresh = aggregates.iter().map(|it| it.create_groups_accumulator());
            self.accumulators = fresh.collect::<Result<_>>()?;
        }
        let (groups, new_keys) = self.keys.intern(batch, self.count)?;
        self.count += new_keys.len();
        self.found.push(new_keys);
        let with_filters = aggregates.iter().zip(self.stage.filter_expr());
        for ((aggregate, filter), accumulator) in with_filters.zip(&mut self.accumulators) {
            let kept = filter
                .as_ref()
                .map(|it| it.evaluate(batch)?.into_array(rows));
            let kept = kept.transpose()?;
            let kept = kept.as_ref().map(AsArray::as_boolean);
            // An argument need not be computable in the rows that the filter leaves out.
            let evaluate = |argument: Arc<dyn PhysicalExpr>| match kept {
                Some(kept) => argument.evaluate_selection(batch, kept)?.into_array(rows),
                None => argument.evaluate(batch)?.into_array(rows),
            };
            let arguments = aggregate.expressions().into_iter().map(evaluate);
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            accumulator.update_batch(&arguments, &groups, kept, self.count)?;
        }
        Ok(())
    }

    fn emit(&mut self) -> Result<Vec<RecordBatch>> {
        let (count, found) = (
            std::mem::take(&mut self.count),
            std::mem::take(&mut self.found),
        );
        if count == 0 {
            return Ok(Vec::new());
        }
        let mut columns = vec![concat(&Vec::from_iter(found.iter().map(AsRef::as_ref)))?];
        for accumulator in &mut self.accumulators {
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        let all = RecordBatch::try_new(self.stage.schema(), columns)?;
        let chunk = |start| all.slice(start, GROUPS_PER_BATCH.min(count - start));
        Ok((0..count).step_by(GROUPS_PER_BATCH).map(chunk).collect())
    }

    /// Adds `batch`, which is `None` at the end of the input, and returns the groups to emit.
    fn step(&mut self, batch: Option<Result<RecordBatch>>) -> Result<Vec<RecordBatch>> {
        if let Some(batch) = batch {
            self.add(&batch?)?;
            let bytes = self.accumulators.iter().map(|it| it.size()).sum();
            let fits = self.reservation.try_resize(bytes).is_ok();
            if fits && (self.keys.may_recur() || self.count < GROUPS_PER_BATCH) {
                return Ok(Vec::new());
            }
        }
        self.keys.clear();
        self.emit()
    }
}

impl ExecutionPlan for DirectAggregateExec {
    fn name(&self) -> &str {
        "DirectAggregateExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.stage.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.stage.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.stage.apply_expressions(visit)
    }

    fn with_new_children(
        self: Arc<Self>,
        input: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        #[expect(deprecated, reason = "it is the method that is being passed on")]
        Arc::new(self.stage.clone()).with_new_children(input)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (input, mut groups) = (
            self.stage.input().execute(partition, context.clone())?,
            GroupState::new(self, &context),
        );
        let steps = input.map(Some).chain(stream::iter([None]));
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let ready = steps.map(move |batch| -> Result<_> {
            let _timer = metrics.elapsed_compute().timer();
            let ready = groups.step(batch)?;
            metrics.record_output(ready.iter().map(RecordBatch::num_rows).sum());
            Ok(ready)
        });
        let batches = ready
            .map_ok(|some| stream::iter(some).map(Ok))
            .try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}

impl DisplayAs for DirectAggregateExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, in place of ", self.name())?;
        self.stage.fmt_as(format, f)
    }
}
