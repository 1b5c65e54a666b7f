//! The keys of a GROUP BY that need no hash table.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{partition, take};
use arrow::datatypes::UInt32Type;
use datafusion::error::Result;
use datafusion::logical_expr::sort_properties::SortProperties;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::tables::SourceExec;

#[derive(Debug, Clone)]
pub enum GroupKeys {
    /// A column of internal ids below `bound`. `groups` has each node's group plus one, or else 0.
    Nodes {
        column: usize,
        bound: usize,
        groups: Vec<u32>,
    },
    /// An expression by which the rows are sorted, such as their day.
    Sorted(Arc<dyn PhysicalExpr>),
}

impl GroupKeys {
    pub fn of(key: &Arc<dyn PhysicalExpr>, input: &Arc<dyn ExecutionPlan>) -> Option<Self> {
        if let Some(column) = key.downcast_ref().map(Column::index)
            && let Some(bound) = node_bound(input, column)
        {
            return Some(Self::Nodes {
                column,
                bound,
                groups: Vec::new(),
            });
        }
        let order = input
            .equivalence_properties()
            .get_expr_properties(key.clone());
        let is_sorted = matches!(order.sort_properties, SortProperties::Ordered(_));
        let is_time = key
            .data_type(&input.schema())
            .is_ok_and(|it| it.is_temporal());
        (is_sorted && is_time).then(|| Self::Sorted(key.clone()))
    }

    /// Whether a later batch may have a row for any of the groups so far.
    pub fn may_recur(&self) -> bool {
        matches!(self, Self::Nodes { .. })
    }

    /// Forgets the groups so far.
    pub fn clear(&mut self) {
        if let Self::Nodes { groups, .. } = self {
            *groups = Vec::new();
        }
    }

    /// The group of each row of `batch`, which is not empty, and the keys of the new groups. Those
    /// are numbered from `next`.
    pub fn intern(&mut self, batch: &RecordBatch, next: usize) -> Result<(Vec<usize>, ArrayRef)> {
        match self {
            Self::Sorted(key) => group_sorted_runs(key, batch, next),
            Self::Nodes {
                column,
                bound,
                groups,
            } => {
                if groups.is_empty() {
                    *groups = vec![0; *bound];
                }
                let nodes = batch.column(*column).as_primitive::<UInt32Type>();
                Ok(by_node(nodes.values(), groups, next))
            }
        }
    }
}

/// The bound of the internal ids in a column, if it comes straight from a graph.
fn node_bound(plan: &Arc<dyn ExecutionPlan>, column: usize) -> Option<usize> {
    if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        let kept = filter.projection().as_ref();
        return node_bound(filter.input(), kept.map_or(column, |kept| kept[column]));
    }
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let copied: &Column = projection.expr()[column].expr.downcast_ref()?;
        return node_bound(projection.input(), copied.index());
    }
    plan.downcast_ref::<SourceExec>()?.node_bound(column)
}

fn by_node(nodes: &[u32], groups: &mut [u32], next: usize) -> (Vec<usize>, ArrayRef) {
    // This loop has no branch, so its cache misses overlap.
    let mut numbers = vec![0; nodes.len()];
    for (number, node) in numbers.iter_mut().zip(nodes) {
        *number = (groups[*node as usize] as usize).wrapping_sub(1);
    }
    let mut fresh = Vec::new();
    for (number, node) in numbers.iter_mut().zip(nodes) {
        if *number == usize::MAX {
            let group = &mut groups[*node as usize];
            if *group == 0 {
                fresh.push(*node);
                *group = (next + fresh.len()) as u32;
            }
            *number = *group as usize - 1;
        }
    }
    (numbers, Arc::new(UInt32Array::from(fresh)))
}

/// Each run of equal keys is a group. The final aggregate merges groups with the same key.
fn group_sorted_runs(
    key: &Arc<dyn PhysicalExpr>,
    batch: &RecordBatch,
    next: usize,
) -> Result<(Vec<usize>, ArrayRef)> {
    let keys = key.evaluate(batch)?.into_array(batch.num_rows())?;
    let runs = partition(std::slice::from_ref(&keys))?.ranges();
    let mut groups = Vec::with_capacity(batch.num_rows());
    for (group, run) in (next..).zip(&runs) {
        groups.resize(run.end, group);
    }
    let starts = UInt32Array::from_iter_values(runs.iter().map(|run| run.start as u32));
    Ok((groups, take(&keys, &starts, None)?))
}
