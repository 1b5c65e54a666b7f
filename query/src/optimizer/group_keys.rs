//! The keys of a GROUP BY that need no hash table.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{partition, take, take_record_batch};
use arrow::datatypes::UInt32Type;
use datafusion::error::Result;
use datafusion::logical_expr::sort_properties::SortProperties;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::tables::SourceExec;

/// A sorted key is computed for one row in this many, and for the others only where it changes.
const STRIDE: usize = 128;

#[derive(Debug, Clone)]
pub enum GroupKeys {
    /// A column of node numbers under `bound`, and for each node one more than its group, if any.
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

    /// The group of each row of `batch`, which has some, and the keys of the new groups. Those are
    /// numbered from `next`.
    pub fn number(&mut self, batch: &RecordBatch, next: usize) -> Result<(Vec<usize>, ArrayRef)> {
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

/// The bound of the node numbers in a column, if it comes straight from a graph.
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
    // All are read before any is looked at, so that the reads overlap.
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

fn group_sorted_runs(
    key: &Arc<dyn PhysicalExpr>,
    batch: &RecordBatch,
    next: usize,
) -> Result<(Vec<usize>, ArrayRef)> {
    // The keys at `rows`, and the places among those where a new one starts.
    let changes = |rows: &[u32]| -> Result<(ArrayRef, Vec<usize>)> {
        let some = take_record_batch(batch, &UInt32Array::from(rows.to_vec()))?;
        let keys = key.evaluate(&some)?.into_array(rows.len())?;
        let runs = partition(std::slice::from_ref(&keys))?.ranges();
        Ok((keys, runs.iter().map(|it| it.start).collect()))
    };
    let last = batch.num_rows() as u32 - 1;
    let probes = Vec::from_iter((0..last).step_by(STRIDE).chain([last]));
    let mut rows = vec![0];
    for index in &changes(&probes)?.1[1..] {
        rows.extend(probes[index - 1] + 1..=probes[*index]);
    }
    let (keys, starts) = changes(&rows)?;
    let ends = starts[1..]
        .iter()
        .map(|index| rows[*index])
        .chain([last + 1]);
    let mut numbers = Vec::with_capacity(batch.num_rows());
    for (group, end) in (next..).zip(ends) {
        numbers.resize(end as usize, group);
    }
    let starts = UInt32Array::from_iter_values(starts.iter().map(|index| *index as u32));
    Ok((numbers, take(&keys, &starts, None)?))
}
