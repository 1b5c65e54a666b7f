//! Follows a plan's rows and columns down to the node that they come from.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, TableScan};

use super::bare_column;
use crate::operators::OperatorNode;
use crate::tables::{Source, SourceTable};

/// What a value of variable length is assumed to take.
const VARIABLE_WIDTH: usize = 48;

/// The input of a node that only filters, projects or renames its rows, and so keeps their order.
fn row_wise_input(plan: &LogicalPlan) -> Option<&LogicalPlan> {
    use LogicalPlan::{Filter, Projection, SubqueryAlias};
    matches!(plan, Filter(_) | Projection(_) | SubqueryAlias(_)).then(|| plan.inputs()[0])
}

/// The first node, from `plan` down, that is not row-wise.
pub fn base(plan: &LogicalPlan) -> &LogicalPlan {
    row_wise_input(plan).map_or(plan, base)
}

/// The column of [`base`] that `expr`, over the rows of `plan`, is a copy of.
pub fn base_column(expr: &Expr, plan: &LogicalPlan) -> Option<usize> {
    let (mut column, mut plan) = (bare_column(expr, plan)?, plan);
    while let Some(input) = row_wise_input(plan) {
        if let LogicalPlan::Projection(projection) = plan {
            column = bare_column(&projection.expr[column], input)?;
        }
        plan = input;
    }
    Some(column)
}

/// A scan of one of our tables, with no LIMIT or OFFSET of its own, that is a plan's [`base`].
pub struct BaseScan<'a> {
    plan: &'a LogicalPlan,
    scan: &'a TableScan,
    pub table: &'a SourceTable,
}

impl<'a> BaseScan<'a> {
    pub fn of(plan: &'a LogicalPlan) -> Option<Self> {
        let LogicalPlan::TableScan(scan) = base(plan) else {
            return None;
        };
        let table =
            SourceTable::of(scan).filter(|_| scan.fetch.is_none() && scan.skip.is_none())?;
        Some(Self { plan, scan, table })
    }

    pub fn source(&self) -> Arc<dyn Source> {
        self.source_of(self.table)
    }

    /// The rows of `table` that pass this scan's filters.
    pub fn source_of(&self, table: &SourceTable) -> Arc<dyn Source> {
        table.source(&self.scan.filters)
    }

    /// The column of the table that `expr`, over the rows of the plan, is a copy of.
    pub fn column(&self, expr: &Expr) -> Option<usize> {
        let column = base_column(expr, self.plan)?;
        Some((self.scan.projection.as_ref()).map_or(column, |chosen| chosen[column]))
    }

    /// The plan, reading `table` instead.
    pub fn reading(&self, table: SourceTable) -> Result<LogicalPlan> {
        let source = table.into_table_source();
        let replace = |mut node| {
            if let LogicalPlan::TableScan(scan) = &mut node {
                scan.source = source.clone();
            }
            Ok(Transformed::yes(node))
        };
        Ok(self.plan.clone().transform_up(replace)?.data)
    }
}

/// The rows of the table that `plan` filters, groups or looks up in, where that is known.
pub fn estimated_rows(plan: &LogicalPlan) -> Option<usize> {
    use JoinType::{LeftAnti, LeftMark, LeftSemi};
    match base(plan) {
        LogicalPlan::TableScan(scan) => SourceTable::of(scan)?.source(&scan.filters).rows(),
        LogicalPlan::Join(join) if matches!(join.join_type, LeftSemi | LeftAnti | LeftMark) => {
            estimated_rows(&join.left)
        }
        node @ (LogicalPlan::Aggregate(_)
        | LogicalPlan::AsOfJoin(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Window(_)) => estimated_rows(node.inputs()[0]),
        node => OperatorNode::of(node)?.rows,
    }
}

pub fn estimated_row_bytes(schema: &DFSchema) -> usize {
    let types = schema.fields().iter().map(|field| field.data_type());
    (types.map(|it| it.primitive_width().unwrap_or(VARIABLE_WIDTH))).sum()
}
