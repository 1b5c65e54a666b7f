//! Common table expressions (WITH). Each has one result, however often it is read.
//!
//! DataFusion would put a copy of the query in the place of each use. So all are planned as
//! MATERIALIZED, and those for which a copy gives the same rows are inlined afterwards.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, MaterializedCteId, MaterializedCtePlan, cast,
};
use sqlparser::ast::{CteAsMaterialized, Query, SetExpr, SetOperator, TableFactor};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;

use crate::Result;
use crate::tables::SourceTable;

/// The alias that marks the first term of a recursive query.
const START: &str = "(start of the recursion)";

pub fn prepare(query: &mut Query) -> Result<()> {
    let Some(with) = &mut query.with else {
        return Ok(());
    };
    for cte in &mut with.cte_tables {
        cte.materialized
            .get_or_insert(CteAsMaterialized::Materialized);
        if let SetExpr::SetOperation {
            op: SetOperator::Union,
            left,
            ..
        } = &mut *cte.query.body
            && with.recursive
        {
            mark_start(left)?;
        }
    }
    Ok(())
}

/// Wraps the first term of a recursive query in a subquery with the alias [`START`].
fn mark_start(term: &mut SetExpr) -> Result<()> {
    let wrapper = format!("SELECT * FROM (SELECT 1) AS \"{START}\"");
    let mut select = Parser::new(&GenericDialect)
        .try_with_sql(&wrapper)?
        .parse_select()?;
    if let TableFactor::Derived { subquery, .. } = &mut select.from[0].relation {
        std::mem::swap(&mut *subquery.body, term);
    }
    *term = SetExpr::Select(Box::new(select));
    Ok(())
}

/// `relation` without its alias, if it is the first term of a recursive query.
pub fn recursion_start(relation: &TableFactor) -> Option<TableFactor> {
    let TableFactor::Derived { alias, .. } = relation else {
        return None;
    };
    let mut start = (alias.as_ref()?.name.value == START).then(|| relation.clone())?;
    if let TableFactor::Derived { alias, .. } = &mut start {
        *alias = None;
    }
    Some(start)
}

/// The first term decides the types of a recursive query. Its text gets the type of a graph's, to
/// which all other text can be cast.
pub fn with_text_views(start: LogicalPlan) -> PlanResult<LogicalPlan> {
    let columns = start.schema().iter().map(|(table, field)| {
        let column = Expr::from((table, field));
        match field.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 => {
                cast(column, DataType::Utf8View).alias_qualified(table.cloned(), field.name())
            }
            _ => column,
        }
    });
    let columns = Vec::from_iter(columns);
    LogicalPlanBuilder::new(start).project(columns)?.build()
}

/// Inlines a WITH query that is read once, or that only picks from stored rows. Then filters on it
/// reach the indexes, and its rows stream.
pub fn inline_where_safe(plan: LogicalPlan) -> PlanResult<Transformed<LogicalPlan>> {
    let LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(with)) = &plan else {
        return Ok(Transformed::no(plan));
    };
    if count_reads(&with.continuation, with.id)? > 1
        && with.cte.exists(|it| Ok(!is_repeatable(it)))?
    {
        return Ok(Transformed::no(plan));
    }
    let inline = |node: LogicalPlan| {
        Ok(match is_read_of(&node, with.id) {
            true => Transformed::yes(LogicalPlan::clone(&with.cte)),
            false => Transformed::no(node),
        })
    };
    let inlined = Arc::unwrap_or_clone(with.continuation.clone());
    Ok(Transformed::yes(
        inlined.transform_up_with_subqueries(inline)?.data,
    ))
}

fn is_read_of(plan: &LogicalPlan, id: MaterializedCteId) -> bool {
    matches!(plan, LogicalPlan::MaterializedCte(MaterializedCtePlan::Scan(scan)) if scan.id == id)
}

/// A read in the repeated term of a recursive query counts as several.
fn count_reads(plan: &LogicalPlan, id: MaterializedCteId) -> PlanResult<usize> {
    let mut reads = 0;
    plan.apply_with_subqueries(|node| {
        reads += match node {
            LogicalPlan::RecursiveQuery(query) => count_reads(&query.recursive_term, id)?,
            _ => usize::from(is_read_of(node, id)),
        };
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(reads)
}

/// Whether the node gives the same rows from the same input each time, and at little cost.
fn is_repeatable(plan: &LogicalPlan) -> bool {
    let has_subquery = |expr: &Expr| {
        use Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
        Ok(matches!(
            expr,
            Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_)
        ))
    };
    let is_plain = |expr: &Expr| !expr.is_volatile() && !expr.exists(has_subquery).unwrap_or(true);
    match plan {
        LogicalPlan::TableScan(scan) => {
            SourceTable::of(scan).is_some_and(|it| it.source(&[]).rows().is_some())
        }
        LogicalPlan::Projection(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Values(_)
        | LogicalPlan::EmptyRelation(_) => plan.expressions().iter().all(is_plain),
        _ => false,
    }
}
