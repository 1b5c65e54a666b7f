//! The leaf of a physical plan that reads a source.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::StreamExt;
use tidegraph_core::Monitor;

use super::{Partition, Source};

pub struct SourceExec {
    source: Arc<dyn Source>,
    columns: Vec<usize>,
    monitor: Monitor,
    properties: Arc<PlanProperties>,
    pub is_order_needed: bool,
}

impl SourceExec {
    pub fn new(
        source: Arc<dyn Source>,
        columns: Vec<usize>,
        partitions: usize,
        monitor: Monitor,
    ) -> Result<Self> {
        let schema = Arc::new(source.schema().project(&columns)?);
        let mut known = EquivalenceProperties::new(schema.clone());
        if let Some(sorted) = columns
            .iter()
            .position(|column| Some(*column) == source.sorted_by())
        {
            let column = Arc::new(Column::new(schema.field(sorted).name(), sorted));
            known.add_ordering([PhysicalSortExpr::new_default(column).asc().nulls_last()]);
        }
        let partitioning = Partitioning::UnknownPartitioning(partitions);
        let properties = PlanProperties::new(
            known,
            partitioning,
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let properties = Arc::new(properties);
        Ok(Self {
            source,
            columns,
            monitor,
            properties,
            is_order_needed: false,
        })
    }

    pub fn rows(&self) -> Option<usize> {
        self.source.rows()
    }

    /// [`Source::node_bound`] for one of the columns that are read.
    pub fn node_bound(&self, column: usize) -> Option<usize> {
        self.source.node_bound(self.columns[column])
    }
}

impl ExecutionPlan for SourceExec {
    fn name(&self) -> &str {
        "SourceExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _none: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(
        &self,
        index: usize,
        _context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let count = self.properties.partitioning.partition_count();
        let partition = Partition { index, count };
        let batches = partition.read(
            self.source.clone(),
            self.columns.clone(),
            self.monitor.clone(),
        );
        let stream = futures::stream::once(async move {
            // A join wakes its other partitions from this thread. Tokio keeps the last woken task
            // in a slot that other threads cannot steal from, and a newer task evicts it.
            if count > 1 {
                tokio::spawn(async {});
            }
            futures::stream::iter(batches.map(|batch| Ok(batch?)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            stream.flatten(),
        )))
    }

    fn statistics_from_inputs(
        &self,
        _none: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let rows = self.source.rows().filter(|_| args.partition().is_none());
        let rows = rows.map_or(Precision::Absent, Precision::Exact);
        Ok(Arc::new(
            Statistics::new_unknown(&self.schema()).with_num_rows(rows),
        ))
    }
}

impl DisplayAs for SourceExec {
    fn fmt_as(&self, _format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl fmt::Debug for SourceExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name(), self.source.describe())
    }
}
