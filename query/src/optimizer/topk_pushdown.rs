//! `ORDER BY ts [DESC] LIMIT k` over a graph reads only the times that can be among the k.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, col, lit};

use super::bare_column;
use crate::tables::SourceTable;

/// The rows that a sort keeps.
#[derive(Clone, Copy)]
struct TopK {
    count: usize,
    is_oldest: bool,
}

pub fn push_down_top_k(plan: &LogicalPlan) -> Option<LogicalPlan> {
    let LogicalPlan::Sort(sort) = plan else {
        return None;
    };
    let key = sort.expr.first()?;
    let top_k = TopK {
        count: sort.fetch?,
        is_oldest: key.asc,
    };
    push_down(plan, bare_column(&key.expr, &sort.input)?, top_k)
}

/// `plan` with its one input narrowed, by that input's `column`.
fn push_down(plan: &LogicalPlan, column: usize, top_k: TopK) -> Option<LogicalPlan> {
    let narrow = match *plan.inputs().first()? {
        input @ LogicalPlan::SubqueryAlias(_) => push_down(input, column, top_k)?,
        input @ LogicalPlan::Projection(projection) => {
            let below = bare_column(&projection.expr[column], &projection.input)?;
            push_down(input, below, top_k)?
        }
        LogicalPlan::TableScan(scan) if scan.projected_schema.field(column).name() == "ts" => {
            LogicalPlan::TableScan(bound_scan(scan, top_k)?)
        }
        _ => return None,
    };
    let replace = |_| Ok(Transformed::yes(narrow.clone()));
    Some(plan.clone().map_children(replace).ok()?.data)
}

/// Bisects for the tightest bound that leaves enough rows. Ties with the last of them all stay.
fn bound_scan(scan: &TableScan, top_k: TopK) -> Option<TableScan> {
    let is_cut = scan.fetch.is_some() || scan.skip.is_some();
    let table = SourceTable::of(scan).filter(|table| table.is_graph() && !is_cut)?;
    let bounded = |micros: i64| -> Vec<Expr> {
        let bound = lit(ScalarValue::TimestampMicrosecond(Some(micros), None));
        let filter = match top_k.is_oldest {
            true => col("ts").lt(bound),
            false => col("ts").gt_eq(bound),
        };
        scan.filters.iter().cloned().chain([filter]).collect()
    };
    let (mut enough, mut too_tight) = match top_k.is_oldest {
        true => (i64::MAX, i64::MIN),
        false => (i64::MIN, i64::MAX),
    };
    while enough.abs_diff(too_tight) > 1 {
        let middle = enough.midpoint(too_tight);
        match table.source(&bounded(middle)).rows()? >= top_k.count {
            true => enough = middle,
            false => too_tight = middle,
        }
    }
    Some(TableScan {
        filters: bounded(enough),
        ..scan.clone()
    })
}
